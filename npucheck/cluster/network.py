"""The NPUs' own network, across nodes. What is wrong within one node is left to its own checks."""

from __future__ import annotations

from typing import Iterator, Mapping

from ..checks.across_nodes import ADDRESSES, TLS, Located
from ..checks.multi_node import HCCN_TOOL, RANK_TABLE_SOURCE, TLS_SOURCE, has_address, job_ports, on_each, severity
from ..facts import Facts, Port
from ..findings import fix
from ..text import counted, listing
from .majority import split


def run(nodes: Mapping[str, Facts]) -> Iterator[Located]:
    ports = {name: job_ports(facts) for name, facts in nodes.items()}
    yield _addresses(nodes, ports)
    yield _tls(ports)


def _addresses(nodes: Mapping[str, Facts], ports: Mapping[str, Mapping[int, Port]]) -> Located:
    holders: dict[str, dict[str, int]] = {}
    for name in nodes:
        for npu, port in ports[name].items():
            if has_address(port):
                holders.setdefault(port.address, {})[name] = npu
    seen = {name for npus in holders.values() for name in npus}
    shared = {address: npus for address, npus in holders.items() if len(npus) > 1}
    if shared:
        sharers = tuple(dict.fromkeys(name for npus in shared.values() for name in npus))
        address, npus = next(iter(shared.items()))
        message = (
            f"{listing((f'npu{npu} of {name}' for name, npu in npus.items()), 4)} have the same address, {address}"
        )
        more = f"; in all, {counted(len(shared), 'address')} are shared" if len(shared) > 1 else ""
        remedy = fix(
            "Give each NPU an address that no other has, or list each machine only once:",
            f"{HCCN_TOOL} -i {list(npus.values())[-1]} -ip -s address ADDRESS netmask 255.255.255.0",
        )
        status = min(severity(nodes[name]) for name in sharers)  # "fail" sorts first
        return Located(ADDRESSES(status, message + more, remedy, [RANK_TABLE_SOURCE]), sharers)
    if len(seen) < 2:
        return Located(ADDRESSES("skip", "NPU addresses were not seen on two nodes"))
    if len({nodes[name].redacted for name in seen}) > 1:
        message = "only some snapshots are redacted, so their addresses cannot be compared with the others'"
        return Located(ADDRESSES("unknown", message, fix("Take them all with --no-redact, or all without.")))
    return Located(ADDRESSES("pass", f"the {len(holders)} NPU addresses of {len(seen)} nodes all differ"))


def _tls(ports: Mapping[str, Mapping[int, Port]]) -> Located:
    nodes_by_switch: dict[str, list[str]] = {}
    for name, own in ports.items():
        switches = {port.tls for port in own.values() if port.tls}
        if len(switches) == 1:
            nodes_by_switch.setdefault(switches.pop(), []).append(name)
    if sum(map(len, nodes_by_switch.values())) < 2:
        return Located(TLS("skip", "the TLS switch was not seen on two nodes"))
    parted = split(nodes_by_switch)
    if not parted.others:
        return Located(TLS("pass", f"the TLS switch is {parted.usual} on {len(parted.usual_nodes)} nodes"))
    remedy = fix(
        "Set it alike on every NPU of every node; on those that differ, as root:",
        on_each(list(ports[parted.outliers[0]]), f"-tls -s enable {parted.usual}"),
    )
    message = f"{parted.sentence('the TLS switch')}, which HCCL refuses (EI0016)"
    return Located(TLS("fail", message, remedy, [TLS_SOURCE]), parted.outliers)

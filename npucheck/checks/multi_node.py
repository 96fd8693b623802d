"""The NPUs' own network and the rank table, for jobs that span nodes."""

from __future__ import annotations

import shlex
from typing import Iterator, Mapping

from ..compat.matrix import Matrix
from ..facts import Facts, Port, RankTable, Server
from ..findings import Check, Finding, fix
from ..text import counted, listing
from .selection import selected_physical_ids

LINK = Check("hccl.link", "Each NPU's network link is up and healthy. Multi-node jobs only.", ("hccl",), "node")
ADDRESS = Check("hccl.address", "Each NPU has an address of its own. Multi-node jobs only.", ("hccl",), "node")
TLS = Check("hccl.tls", "The TLS switch is the same on every NPU. Multi-node jobs only.", ("hccl",), "node")
RANK_TABLE = Check("hccl.rank-table", "The rank table is consistent, and true of this node.", ("hccl",))

HCCN_TOOL = "/usr/local/Ascend/driver/tools/hccn_tool"
_GUIDE = "https://github.com/hicann/hccl/blob/09300b70df9a031339f08e5f2ca06d7bf294d009/docs/zh/user_guide/"
RANK_TABLE_SOURCE = _GUIDE + "cluster_info_config/rank_table_config_a2.md"
_LINK_SOURCE = "https://github.com/vllm-project/vllm-ascend/blob/182b75ea84ff13ece27b57391331ef8935410aea/docs/source/installation.md"
TLS_SOURCE = _GUIDE + "fault_diagnosis/cluster_info_verify_fail.md"
# These need an address on every NPU. An A3 or a 950 may use its super pod's own bus instead.
ROCE_FAMILIES = ("910", "A2")
_WITHOUT_PORTS = ("310", "310P", "310B")


def run(facts: Facts, matrix: Matrix) -> Iterator[Finding]:
    if facts.nodes > 1 and facts.origin == "machine" and facts.stack.family not in _WITHOUT_PORTS:
        yield from _network(facts)
    gap, status = facts.gaps.get("rank_table"), "fail" if facts.rank_table_named else "warn"
    if gap and gap.state != "timeout":
        yield RANK_TABLE(
            status,
            f"the rank table cannot be used: {gap.detail}",
            fix("Correct the file, or wait until the scheduler has written it."),
            [RANK_TABLE_SOURCE],
        )
    elif facts.rank_table:
        yield _rank_table(facts, facts.rank_table, status)


def job_ports(facts: Facts) -> dict[int, Port]:
    """Only the job's NPUs: two containers on one host may each see all of them."""
    ports = {} if facts.stack.family in _WITHOUT_PORTS else facts.ports or {}
    return {npu: ports[npu] for npu in selected_physical_ids(facts) if npu in ports}


def has_address(port: Port) -> bool:
    return port.address not in ("", "0.0.0.0")


def severity(facts: Facts) -> str:
    return "fail" if facts.stack.family in ROCE_FAMILIES else "warn"


def on_each(numbers: list[int], arguments: str) -> str:
    return f"for i in {' '.join(map(str, numbers))}; do {HCCN_TOOL} -i $i {arguments}; done"


def _npus(numbers: list[int]) -> str:
    return listing(f"npu{number}" for number in numbers)


def _network(facts: Facts) -> Iterator[Finding]:
    gap = facts.gaps.get("hccn")
    if gap and gap.state == "absent":
        remedy = fix(
            "Mount it, with the NPUs' addresses:",
            f"docker run -v {HCCN_TOOL}:{HCCN_TOOL}:ro -v /etc/hccn.conf:/etc/hccn.conf:ro IMAGE",
        )
        yield LINK("warn", "hccn_tool is not installed, so the NPUs' links were not seen", remedy)
    elif facts.ports is None and not gap:
        yield LINK(
            "unknown",
            "the snapshot does not hold the NPUs' links",
            fix("Take it again for a multi-node job:", f"npucheck snapshot --nodes {facts.nodes}"),
        )
    ports = job_ports(facts)
    if gap or not ports:
        return
    yield _link(ports, "warn" if facts.stack.family == "950" else "fail")
    answered = {number: port for number, port in ports.items() if port.link}
    if answered:
        yield _address(answered, severity(facts))
        switches = {port.tls for port in answered.values()}
        if len(switches - {""}) > 1:
            message = "the TLS switch differs, which HCCL refuses (EI0016): " + listing(
                f"npu{number}={port.tls}" for number, port in answered.items()
            )
            yield TLS(
                "fail",
                message,
                fix("Set it alike on every NPU of every node:", on_each(list(answered), "-tls -s enable 0")),
                [TLS_SOURCE],
            )
        elif "" not in switches:
            yield TLS("pass", f"the TLS switch is {switches.pop()} on every NPU")
        else:
            yield TLS("skip", "hccn_tool did not show the TLS switch")


def _link(ports: Mapping[int, Port], status: str) -> Finding:
    down = [number for number, port in ports.items() if port.link not in ("", "UP")]
    unseen = [number for number, port in ports.items() if not port.link]
    ailing = [number for number, port in ports.items() if port.health and port.health.lower() != "success"]
    if down:
        return LINK(
            status,
            f"the network link is down on {_npus(down)}",
            fix("Check the cable, the optical module and the switch port:", on_each(down, "-link_stat -g")),
            [_LINK_SOURCE],
        )
    if unseen:
        return LINK(
            "unknown",
            f"the link of {_npus(unseen)} was not seen: {ports[unseen[0]].problem}",
            fix("hccn_tool may need root:", f"sudo {HCCN_TOOL} -i {unseen[0]} -link -g"),
        )
    if ailing:
        message = "links are up, but the network health is not Success: " + listing(
            f"npu{number} {ports[number].health}" for number in ailing
        )
        return LINK(
            "warn",
            message,
            fix(
                "Check the address that each NPU probes; Init means that it has none:", on_each(ailing, "-netdetect -g")
            ),
        )
    return LINK("pass", f"{counted(len(ports), 'NPU link')} up")


def _address(ports: Mapping[int, Port], status: str) -> Finding:
    addresses = [port.address for port in ports.values()]
    unset = [number for number, port in ports.items() if not has_address(port)]
    shared = [number for number, port in ports.items() if addresses.count(port.address) > 1]
    if not (unset or shared):
        return ADDRESS("pass", "each NPU has its own address")
    message = (
        f"{_npus(unset)} without an address, which a multi-node job needs"
        if unset
        else f"{_npus(shared)} share an address, such as {ports[shared[0]].address}"
    )
    remedy = fix(
        "Give each NPU an address that no other has:",
        f"{HCCN_TOOL} -i {(unset or shared)[0]} -ip -s address ADDRESS netmask 255.255.255.0",
    )
    return ADDRESS(status, message, remedy, [RANK_TABLE_SOURCE])


def server_of(facts: Facts, table: RankTable) -> Server | None:
    """This node's entry: by its name, its host addresses or, failing those, its NPUs' addresses."""
    own = {address for addresses in (facts.interfaces or {}).values() for address in addresses}
    npus = {port.address for port in (facts.ports or {}).values() if port.address}
    by_host = [server for server in table.servers if server.id == facts.hostname or own.intersection(server.addresses)]
    by_npu = [server for server in table.servers if any(rank.address in npus for rank in server.ranks)]
    return next(iter(by_host + by_npu), table.servers[0] if len(table.servers) == 1 and table.servers[0].id else None)


def untrue_of_node(facts: Facts, server: Server) -> list[str]:
    """Where the table's entry and the node disagree."""
    present, ports = facts.hardware.physical_ids if facts.hardware else [], facts.ports or {}
    faults = [
        f"{server.id} has no device {rank.device_id}"
        for rank in server.ranks
        if present and rank.device_id not in present
    ]
    for rank in server.ranks:
        real = ports[rank.device_id].address if rank.device_id in ports else ""
        if rank.address and real and real != rank.address:
            faults.append(f"device {rank.device_id} of {server.id} has the address {real}, not {rank.address}")
    return faults


def _rank_table(facts: Facts, table: RankTable, status: str) -> Finding:
    remedy = fix(
        f"Correct {shlex.quote(table.path)}. device_id is the N of /dev/davinciN, and its address is in:",
        "cat /etc/hccn.conf",
    )
    server = server_of(facts, table)
    faults = [*table.faults, *(untrue_of_node(facts, server) if server else ())]
    if table.version != "2.0" and facts.nodes != len(table.servers):
        faults.append(
            f"it lists {counted(len(table.servers), 'server')}, but the job has {counted(facts.nodes, 'node')}"
        )
    if faults:
        return RANK_TABLE(status, f"{table.path}: {'; '.join(faults[:6])}", remedy, [RANK_TABLE_SOURCE])
    if not server and table.version != "2.0" and facts.origin == "machine":
        return RANK_TABLE(
            "warn",
            f"{table.path} is consistent, but no server in it has this node's name or addresses",
            remedy,
            [RANK_TABLE_SOURCE],
        )
    return RANK_TABLE(
        "pass", f"{table.path} is consistent" + (" and true of this node" if server and facts.hardware else "")
    )

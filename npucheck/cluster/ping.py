"""--ping: the nodes form a ring, and each NPU pings the one in its position on the next node.

That is one probe for each NPU, and since it sends one and receives one, two losses point at it alone.
"""

from __future__ import annotations

import re
from collections import Counter
from typing import Iterator, Mapping, NamedTuple, Sequence

from ..checks.across_nodes import PING, Located
from ..checks.multi_node import HCCN_TOOL, ROCE_FAMILIES, has_address, job_ports, severity
from ..facts import Facts
from ..findings import fix
from ..parse.rank_table import is_address
from ..text import counted, listing, shorten
from .payload import Reply
from .ranges import fold
from .silence import Silence

# The 950's hccn_tool has another syntax, and the 310 families have no port.
_FAMILIES = (*ROCE_FAMILIES, "A3")
_SOURCE = "https://github.com/hicann/driver/blob/ef377e950a32b1641c108c59481e39e9643b7d63/src/custom/network/hccn/ascend910B/hccn_product_ext/ds_net_ext.c"
_TOTALS = re.compile(r"([0-9]{1,9}) packets transmitted, ([0-9]{1,9}) received")
_NO_ANSWER = ("recv time out seq", "Destination Host Unreachable")


class End(NamedTuple):
    node: str
    npu: int
    address: str


class Probe(NamedTuple):
    source: End
    destination: End

    def __str__(self) -> str:
        return " to ".join(f"{end.node} npu{end.npu}" for end in self)


class Echo(NamedTuple):
    probe: Probe
    result: str  # answered, lossy, lost or unseen
    detail: str = ""


def plan(nodes: Mapping[str, Facts]) -> list[Probe]:
    """A link that is down is already a finding, so the ring closes around it."""
    rings: dict[int, list[End]] = {}
    for name, facts in nodes.items():
        for position, (npu, port) in enumerate(job_ports(facts).items() if facts.stack.family in _FAMILIES else ()):
            if port.link == "UP" and has_address(port) and is_address(port.address) and ":" not in port.address:
                rings.setdefault(position, []).append(End(name, npu, port.address))
    return [Probe(*pair) for ring in rings.values() if len(ring) > 1 for pair in zip(ring, ring[1:] + ring[:1])]


def echo(probe: Probe, reply: Reply | Silence) -> Echo:
    if isinstance(reply, Silence):
        return Echo(probe, "unseen", str(reply))
    try:
        evidence = reply.result[str(probe.source.npu)]
        if evidence["state"] != "present":
            return Echo(probe, "unseen", shorten(str(evidence["detail"]), 200))
        output = str(evidence["value"]["output"])
    except (KeyError, TypeError):
        return Echo(probe, "unseen", "its reply is damaged")
    totals = _TOTALS.search(output)
    sent, received = map(int, totals.groups()) if totals else (0, 0)
    if received:
        return Echo(probe, "answered" if received >= sent else "lossy")
    if sent or any(words in output for words in _NO_ANSWER):
        return Echo(probe, "lossy" if "recv seq" in output else "lost")
    return Echo(probe, "unseen", f"hccn_tool answered {shorten(output.strip(), 100)!r}")


def run(nodes: Mapping[str, Facts], echoes: Sequence[Echo]) -> Iterator[Located]:
    capable = [name for name, facts in nodes.items() if facts.stack.family in _FAMILIES]
    if len(capable) < 2:
        yield Located(PING("unknown", f"nothing was pinged: it takes two nodes with {listing(_FAMILIES)} chips"))
        return
    problems = [*_losses(nodes, echoes, "lost"), *_losses(nodes, echoes, "lossy"), *_unseen(echoes)]
    probed = {item.probe.source.node for item in echoes}
    left_out = [name for name in capable if name not in probed]
    if left_out:
        message = f"no NPU of {fold(left_out)} was pinged: it and a peer need a link that is up, and an IPv4 address"
        problems.append(
            Located(PING("unknown", message, fix("Mend hccl.link and hccl.address first.")), tuple(left_out))
        )
    yield from problems
    if not problems:
        yield Located(PING("pass", f"{counted(len(echoes), 'ping')} between {len(probed)} nodes were all answered"))


def _by_hand(advice: str, probe: Probe) -> str:
    command = f"{HCCN_TOOL} -i {probe.source.npu} -ping -g address {probe.destination.address}"
    return fix(f"{advice} To repeat it, on {probe.source.node}:", command)


def _losses(nodes: Mapping[str, Facts], echoes: Sequence[Echo], result: str) -> Iterator[Located]:
    probes = [item.probe for item in echoes if item.result == result]
    if not probes:
        return
    losses = Counter(end for probe in probes for end in probe)
    suspects = [end for probe in probes for end in [end for end in probe if losses[end] > 1] or probe]
    names = tuple(dict.fromkeys(end.node for end in suspects))
    what = "got no answer" if result == "lost" else "lost packets"
    message = f"{len(probes)} of {len(echoes)} pings {what}: {listing(probes, 4)}"
    status = min(severity(nodes[name]) for name in names) if result == "lost" else "warn"
    remedy = _by_hand("Check the NPU's netmask and gateway, and its switch port's VLAN.", probes[0])
    yield Located(PING(status, message, remedy, [_SOURCE]), names)


def _unseen(echoes: Sequence[Echo]) -> Iterator[Located]:
    unseen = [item for item in echoes if item.result == "unseen"]
    if unseen:
        first = unseen[0]
        message = f"{len(unseen)} of {len(echoes)} pings gave no result, such as {first.probe}: {first.detail}"
        names = tuple(dict.fromkeys(item.probe.source.node for item in unseen))
        yield Located(PING("unknown", message, _by_hand("hccn_tool may need root.", first.probe)), names)

"""What a distributed job needs: host interfaces, free ports, and each NPU's own network."""

from __future__ import annotations

import socket

from .driver import run_tool
from .evidence import Evidence, missing, present
from .machine import Machine
from .tasks import Task

_QUERIES = ("link", "ip", "net_health", "tls")
_LISTENING = "0A"


def probe_interfaces(machine: Machine) -> Evidence:
    try:
        import psutil
    except ImportError:
        return missing("absent", "psutil is not installed")
    families = (socket.AF_INET, socket.AF_INET6)
    return present(
        {
            name: [entry.address.partition("%")[0] for entry in entries if entry.family in families]
            for name, entries in psutil.net_if_addrs().items()
        }
    )


def probe_ports(machine: Machine) -> Evidence:
    """TCP ports that are listened on. psutil would open every process to learn the same."""
    tables = [machine.read(f"/proc/net/{name}", limit=64 << 20) for name in ("tcp", "tcp6")]
    if tables[0]["state"] != "present":
        return tables[0]
    rows = [line.split() for table in tables for line in table.get("value", "").splitlines()[1:]]
    return present(sorted({int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING}))


def physical_ids(machine: Machine) -> list[int]:
    suffixes = [name[len("davinci") :] for name in machine.names("/dev") if name.startswith("davinci")]
    return sorted(int(suffix) for suffix in suffixes if suffix.isdigit())


def probe_hccn(machine: Machine) -> Evidence:
    tasks = {str(npu): Task("hccn_tool", _query_npu, machine, npu) for npu in physical_ids(machine)}
    replies = {npu: task.result() for npu, task in tasks.items()}
    return present({"npus": replies, "conf": machine.read("/etc/hccn.conf")})


def _query_npu(machine: Machine, npu: int) -> Evidence:
    replies = {}
    for query in _QUERIES:
        reply = run_tool(machine, "hccn_tool", "-i", str(npu), f"-{query}", "-g")
        if reply["state"] != "present":
            return reply
        # The lines after the TLS switch describe the site's certificates.
        replies[query] = reply["value"]["output"].partition("[pub cert]")[0][:1000]
    return present(replies)

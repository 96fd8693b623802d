"""HCCL rank tables, formats 1.0, 1.2 and 2.0, and what is wrong within one."""

from __future__ import annotations

import ipaddress
import json
from collections import Counter
from functools import lru_cache
from typing import Any, Iterable

from ..errors import InputError
from ..facts import Rank, RankTable, Server
from ..text import listing, shorten

_VERSIONS = ("1.0", "1.2", "2.0")
_MAX_SERVER_ID = 64


@lru_cache(maxsize=4)  # every node of a cluster may send the same table
def parse(path: str, text: str) -> RankTable:
    """Raises InputError if the table cannot be read at all; lesser faults are listed in it."""
    try:
        table = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: not valid JSON: it is nested too deeply or holds a huge number") from None
    reader = _Reader(path, text)
    if not isinstance(table, dict):
        raise reader.error("a rank table is a JSON object", "")
    if table.get("status") != "completed":
        raise reader.error(f'status is {shorten(repr(table.get("status")), 40)}, not "completed"', '"status"')
    version = str(table.get("version", "1.0"))
    if version not in _VERSIONS:
        raise reader.error(f"version {shorten(version, 40)!r} is not one of {', '.join(_VERSIONS)}", '"version"')
    if version == "2.0":
        servers = [Server("", (), tuple(map(reader.rank, reader.objects(table, "rank_list"))))]
    else:
        servers = list(map(reader.server, reader.objects(table, "server_list")))
    return RankTable(path, version, tuple(servers), tuple(_faults(table, version, servers)))


def is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


class _Reader:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text

    def error(self, message: str, near: str) -> InputError:
        line = self.text.count("\n", 0, max(self.text.find(near), 0)) + 1
        return InputError(f"{self.path}, line {line}: {message}")

    def objects(self, parent: dict[str, Any], key: str) -> list[dict[str, Any]]:
        items = parent.get(key)
        if not (isinstance(items, list) and items and all(isinstance(item, dict) for item in items)):
            raise self.error(
                f"{key} must be a list of objects, with at least one", json.dumps(parent.get("server_id", key))
            )
        return items

    def number(self, parent: dict[str, Any], key: str) -> int:
        value = str(parent.get(key))
        if not (value.isdecimal() and len(value) < 10):
            problem = (
                f"{key} is {shorten(value, 40)!r}, not a whole number" if key in parent else f"a device has no {key}"
            )
            raise self.error(problem, json.dumps(parent.get(key, parent.get("device_ip", "device"))))
        return int(value)

    def rank(self, device: dict[str, Any]) -> Rank:
        return Rank(self.number(device, "rank_id"), self.number(device, "device_id"), str(device.get("device_ip", "")))

    def server(self, server: dict[str, Any]) -> Server:
        if not server.get("server_id"):
            raise self.error("a server has no server_id", '"server_list"')
        addresses = [str(server.get(key, "")) for key in ("host_ip", "container_ip", "server_id")]
        ranks = tuple(map(self.rank, self.objects(server, "device")))
        return Server(str(server["server_id"]), tuple(dict.fromkeys(filter(is_address, addresses))), ranks)


def _repeated(values: Iterable[object]) -> str:
    return listing(value for value, count in Counter(values).items() if count > 1)


def _faults(table: dict[str, Any], version: str, servers: list[Server]) -> Iterable[str]:
    ranks = [rank for server in servers for rank in server.ranks]
    count_key, actual = ("rank_count", len(ranks)) if version == "2.0" else ("server_count", len(servers))
    if str(table.get(count_key, actual)) != str(actual):
        yield f"{count_key} is {table[count_key]}, but {actual} are listed"
    addresses = [rank.address for rank in ranks if rank.address]
    found = {
        "rank_id is used twice": _repeated(rank.rank_id for rank in ranks),
        f"rank_id is outside 0 to {len(ranks) - 1}": listing(
            rank.rank_id for rank in ranks if rank.rank_id >= len(ranks)
        ),
        "server_id is used twice": _repeated(server.id for server in servers),
        f"server_id is over {_MAX_SERVER_ID} characters": listing(
            s.id[:20] for s in servers if len(s.id) > _MAX_SERVER_ID
        ),
        "device_ip is used twice": _repeated(addresses),
        "device_ip is not an address": listing(address for address in addresses if not is_address(address)),
        "device_id is used twice on": listing(
            s.id for s in servers if s.id and _repeated(rank.device_id for rank in s.ranks)
        ),
    }
    if version == "1.0" and len(servers) > 1:
        found["device_ip is needed across servers, but missing on"] = listing(
            s.id for s in servers if not all(rank.address for rank in s.ranks)
        )
    if version == "1.2" and isinstance(table.get("super_pod_list"), list):
        pods = [pod.get("server_list") for pod in table["super_pod_list"] if isinstance(pod, dict)]
        members = [
            str(member.get("server_id"))
            for pod in pods
            if isinstance(pod, list)
            for member in pod
            if isinstance(member, dict)
        ]
        known = {server.id for server in servers}
        found["super_pod_list names an unknown server"] = listing(member for member in members if member not in known)
        found["a server is in two super pods"] = _repeated(members)
    yield from (f"{fault}: {values}" for fault, values in found.items() if values)

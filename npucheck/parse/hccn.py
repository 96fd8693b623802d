"""What hccn_tool says of one NPU's network port."""

from __future__ import annotations

import re
from typing import Mapping

from ..facts import Port


def parse(replies: Mapping[str, str], configured_address: str) -> Port:
    def field(query: str, pattern: str) -> str:
        found = re.search(pattern, replies[query], re.IGNORECASE)
        return found[1].strip() if found else ""

    link = field("link", r"link status\s*:\s*(\w+)").upper()
    return Port(
        link=link,
        address=field("ip", r"ipaddr\s*:\s*([0-9a-f.:]+)") or configured_address,
        health=field("net_health", r"net health status\s*:([^\n]+)"),
        tls=field("tls", r"tls switch\[(\d)\]"),
        problem="" if link else f"hccn_tool answered {replies['link'].strip()[:100]!r}",
    )

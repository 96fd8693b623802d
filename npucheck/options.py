"""What the user asked for. Every command and the Python API fill in the same Options."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from .collect.run import Request
from .errors import InputError, unknown_name

SCOPES = ("node", "workload")
DEFAULT_TIMEOUT, DEEP_TIMEOUT = 15, 180
MAX_TIMEOUT = 86400


class Requirement(NamedTuple):
    """One of a site's own demands. `key` is `chip`, `chips` or a component; any one of `accepted` meets it."""

    key: str
    accepted: tuple[str, ...]
    origin: str  # the file or variable that makes it


class Options(NamedTuple):
    """Empty and zero mean "not given"."""

    facts: tuple[str, ...] = ()  # KEY=VALUE, judged instead of a machine
    source: str = ""  # --from
    workloads: tuple[str, ...] = ()  # --for
    replace: tuple[str, ...] = ()  # --with
    python: str = ""
    root: str = ""
    scope: str = ""
    npus: int = 0
    nodes: int = 0
    model: str = ""
    binary: str = ""
    rank_table: str = ""
    strict: bool = False
    ignore: Mapping[str, str] = {}  # check id: the reason
    timeout: float = 0
    matrix_dir: str = ""
    deep: bool = False
    require: tuple[Requirement, ...] = ()

    def validate(self) -> None:
        if self.scope not in ("", *SCOPES):
            raise unknown_name("scope", self.scope, SCOPES)
        if min(self.npus, self.nodes) < 0 or not 0 <= self.timeout <= MAX_TIMEOUT:
            raise InputError(
                f"--npus and --nodes must not be negative, and --timeout must be 0 to {MAX_TIMEOUT} seconds"
            )
        probing = [
            flag
            for flag, given in (
                ("--root", self.root),
                ("--python", self.python),
                ("--binary", self.binary),
                ("--deep", self.deep),
            )
            if given
        ]
        if probing and (self.facts or self.source):
            raise InputError(
                f"{probing[0]} needs a machine, but with --from or KEY=VALUE nothing is probed; use --with to "
                "replace a fact"
            )
        if self.root and (self.deep or self.scope == "node"):
            raise InputError("--root runs nothing and sees no hardware, so it cannot go with --deep or --scope node")

    def request(self) -> Request:
        shared = {name: getattr(self, name) for name in Request._fields}
        return Request(**{**shared, "timeout": self.timeout or (DEEP_TIMEOUT if self.deep else DEFAULT_TIMEOUT)})

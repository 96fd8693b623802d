"""Why a node gave no reply."""

from __future__ import annotations

import re
import shlex
from typing import NamedTuple

from ..files import MAX_INPUT_BYTES
from ..findings import fix
from ..text import one_line, shorten
from .engine import Outcome
from .transport import SETUP_FAILED, Transport

_SSH_FAILED = 255
_HOST_KEY = re.compile(r"Host key verification failed|HOST IDENTIFICATION HAS CHANGED")
_LOGIN = re.compile(r"Permission denied \(|authentication failures|Access denied")
# What a busy sshd or jump host does to some of many connections at once.
_DROPPED = re.compile(
    r"exchange_identification|banner exchange|Connection (?:to \S+ )?(?:closed|reset)|Broken pipe|mux_client"
)
_NO_PROGRAM = re.compile(r"executable file not found|execve\(\)")


class Silence(NamedTuple):
    reason: str  # holds no name or address
    detail: str = ""  # the last words of the node, or of the program that should have reached it
    fix: str = ""
    passing: bool = False  # another try may work

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason


INTERRUPTED = Silence("the run was interrupted before it answered", fix=fix("Run it again."))


def explain(outcome: Outcome, transport: Transport, node: str) -> Silence:
    said = (outcome.stderr.strip() or outcome.stdout)[-4096:].decode("utf-8", "replace")
    detail = shorten(one_line(said.strip().rpartition("\n")[2].strip()), 200)
    by_hand = fix(
        "Try it by hand; it should end at once, with no error:", f"{shlex.join(transport.command(node))} </dev/null"
    )
    if outcome.flooded:
        return Silence(f"it sent more than {MAX_INPUT_BYTES >> 20} MiB that is no reply", fix=by_hand)
    if outcome.timed_out:
        return Silence(f"it gave no answer in {transport.limit:g} s", detail, by_hand)
    if transport.via == "ssh" and outcome.status == _SSH_FAILED:
        log_in = shlex.join(["ssh", *transport.options, "--", node, "true"])
        if _HOST_KEY.search(said):
            remedy = fix("Compare its fingerprint with the administrator's, and accept it yourself:", log_in)
            return Silence("its host key is not known, or has changed", fix=remedy)
        if _LOGIN.search(said):
            remedy = fix(
                "npucheck cannot type a password. Load a key into ssh-agent, until this asks for none:", log_in
            )
            return Silence("it refused the login", detail, remedy)
        return Silence("ssh could not reach it", detail, by_hand, passing=bool(_DROPPED.search(said)))
    if transport.setup and outcome.status == SETUP_FAILED:
        return Silence("--setup failed", detail, by_hand)
    if outcome.status in (126, 127) or _NO_PROGRAM.search(said):
        return Silence("its Python could not be started", detail, fix("Name a Python 3.7 or later with --python."))
    if outcome.status:
        return Silence(f"{transport.via} ended with status {outcome.status} and no reply", detail, by_hand)
    return Silence("something other than the collector answered" if detail else "it answered nothing", detail, by_hand)

"""One run of npu-smi for all the ranks of a job that ask while it is under way.

The ranks meet at an abstract Unix socket, which is no file and ends with its process. An answer is never kept,
so none is older than a run of one's own would be. A socket that another user holds is passed by.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import socket
import struct
import time
from typing import Callable

from .evidence import Evidence, missing
from .machine import Machine

_JOB_VARIABLES = ("TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "SLURM_JOB_ID", "PMIX_NAMESPACE", "PATH")
_MOST_RANKS = 128
_ATTEMPTS, _PAUSE = 20, 0.01
_SEND_SECONDS = 0.1


class _Stranger(Exception):
    pass


def shared(machine: Machine, run: Callable[[], Evidence]) -> Evidence:
    with contextlib.suppress(OSError, _Stranger):  # where ranks cannot meet, each asks for itself
        name = address(machine)
        for _ in range(_ATTEMPTS):
            with socket.socket(socket.AF_UNIX) as meeting:
                answer = _lead(meeting, run) if _claim(meeting, name) else _follow(meeting, name, machine)
            if answer:
                return answer
            time.sleep(_PAUSE)  # the leader was not listening yet, or has just gone
    return run()


def address(machine: Machine) -> str:
    """The same for two processes only if npu-smi would tell them the same: a scheduler may give each its own chips."""
    chips = [f"/dev/{name}" for name in machine.names("/dev") if "davinci" in name]
    nodes = [path for path in chips if os.access(machine.local(path), os.R_OK | os.W_OK)]
    namespaces = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "pid")]
    view = [os.geteuid(), machine.root, namespaces, nodes, [machine.env.get(name) for name in _JOB_VARIABLES]]
    return f"\0npucheck-{hashlib.sha256(json.dumps(view).encode()).hexdigest()}"


def _claim(meeting: socket.socket, name: str) -> bool:
    try:
        meeting.bind(name)
    except OSError:
        return False
    meeting.listen(_MOST_RANKS)
    return True


def _lead(meeting: socket.socket, run: Callable[[], Evidence]) -> Evidence:
    answer = run()
    if answer["state"] == "timeout":
        return answer  # a rank with a later deadline must find that out for itself
    meeting.setblocking(False)
    for _ in range(_MOST_RANKS):
        try:
            rank = meeting.accept()[0]
        except OSError:
            break
        with rank, contextlib.suppress(OSError):
            if _is_own(rank):
                rank.settimeout(_SEND_SECONDS)
                rank.sendall(json.dumps(answer).encode())
    return answer


def _follow(meeting: socket.socket, name: str, machine: Machine) -> Evidence | None:
    meeting.settimeout(max(machine.deadline - time.monotonic(), _PAUSE))
    try:
        meeting.connect(name)
        if not _is_own(meeting):
            raise _Stranger
        with meeting.makefile("rb") as stream:
            answer: Evidence = json.load(stream)
    except socket.timeout:
        return missing("timeout", f"`npu-smi info`, run by another rank, gave no answer in {machine.timeout:g} s")
    except (OSError, ValueError):
        return None
    return answer


def _is_own(connection: socket.socket) -> bool:
    _, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(user == os.geteuid())

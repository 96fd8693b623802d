"""Run one command for each node, side by side, on ClusterShell."""

from __future__ import annotations

import logging
import resource
import time
from typing import Any, Callable, Iterable, NamedTuple

from ..files import MAX_INPUT_BYTES
from .ranges import clustershell

_SPARE_DESCRIPTORS, _DESCRIPTORS_PER_NODE = 32, 3


class Call(NamedTuple):
    node: str
    command: list[str]
    stdin: tuple[bytes, ...]


class Outcome(NamedTuple):
    status: int  # negative for a signal
    stdout: bytes
    stderr: bytes
    began: float  # by this machine's clock
    last_output: float
    timed_out: bool
    flooded: bool


def run(calls: Iterable[Call], fanout: int, limit: float, done: Callable[[Call, Outcome], None]) -> None:
    """`done` is called as each one ends. Those that an interruption cuts short are killed, and not reported."""
    execution = clustershell("Worker.Exec")
    logging.getLogger("ClusterShell").addHandler(logging.NullHandler())  # it logs each node that reads no input

    # The stock client goes through a shell, and buffers lines of any length. These hooks are not public API,
    # so the version is bounded, and the tests exercise each of them.
    class Client(execution.ExecClient):  # type: ignore[name-defined,misc]
        def _build_cmd(self) -> tuple[list[str], None]:
            self.received = {"stdout": bytearray(), "stderr": bytearray()}
            self.began = self.last_output = time.time()
            self.flooded = False
            self.worker.write(b"".join(self.worker.call.stdin))  # only now, so that waiting nodes hold no copy
            self.worker.set_write_eof()
            return self.worker.call.command, None

        def _handle_read(self, stream: str) -> None:
            self.received[stream] += self._read(stream)
            if stream == "stdout":
                self.last_output = time.time()
            if len(self.received[stream]) > MAX_INPUT_BYTES:
                self.flooded = True
                self.abort()

        def _close(self, abort: bool, timeout: bool) -> None:
            super()._close(abort, timeout)
            stdout, stderr = (bytes(self.received.pop(stream)) for stream in ("stdout", "stderr"))
            if timeout or self.flooded or not abort:
                outcome = Outcome(
                    self.popen.returncode, stdout, stderr, self.began, self.last_output, timeout, self.flooded
                )
                done(self.worker.call, outcome)

    class Worker(execution.ExecWorker):  # type: ignore[name-defined,misc]
        SHELL_CLASS = Client

    task: Any = clustershell("Task").task_self()
    task.set_info("fanout", _affordable(fanout))
    for call in calls:
        worker = Worker("node", None, limit, command="", stderr=True)
        worker.call = call
        task.schedule(worker)
    task.run()


def _affordable(fanout: int) -> int:
    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if descriptors == resource.RLIM_INFINITY:
        return fanout
    return max(1, min(fanout, (descriptors - _SPARE_DESCRIPTORS) // _DESCRIPTORS_PER_NODE))

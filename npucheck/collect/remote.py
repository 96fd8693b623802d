"""A node's side of `npucheck cluster`: carry out one order, and answer on one line."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import select
import signal
import sys
import threading
import time
import zlib

from .machine import Machine
from .run import Collection, Request

_GRACE_SECONDS = 3


def main(order_json: str) -> None:
    started, order = time.time(), json.loads(order_json)
    collection = Collection(Request(**order["request"]))
    machine = collection.local
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: _leave(machine))
    threading.Thread(target=_watch, args=(machine,), daemon=True).start()
    try:
        if "ping" in order:
            from .ping import probe

            result = probe(machine, order["ping"])
        else:
            with collection:
                result = collection.snapshot()
    finally:
        machine.kill_children()
    reply = json.dumps({"started": started, "ended": time.time(), "result": result})
    # The marker and the fresh line set the reply apart from whatever the login scripts print.
    sys.stdout.write(f"\n{order['marker']}{base64.b64encode(zlib.compress(reply.encode())).decode()}\n")
    sys.stdout.flush()
    os._exit(0)  # a probe that is stuck on a dead mount must not hold up the exit


def _watch(machine: Machine) -> None:
    """Stopping ssh does not stop its command, so end when nobody listens any more, or the time is up."""
    poller = select.poll()
    poller.register(sys.stdout.fileno(), 0)  # errors and hang-ups are reported unasked
    with contextlib.suppress(OSError):
        poller.poll((machine.timeout + _GRACE_SECONDS) * 1000)
    _leave(machine)


def _leave(machine: Machine) -> None:
    machine.kill_children()
    os._exit(1)

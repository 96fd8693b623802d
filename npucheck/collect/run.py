"""Decide which probes a request needs, run them, and return a snapshot."""

from __future__ import annotations

import os
import time
from typing import Any, Dict, Mapping, NamedTuple

from . import driver
from .evidence import Evidence, missing
from .machine import Machine
from .tasks import Task

Snapshot = Dict[str, Any]
SCHEMA_VERSION = 1
_NODE_COUNT_VARIABLES = ("NNODES", "PET_NNODES", "GROUP_WORLD_SIZE", "SLURM_NNODES", "SLURM_JOB_NUM_NODES")
_NETWORK_VARIABLES = ("HCCL_", "MASTER_", "GLOO_SOCKET")
_RANK_COUNT_VARIABLES = (("WORLD_SIZE", "LOCAL_WORLD_SIZE"), ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"))


class Request(NamedTuple):
    """What to look at. Empty and zero mean "not given"."""

    timeout: float = 15
    scope: str = ""
    python: str = ""
    root: str = ""
    npus: int = 0
    nodes: int = 0
    model: str = ""
    binary: str = ""
    rank_table: str = ""
    deep: bool = False


class Collection:
    """Starts npu-smi at once, since it is the slowest probe. The caller may work until it wants the snapshot."""

    def __init__(self, request: Request, machine: Machine | None = None, for_later: bool = False) -> None:
        """`for_later` adds the network, which only a multi-node job needs, in case the snapshot is judged for one."""
        self.request, self.for_later = request, for_later
        self.local = machine or Machine(os.environ, request.timeout, cwd=_working_directory())
        self.machine = Machine({"HOME": "/root"}, request.timeout, request.root) if request.root else self.local
        self.nodes = request.nodes or _launcher_nodes(self.machine.env)
        self.tasks: dict[str, Task] = {}

    def __enter__(self) -> Collection:
        try:
            if not self.request.root:
                self._start("npu_smi", driver.probe_npu_smi)
            self._start_software()
            if not self.request.root:
                self._start_hardware()
            self._start_inputs()
        except BaseException:  # a signal that comes now does not reach __exit__
            self.local.kill_children()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.local.kill_children()

    def _start(self, name: str, probe: Any, *arguments: Any) -> Task:
        self.tasks[name] = Task(name, probe, self.machine, *arguments)
        return self.tasks[name]

    def _start_software(self) -> None:
        request = self.request
        if request.scope == "node":
            return
        from . import cann, python

        if request.root:
            installs = self._start("cann", cann.probe)
            self.machine.env.update(cann.environment_of(installs.result()))
            interpreter = self._start("python", python.probe_image, request.python)
        else:
            interpreter = self._start("python", python.probe, request.python)
            installs = self._start("cann", cann.probe)
        from . import linking

        self._start("link", lambda machine: linking.probe(machine, interpreter.result(), installs.result()))
        if request.binary:
            self._start("binary", linking.probe_binary, request.binary)
        if request.deep and not request.root:
            from . import deep

            self._start("deep", lambda machine: deep.probe(machine, interpreter.result(), request.npus))

    def _start_hardware(self) -> None:
        from . import devices, host

        self._start("driver", driver.probe)
        self._start("devices", devices.probe)
        if self.request.scope != "node":
            self._start("host", host.probe)
            self._start("holders", lambda machine: devices.probe_holders(machine, self.tasks["npu_smi"].result()))
        env = self.machine.env
        multi_node = self.nodes > 1 or self._rank_table()
        distributed = multi_node or self.request.npus > 1 or any(name.startswith(_NETWORK_VARIABLES) for name in env)
        if distributed or self.for_later:
            from . import network

            self._start("interfaces", network.probe_interfaces)
            if distributed:
                self._start("ports", network.probe_ports)
            if multi_node or self.for_later:
                self._start("hccn", network.probe_hccn)

    def _start_inputs(self) -> None:
        if self.request.scope != "node":
            self.tasks.update(_input_tasks(self.local, self.request.model, self._rank_table()))

    def _rank_table(self) -> str:
        env = self.machine.env
        return self.request.rank_table or env.get("RANK_TABLE_FILE") or env.get("RANKTABLEFILE") or ""

    def snapshot(self) -> Snapshot:
        from . import host

        evidence = {name: task.result() for name, task in self.tasks.items()}
        evidence["env"] = host.variables(self.machine)
        return {
            "schema_version": SCHEMA_VERSION,
            "kind": "snapshot",
            "taken": round(time.time(), 3),
            "hostname": os.uname().nodename,
            "user": _user_name(),
            "architecture": os.uname().machine,
            "request": {**self.request._asdict(), "nodes": self.nodes},
            "evidence": evidence,
        }


def read_inputs(request: Request) -> dict[str, Evidence]:
    """The model and rank table alone, for judging them against a machine that is not this one."""
    machine = Machine({}, request.timeout, cwd=_working_directory())
    return {name: task.result() for name, task in _input_tasks(machine, request.model, request.rank_table).items()}


def _input_tasks(machine: Machine, model_path: str, rank_table: str) -> dict[str, Task]:
    tasks = {}
    if model_path:
        from . import model

        tasks["model"] = Task("model", model.probe, machine, model_path)
    if rank_table:
        tasks["rank_table"] = Task("rank table", _read_rank_table, machine, rank_table)
    return tasks


def _read_rank_table(machine: Machine, path: str) -> Evidence:
    file = machine.read(path, limit=4 << 20)
    # A wrong path must not copy some other file into a snapshot.
    if file["state"] == "present" and not any(
        key in file["value"] for key in ('"server_list"', '"rank_list"', '"status"')
    ):
        return {**missing("error", f"{path} is not a rank table: it has no server_list or rank_list"), "path": path}
    return file


def _launcher_nodes(env: Mapping[str, str]) -> int:
    def number(name: str) -> int:
        value = env.get(name, "").partition(":")[0]  # torchrun accepts MIN:MAX
        return int(value) if value.isdecimal() and len(value) < 9 else 0

    counts = [number(total) // number(local) for total, local in _RANK_COUNT_VARIABLES if number(local)]
    return next(filter(None, [*counts, *map(number, _NODE_COUNT_VARIABLES)]), 0)


def _working_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return "/"


def _user_name() -> str:
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return os.environ.get("USER", "")

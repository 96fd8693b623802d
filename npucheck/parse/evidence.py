"""From a snapshot's raw evidence to Facts. Damaged evidence becomes a gap, never a guess."""

from __future__ import annotations

from typing import Any, Mapping

from ..compat import chips
from ..compat.matrix import Matrix
from ..compat.stack import Stack, join_kernels
from ..compat.versions import parse, tidy
from ..errors import InputError
from ..facts import (
    Cann,
    Card,
    Disk,
    Driver,
    Facts,
    Fault,
    Gap,
    Hardware,
    Host,
    Install,
    Link,
    Model,
    Node,
    Port,
    Python,
    Trial,
)
from . import install_files, npu_smi, packages

_STATES = ("absent", "denied", "timeout", "error")
_EXPECTED = {
    "node": ("npu_smi", "driver", "devices"),
    "image": ("python", "cann", "link"),
    "machine": ("npu_smi", "driver", "devices", "python", "cann", "link", "host", "env"),
}
# In the order in which they are read: the driver's own file outranks npu-smi's banner.
_PIECES = (
    "env",
    "npu_smi",
    "driver",
    "devices",
    "holders",
    "cann",
    "python",
    "link",
    "binary",
    "host",
    "interfaces",
    "ports",
    "hccn",
    "rank_table",
    "model",
    "deep",
)
_DUO_SUBSYSTEM = "0x0110"


def facts_of(matrix: Matrix, snapshot: Mapping[str, Any]) -> Facts:
    """The envelope must be sound, as `snapshot.load` ensures."""
    request = snapshot["request"]
    origin = "image" if request["root"] else "machine"
    stack = Stack({}, architecture="" if request["root"] else snapshot["architecture"])
    facts = Facts(
        origin, stack, snapshot["hostname"], npus=request["npus"], nodes=request["nodes"], scope=request["scope"]
    )
    facts = facts._replace(redacted=snapshot.get("redacted") is True)
    expected = _EXPECTED["node" if facts.scope == "node" else origin]
    lost = {name: {"state": "error", "detail": f"the snapshot has no {name} evidence"} for name in expected}
    facts = with_evidence(
        matrix, facts._replace(rank_table_named=bool(request["rank_table"])), {**lost, **snapshot["evidence"]}
    )
    return facts._replace(stack=facts.stack._replace(chip=_chip(matrix, facts)))


def with_evidence(matrix: Matrix, facts: Facts, evidence: Mapping[str, Any]) -> Facts:
    reader = _Reader(matrix, facts)
    for name in _PIECES:
        if name in evidence:
            reader.gaps.pop(name, None)
            try:
                if reader.has(name, evidence[name], absent_is_gap=True):
                    getattr(reader, f"read_{name}")(evidence[name]["value"], evidence[name])
            except InputError as error:
                reader.gaps[name] = Gap("error", str(error))
            except (KeyError, TypeError, ValueError, AttributeError, IndexError, OverflowError):
                reader.gaps[name] = Gap("error", f"the snapshot's {name} evidence is damaged")
    stack = reader.facts.stack._replace(versions=reader.versions)
    return reader.facts._replace(stack=stack, gaps=reader.gaps)


def _chip(matrix: Matrix, facts: Facts) -> chips.Chip | None:
    named = chips.printed(matrix, facts.devices[0].name) if facts.devices else None
    if not (named and named.family) and facts.hardware and facts.hardware.cards:
        family = facts.hardware.cards[0].family
        return chips.Chip(named.name if named else family, family)
    return named


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value


def _texts(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list):
        raise TypeError(values)
    return tuple(map(_text, values))


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise TypeError(value)
    return value


def _whole(value: Any) -> int:
    if type(value) is not int or abs(value) > 1 << 80:
        raise TypeError(value)
    return value


class _Reader:
    def __init__(self, matrix: Matrix, facts: Facts) -> None:
        self.matrix, self.facts = matrix, facts
        self.versions, self.gaps = dict(facts.stack.versions), dict(facts.gaps)

    def set(self, **values: Any) -> None:
        self.facts = self.facts._replace(**values)

    def has(self, name: str, piece: Any, absent_is_gap: bool = False) -> bool:
        if piece["state"] == "present":
            return True
        if piece["state"] not in _STATES:
            raise ValueError(piece["state"])
        if absent_is_gap or piece["state"] != "absent":
            self.gaps[name] = Gap(piece["state"], _text(piece["detail"]))
        return False

    def read_version(self, component: str, file: Any, key: str, gap: str = "") -> None:
        if self.has(gap or component, file):
            version = install_files.version_in(component, _text(file["value"]), key)
            if version:
                self.versions[component] = version
            else:
                self.gaps[gap or component] = Gap("error", f"{_text(file['path'])} has no readable `{key}` line")

    def read_env(self, value: Any, _: Any) -> None:
        self.set(env={_text(name): _text(text) for name, text in value.items()})

    def read_npu_smi(self, value: Any, _: Any) -> None:
        output = _text(value["output"])
        smi = npu_smi.parse(output)
        if not (smi.devices or smi.error):
            last = output.strip().rpartition("\n")[2].strip("+-=| ")[:200]
            smi = smi._replace(
                unread=f"it ended with status {_whole(value['exit'])} and listed no chip"
                + (f": {last}" if last else "")
            )
        elif smi.devices and _whole(value["exit"]):
            smi = smi._replace(unread=f"it ended with status {value['exit']}")
        if smi.version:
            self.versions["driver"] = tidy("driver", smi.version)
        self.set(smi=smi)

    def read_driver(self, value: Any, _: Any) -> None:
        self.read_version("driver", value["version_info"], "version")
        if value["firmware_info"]["state"] != "denied":  # it is often for root's eyes only, and no job needs it
            self.read_version("firmware", value["firmware_info"], "version")
        firmware_range = install_files.firmware_range(_text(value["version_info"].get("value", "")))
        self.set(driver=Driver(_text(value["root"]), _text(value["hal_folder"]), firmware_range))

    def read_devices(self, value: Any, _: Any) -> None:
        families = {f"0x{row['pci']}": name for name, row in self.matrix.families.items()}
        cards = [
            Card(_text(card["bus"]), families[card["device"]], 2 if card["subsystem"] == _DUO_SUBSYSTEM else 1)
            for card in value["pci"]
            # A card that is handed to a virtual machine is not this host's to lose.
            if card["device"] in families and not _flag(card["virtual"]) and card["driver"] != "vfio-pci"
        ]
        nodes = {
            _text(name): Node(_text(node["mode"]), _whole(node["gid"]), _flag(node["accessible"]))
            for name, node in value["nodes"].items()
        }
        # `docker run -v` makes a directory where the device should be.
        nodes = {name: node for name, node in nodes.items() if not node.mode.startswith("d")}
        hardware = Hardware(nodes, tuple(cards), _flag(value["container"]), _whole(value["uid"]))
        self.set(hardware=hardware, stack=self.facts.stack._replace(as_root=hardware.uid == 0))

    def read_holders(self, value: Any, _: Any) -> None:
        smi = self.facts.smi
        # npu-smi shows the host's process ids, which mean other processes inside a container.
        if smi and not self.facts.in_container:
            seen = {int(pid): (_text(holder["name"]), _whole(holder["uid"])) for pid, holder in value.items()}
            processes = [
                process._replace(name=process.name or seen[process.pid][0], uid=seen[process.pid][1])
                if process.pid in seen
                else process
                for process in smi.processes
            ]
            self.set(smi=smi._replace(processes=tuple(processes)))

    def read_cann(self, value: Any, _: Any) -> None:
        installs = [self.install(found, counts=not position) for position, found in enumerate(value["installs"])]
        locked = _texts(value["locked"])
        if not installs and locked:
            self.gaps["cann"] = Gap("denied", f"{locked[0]}: Permission denied")
        elif not installs:
            self.versions["cann"] = ""
        for component, key in (("nnal", "ascend-cann-atb"), ("mindie", "ascend-mindie")):
            if value[component]:
                self.read_version(component, value[component]["version_info"], key)
            else:
                self.versions[component] = ""
        self.set(
            cann=Cann(
                tuple(installs), _texts(value["dangling"]), _text(value["nnal"]["set_env"]) if value["nnal"] else ""
            )
        )

    def install(self, found: Any, counts: bool) -> Install:
        files = {_text(file["path"]): _text(file.get("value", "")) for file in found["files"]}
        kind, version = install_files.cann_release(files)
        home, kernels = _text(found["home"]), found["kernels"]
        if counts and version:
            self.versions["cann"] = version
        elif counts and all(self.has("cann", file) for file in found["files"]):
            named = next((path for path in files if path.endswith(f"{kind}_install.info")), next(iter(files), home))
            self.gaps["cann"] = Gap("error", f"{named} does not give a CANN version, such as version=8.1.RC1")
        if counts and self.has("kernels", kernels):
            tags = {row["soc"]: row["tag"] for row in self.matrix.families.values()}
            socs = [tags.get(soc, soc) for soc in _texts(kernels["value"])]
            self.versions["kernels"] = join_kernels(socs, install_files.kernels_release(files)) if socs else ""
        return Install(
            home,
            _text(found["real"]),
            kind,
            version,
            _flag(found["sourced"]),
            _text(found["set_env"]),
            _texts(found["folders"]),
            _text(kernels["path"]),
        )

    def read_python(self, value: Any, _: Any) -> None:
        installed = packages.installed(
            (_text(site["folder"]), _texts(site["entries"])) for site in value["distributions"]
        )
        modules = {_text(name): _texts(places) for name, places in value["modules"].items()}
        unreadable = _texts(value["unreadable"])
        if unreadable:
            self.gaps["python"] = Gap("denied", f"{unreadable[0]}: Permission denied")
        self.versions["python"] = _text(value["version"])
        for name in self.matrix.packages:
            copies = installed.get(name, ())
            built = packages.built_version(_text(value["version_files"].get(name, {}).get("value", "")))
            # Without metadata, a module on the path is installed, at a version that is not known.
            if built or copies or not (unreadable or modules.get(name)):
                self.versions[name] = built or (copies[0].version or "?" if copies else "")
        if self.versions.get("mindie") == "" and "mindie_llm" in installed:  # later releases are wheels
            version = installed["mindie_llm"][0].version
            self.versions["mindie"] = tidy("mindie", version) if parse("mindie", version) else version
        executable = _text(value["executable"])
        self.set(
            python=Python(executable, installed, modules, _texts(value["in_working_directory"])),
            stack=self.facts.stack._replace(interpreter=executable),
        )

    def read_link(self, value: Any, _: Any) -> None:
        targets = {_text(name): _faults(faults) for name, faults in value["targets"].items()}
        libraries = {_text(name): _text(path) for name, path in value["libraries"].items()}
        abi = None if value["torch_abi"] is None else _whole(value["torch_abi"])
        link = Link(_text(value["architecture"]), targets, libraries, abi)
        self.set(link=link, stack=self.facts.stack._replace(architecture=link.architecture))

    def read_binary(self, value: Any, _: Any) -> None:
        targets = {_text(value["path"]): _faults(value["faults"])}
        self.set(binary=Link(_text(value["architecture"]), targets, {}, None, _flag(value["uses_cann"])))

    def read_host(self, value: Any, _: Any) -> None:
        disks = {
            use: Disk(_text(disk["path"]), _whole(disk["total"]), _whole(disk["free"]))
            for use, disk in value["disks"].items()
        }
        memory = _whole(value["memory_available"])
        if value["memory_limit"].isdecimal():
            memory = min(memory, int(value["memory_limit"]))
        limits = _whole(value["locked_memory_limit"]), _whole(value["open_files_limit"])
        self.set(host=Host(disks, memory, *limits, _text(value["cpu_governor"]), _text(value["huge_pages"])))

    def read_interfaces(self, value: Any, _: Any) -> None:
        self.set(interfaces={name: _texts(addresses) for name, addresses in value.items()})

    def read_ports(self, value: Any, _: Any) -> None:
        self.set(listening=frozenset(map(_whole, value)))

    def read_hccn(self, value: Any, _: Any) -> None:
        from . import hccn

        configured = install_files.settings(_text(value["conf"].get("value", "")))
        ports = {}
        for npu, reply in value["npus"].items():
            address = configured.get(f"address_{npu}", "")
            if reply["state"] == "present":
                ports[int(npu)] = hccn.parse(reply["value"], address)
            else:
                ports[int(npu)] = Port("", address, "", "", _text(reply["detail"]))
                if reply["state"] == "absent":
                    self.gaps["hccn"] = Gap("absent", reply["detail"])
        self.set(ports=ports)

    def read_rank_table(self, value: Any, piece: Any) -> None:
        from . import rank_table

        table = rank_table.parse(_text(piece["path"]), _text(value))
        self.set(rank_table=table, nodes=self.facts.nodes or len(table.servers))

    def read_model(self, value: Any, _: Any) -> None:
        weights = {name: _whole(count) for name, count in value.get("weights_by_type", {}).items()}
        details = _text(value.get("dtype", "")), _flag(value.get("do_sample", False))
        self.set(
            model=Model(_text(value["path"]), _text(value["format"]), _whole(value["weight_bytes"]), *details, weights)
        )

    def read_deep(self, value: Any, _: Any) -> None:
        self.set(trials=tuple(map(_trial, [value["import"], *value["chips"]])))


def _trial(reply: Any) -> Trial:
    if reply["state"] != "present":
        return Trial(_text(reply["state"]), 0, "", _text(reply["detail"]))
    value = reply["value"]
    return Trial("present", _whole(value["exit"]), _text(value["result"]), _text(value["output"]))


def _faults(faults: Any) -> tuple[Fault, ...]:
    if not isinstance(faults, list):
        raise TypeError(faults)
    return tuple(
        Fault(
            _text(fault["kind"]),
            _text(fault["name"]),
            _text(fault["needed_by"]),
            _text(fault.get("path", "")),
            _text(fault.get("detail", "")),
            _texts(fault.get("symbols", [])),
            _whole(fault.get("count", 0)),
            _flag(fault.get("binds_now", True)),
        )
        for fault in faults
    )

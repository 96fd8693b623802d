"""Reject a matrix file that would give wrong verdicts, and say where."""

from __future__ import annotations

import re
from typing import Any, Callable, Mapping

from ..data import Tables
from ..errors import InputError, unknown_name
from .matrix import NOT_VERSIONS, WEAK_BASES, Row
from .versions import bounds, is_valid_spec, matches, parse, span

BASES = ("official-table", "official-statement", "source-code", "maintainer-comment", *WEAK_BASES)
_RELATIONS = ("paired", "compatible", "incompatible", "offered")
_STATUSES = ("pass", "info", "warn", "fail")

# Each table's keys with their kinds. `?` marks an optional key, and `!` one that is part of the row's identity.
TABLES = {
    "family": "name!:text patterns:patterns products:texts soc:text tag:text pci:text device_nodes:texts "
    "kernels_package?:text ops_package?:text bf16?:flag oldest_cann:cann first_cann_major?:number",
    "chip": "name!:text family:family soc_version?:number first_torch_npu?:product",
    "cann": "version!:any_cann date?:text",
    "cann_build": "cann!:any_cann names:texts",
    "driver": "version!:any_driver firmware?:texts special_product?:flag",
    "cann_driver": "cann!:cann drivers!:drivers relation:relation families!?:families",
    "torch_npu": "version!:package torch:package product?:product cann?:canns inferred_cann?:cann "
    "quick_start_cann?:cann python?:packages wheels?:packages",
    "torch_npu_cann": "product!:product cann!:canns",
    "pairing": "component!:text version!:text needs:needs",
    "rule": "id!:text when!:when status:status message:text advice?:text install?:install",
    "workload": "name!:text packages?:texts builds_on?:workloads needs_nnal?:flag",
    "gguf_support": "families!:families types:texts",
    "hccl_variable": "name!:text families!?:families default:text range?:range step?:number decimals?:flag "
    "choices?:texts falls_back?:flag",
}
_COMMON = "sources:texts basis:basis note?:text"


class _Invalid(Exception):
    pass


def validate(files: Mapping[str, Tables], base: Tables | None = None) -> None:
    """Raise InputError for the first bad row. Rows may refer to releases in `base`."""
    for path, tables in files.items():
        for name, rows in tables.items():
            if name not in (*TABLES, "date"):
                raise InputError(f"{path}: {unknown_name('table', name, TABLES)}")
            if name == "date" and not isinstance(rows, str):
                raise InputError(f"{path}: date must be quoted text")
            if name != "date" and not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
                raise InputError(f"{path}: write each {name} row under its own [[{name}]] heading")
    validator = _Validator([base or {}, *files.values()])
    for path, tables in files.items():
        for name in (name for name in tables if name != "date"):
            for number, row in enumerate(tables[name], 1):
                try:
                    validator.check_row(name, row)
                except (_Invalid, InputError) as error:
                    raise InputError(f"{path}: [[{name}]] number {number}: {error}") from None


def _need(holds: object, otherwise: str) -> None:
    if not holds:
        raise _Invalid(otherwise)


def _items(value: Any) -> list[Any]:
    _need(isinstance(value, list) and value, "must be a list with at least one item")
    return list(value)


def _alternatives(spec: Any) -> list[Any]:
    return _items(spec) if isinstance(spec, list) else [spec]


def _each(value: Any, check: Callable[[str, Any], None]) -> None:
    _need(isinstance(value, dict) and value, 'must be a table such as { cann = "8.5.0" }')
    for name, item in value.items():
        check(name, item)


class _Validator:
    def __init__(self, sources: list[Tables]) -> None:
        def column(table: str, key: str) -> list[str]:
            return [row[key] for tables in sources for row in tables.get(table, []) if isinstance(row.get(key), str)]

        self.releases = {name: [v for v in column(name, "version") if parse(name, v)] for name in ("cann", "driver")}
        self.names = {"family": column("family", "name"), "workload": column("workload", "name")}
        self.seen: set[str] = set()
        self.relations: list[Row] = []
        self.kinds: dict[str, Callable[[Any], object]] = {
            "text": self.text,
            "flag": lambda value: _need(isinstance(value, bool), "must be true or false"),
            "number": lambda value: _need(type(value) is int and value > 0, "must be a whole number above 0"),
            "range": lambda value: _need([type(end) for end in _items(value)] == [int, int], "must be [low, high]"),
            "pattern": self.pattern,
            "basis": lambda value: self.choice("basis", value, BASES),
            "status": lambda value: self.choice("status", value, _STATUSES),
            "relation": lambda value: self.choice("relation", value, _RELATIONS),
            "family": lambda value: self.choice("family", value, self.names["family"]),
            "workload": lambda value: self.choice("workload", value, self.names["workload"]),
            "cann": lambda value: self.release("cann", value),
            "driver": lambda value: self.release("driver", value),
            "any_cann": lambda value: self.version("cann", value),
            "any_driver": lambda value: self.version("driver", value),
            "product": lambda value: self.version("torch_npu_product", value),
            "package": lambda value: self.version("torch", value),
            "needs": lambda value: _each(value, self.spec),
            "when": lambda value: _each(value, self.condition),
            "install": lambda value: _each(value, self.target),
        }

    def check_row(self, table: str, row: Row) -> None:
        fields = {
            key.rstrip("!?"): (key, kind) for key, kind in (f.split(":") for f in f"{TABLES[table]} {_COMMON}".split())
        }
        for name in row:
            if name not in fields:
                raise unknown_name("key", name, fields)
        for name, (key, kind) in fields.items():
            _need(name in row or "?" in key, f"`{name}` is missing")
            try:
                if name in row and kind in self.kinds:
                    self.kinds[kind](row[name])
                elif name in row:
                    for item in _items(row[name]):
                        self.kinds[{"families": "family"}.get(kind, kind[:-1])](item)
            except _Invalid as error:
                raise _Invalid(f"`{name}` {error}") from None
        self.check_meaning(table, row)
        identity = [row.get(name) for name, (key, _) in fields.items() if "!" in key]
        if table in ("cann", "driver", "torch_npu"):
            identity = [span(table, row["version"])]
        elif table in ("cann_driver", "torch_npu_cann"):  # two sources may well say the same
            identity.append(row["sources"])
        _need(repr((table, identity)) not in self.seen, "it overlaps an earlier row for the same thing")
        self.seen.add(repr((table, identity)))

    def check_meaning(self, table: str, row: Row) -> None:
        refuses = row.get("status") == "fail" or row.get("relation") == "incompatible"
        _need(not (refuses and row["basis"] in WEAK_BASES), f"a {row['basis']} row cannot fail a machine")
        if table == "rule":
            _need(row["status"] in ("pass", "info") or "advice" in row, "a warning or failure needs `advice`")
        elif table == "pairing" and row["version"] != "main":
            self.version(row["component"], row["version"])
        elif table == "cann_driver":
            for other in self.relations:
                clash = (
                    refuses != (other["relation"] == "incompatible")
                    and matches("cann", row["cann"], other["cann"]) is not False
                )
                clash = clash and any(matches("driver", name, other["drivers"]) is not False for name in row["drivers"])
                _need(not clash, "it overlaps a row that says the opposite")
            self.relations.append(row)

    def text(self, value: Any) -> None:
        _need(isinstance(value, str) and value.strip(), "must be quoted text")

    def pattern(self, value: Any) -> None:
        self.text(value)
        try:
            re.compile(value)
        except re.error as error:
            raise _Invalid(f"is not a regular expression: {error}") from None

    def choice(self, kind: str, value: Any, accepted: Any) -> None:
        if value not in accepted:
            raise unknown_name(kind, str(value), accepted)

    def version(self, component: str, value: Any) -> None:
        self.text(value)
        _need(parse(component, value), f"{value!r} is not a version")

    def target(self, component: str, value: Any) -> None:
        self.text(value)
        if value != "none":
            self.version(component, value[2:] if value.startswith(">=") else value)

    def release(self, component: str, value: Any) -> None:
        self.version(component, value)
        known = any(matches(component, name, value) for name in self.releases[component])
        _need(known, f"names the unknown {component} release {value}; add a [[{component}]] row for it")

    def spec(self, component: str, spec: Any) -> None:
        for alternative in _alternatives(spec):
            self.text(alternative)
            _need(is_valid_spec(component, alternative), f"{alternative!r} is not a range of {component} versions")
            for operator, version in bounds(alternative):
                if component in self.releases and not operator and version != "*":
                    self.release(component, version)

    def condition(self, name: str, spec: Any) -> None:
        if name not in NOT_VERSIONS:
            self.spec(name, spec)
        elif spec != "*":
            for alternative in _alternatives(spec):
                self.kinds[name](alternative)

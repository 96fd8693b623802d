"""The compatibility data, indexed for look-up. docs/matrices.md describes each table."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import Any, Dict, Iterable

from .. import data
from ..errors import InputError
from .versions import VENDOR_COMPONENTS, Span, span

Row = Dict[str, Any]

# A report that rests on one of these never fails a machine, and never passes one.
WEAK_BASES = ("field-report", "unverified")
# Conditions of a rule that are not versions.
NOT_VERSIONS = ("family", "workload")


class Matrix:
    def __init__(self, tables: data.Tables) -> None:
        self.tables = tables
        self.date: str = tables["date"]
        self.families = _first_by(self.rows("family"), "name")
        self.chips = _first_by(self.rows("chip"), "name")
        self.workloads = _first_by(self.rows("workload"), "name")
        self._owners = {package: name for name, row in self.workloads.items() for package in row.get("packages", ())}
        self.pairings = _grouped(self.rows("pairing"), "component")
        self.rules = _grouped(self.rows("rule"), "id")
        self._releases: dict[tuple[str, tuple[int, ...]], dict[Span, Row]] = {}

    def rows(self, table: str) -> list[Row]:
        rows: list[Row] = self.tables.get(table, [])
        return rows

    def in_series(self, component: str, version: str) -> dict[Span, Row]:
        """The releases of `cann`, `driver` or `torch_npu` that share this version's major and minor."""
        series = span(component, version).series
        if (component, series) not in self._releases:
            # Parsing a version is slow enough to be worth avoiding for the rows of other series.
            prefix = (
                version.lstrip("vV").partition(".")[0] + "."
                if component in VENDOR_COMPONENTS
                else "{}.{}.".format(*series)
            )
            rows = [row for row in self.rows(component) if row["version"].startswith(prefix)]
            spans = {span(component, row["version"]): row for row in reversed(rows)}
            self._releases[component, series] = {key: spans[key] for key in sorted(spans) if key.series == series}
        return self._releases[component, series]

    def release(self, component: str, version: str) -> Row | None:
        return self.in_series(component, version).get(span(component, version))

    @cached_property
    def components(self) -> tuple[str, ...]:
        """Every name that may be given a version."""
        names = ["driver", "firmware", "cann", "kernels", "nnal", "python", "torch", "torch_npu"]
        names += [package for workload in self.workloads.values() for package in workload.get("packages", ())]
        names += self.pairings
        names += [name for row in self.rows("pairing") for name in row["needs"]]
        names += [name for row in self.rows("rule") for name in row["when"]]
        return tuple(name for name in dict.fromkeys(names) if name not in (*NOT_VERSIONS, "torch_npu_product"))

    @cached_property
    def packages(self) -> tuple[str, ...]:
        """The components that pip installs."""
        return tuple(name for name in self.components if name not in (*VENDOR_COMPONENTS, "kernels", "python"))

    def owner(self, component: str) -> str:
        """The workload that this component belongs to, if any."""
        return self._owners.get(component, "")

    def nnal_user(self, workloads: Iterable[str]) -> str:
        """The first of them that needs NNAL's ATB, if any."""
        return next((name for name in workloads if self.workloads[name].get("needs_nnal")), "")

    def used_by(self, workloads: Iterable[str]) -> list[str]:
        """With their foundations. MindIE does not require torch_npu, but its models run on it where it is installed."""
        used = self.with_foundations(workloads)
        return [*used, "pytorch"] if "mindie" in used else used

    def with_foundations(self, workloads: Iterable[str]) -> list[str]:
        return list(
            dict.fromkeys(name for own in workloads for name in (own, *self.workloads[own].get("builds_on", ())))
        )


@lru_cache(maxsize=None)
def builtin() -> Matrix:
    return Matrix(data.matrices("compatibility"))


def load(site_folder: str = "") -> Matrix:
    """The built-in rows, behind those of a site, which therefore win."""
    if not site_folder:
        return builtin()
    from .schema import validate

    files = data.read_folder(site_folder)
    if not files:
        raise InputError(f"{site_folder} holds no .toml file")
    validate(files, builtin().tables)
    tables = dict(builtin().tables)
    for site_tables in files.values():
        for name, rows in site_tables.items():
            tables[name] = rows + tables.get(name, []) if isinstance(rows, list) else rows
    return Matrix(tables)


def _grouped(rows: Iterable[Row], key: str) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups


def _first_by(rows: Iterable[Row], key: str) -> dict[str, Row]:
    return {name: group[0] for name, group in _grouped(rows, key).items()}

"""`npucheck matrix`: browse the data."""

from __future__ import annotations

import json
from typing import Any

from ..compat.matrix import Matrix, Row, load
from ..compat.stack import component_name
from ..errors import InputError, unknown_name
from ..report import markdown
from ..report.document import dumps
from ..report.grid import grid
from ..report.output import Output
from ..text import one_line

_TABLES = {"driver_release": "driver", "driver": "cann_driver", "hccl": "hccl_variable", "gguf": "gguf_support"}
# The rest is for -v and JSON; these fit a terminal.
_COLUMNS = {
    "family": ("name", "oldest_cann", "bf16", "kernels_package", "ops_package"),
    "cann_driver": ("cann", "drivers", "relation", "families"),
    "torch_npu": ("version", "torch", "cann", "inferred_cann", "python"),
    "pairing": ("version", "needs"),
    "rule": ("id", "when", "status"),
    "hccl_variable": ("name", "families", "default", "range", "choices"),
}


def _topics(matrix: Matrix) -> dict[str, tuple[str, list[Row]]]:
    names = {table: topic for topic, table in _TABLES.items()}
    topics = {
        names.get(table, table): (table, matrix.rows(table))
        for table in sorted(matrix.tables)
        if table not in ("date", "pairing")
    }
    topics.update(
        {"cann_python" if name == "cann" else name: ("pairing", rows) for name, rows in matrix.pairings.items()}
    )
    return topics


def run(topic: str, words: list[str], matrix_dir: str, output: Output) -> int:
    output.require_format(("table", "json", "markdown"))
    matrix = load(matrix_dir)
    topics = _topics(matrix)
    if topic:
        table, rows = _find(matrix, topics, topic)
        rows = [row for row in rows if all(word.lower() in _searchable(row) for word in words)]
        if not rows:
            raise InputError(f"no {topic} row mentions {' and '.join(words)}")
    else:
        table, rows = "", [{"topic": name, "rows": len(found)} for name, (_, found) in topics.items()]
    if output.format == "json":
        output.write(dumps({"data_date": matrix.date, "topic": topic or None, "rows": rows}))
        return 0
    columns = list(dict.fromkeys(key for row in rows for key in row))
    if not output.verbose:
        columns = [key for key in _COLUMNS.get(table, columns) if key not in ("sources", "note")]
    cells = [[_cell(row.get(key, "")) for key in columns] for row in rows]
    hint = "Add -v for the sources." if topic else "Show one with `npucheck matrix TOPIC [WORD...]`."
    body = markdown.table(columns, cells) if output.format == "markdown" else grid(columns, cells, output.style().width)
    output.write(f"{body}\n\nData of {one_line(matrix.date)}. {hint}\n")
    return 0


def _find(matrix: Matrix, topics: dict[str, tuple[str, list[Row]]], written: str) -> tuple[str, list[Row]]:
    name = component_name(written)
    for workload, row in matrix.workloads.items():
        if name == component_name(workload):
            own = [package for package in row.get("packages", ()) if package in topics]
            rules = [rule for rule in matrix.rows("rule") if workload in (rule["when"].get("workload"), *rule["when"])]
            return topics[own[0]] if own else ("", rules)
    for candidate in (name, name.rstrip("s"), {"torch": "torch_npu", "families": "family"}.get(name)):
        if candidate in topics:
            return topics[candidate]
    raise unknown_name("topic", written, topics)


def _searchable(row: Row) -> str:
    return json.dumps({key: value for key, value in row.items() if key != "sources"}, ensure_ascii=False).lower()


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key} {_cell(item)}" for key, item in value.items())
    if isinstance(value, list):
        return " ".join(map(_cell, value))
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else one_line(str(value))

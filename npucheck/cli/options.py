"""Options that mean the same wherever they appear."""

from __future__ import annotations

from typing import Any, Mapping

import typer

from .. import policy
from ..options import Options
from ..report import FORMATS
from ..report.output import Output

FACTS = typer.Argument(None, metavar="[KEY=VALUE]...", help="Judge only these facts, such as chip=910B3 cann=8.1.RC1.")
SOURCE = typer.Option(None, "--from", metavar="FILE", help="Judge a snapshot or pasted text; - is standard input.")
WORKLOADS = typer.Option(
    None,
    "--for",
    metavar="WORKLOAD",
    help="pytorch, deepspeed, llamafactory, vllm, mindie, llama.cpp, mindspore, sglang, verl or ms-swift. Repeatable.",
)
REPLACE = typer.Option(
    None, "--with", metavar="KEY=VALUE", help="Replace one fact; an empty value means not installed. Repeatable."
)
PYTHON = typer.Option(None, "--python", metavar="PATH", help="The job's interpreter.")
ROOT = typer.Option(None, "--root", metavar="DIR", help="Inspect an unpacked image; nothing in it is run.")
SCOPE = typer.Option(None, "--scope", metavar="node|workload", help="Judge only the node, or only the job's side.")
NPUS = typer.Option(None, "--npus", metavar="N", min=1, help="Chips that the job needs on a node.")
NODES = typer.Option(None, "--nodes", metavar="N", min=1, help="Nodes of the job; above 1, the NPU network is checked.")
MODEL = typer.Option(None, "--model", metavar="PATH", help="A Hugging Face folder or a GGUF file.")
BINARY = typer.Option(None, "--binary", metavar="PATH", help="A program, such as llama-server, that must load.")
RANK_TABLE = typer.Option(None, "--rank-table", metavar="FILE", help="An HCCL rank table.")
STRICT = typer.Option(False, "--strict", help="Warnings and unknowns also fail.")
IGNORE = typer.Option(None, "--ignore", metavar="ID", help="Keep a check from counting; it stays visible. Repeatable.")
TIMEOUT = typer.Option(
    None, "--timeout", metavar="S", min=0.01, help="The deadline in seconds: 15, or 180 with --deep."
)
MATRIX_DIR = typer.Option(
    None, "--matrix-dir", metavar="DIR", help="A site's own matrix rows, which win over the built-in ones."
)
DEEP = typer.Option(False, "--deep", help="Also import torch_npu and compute on each chip.")
OUTPUT = typer.Option(None, "-o", "--output", metavar="FILE", help="Write to this file, atomically.")
VERBOSE = typer.Option(False, "-v", "--verbose", help="Show passes, skips and every source.")


def format_option(*formats: str) -> Any:
    return typer.Option(formats[0], "--format", metavar="FORMAT", help=f"{', '.join(formats)}.")


# No default, so that output_from can tell whether the policy's format applies.
REPORT_FORMAT = typer.Option(None, "--format", metavar="FORMAT", help=f"{', '.join(FORMATS)}.  [default: table]")


def options_from(given: Mapping[str, Any]) -> Options:
    """A command passes its `locals()`; its parameters are named after the fields of Options."""
    return policy.apply(flags_from(given))


def flags_from(given: Mapping[str, Any]) -> Options:
    """The command line alone, without the policy."""
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in given.items()
        if name in Options._fields and value
    }
    if "ignore" in fields:
        fields["ignore"] = dict.fromkeys(fields["ignore"], "--ignore")
    return Options(**fields)


def output_from(given: Mapping[str, Any]) -> Output:
    format, verbose = given.get("format", "table"), given.get("verbose", False)
    if format is None:
        site = policy.load()
        format, verbose = site.format, verbose or site.verbose
    return Output(format.lower(), given.get("output") or "", verbose)

"""The Python API, for the top of a training script."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Iterable, Mapping, Union

from . import pipeline, policy
from .options import Options
from .report import Style, render

if TYPE_CHECKING:
    from .judgement import Report

Path = Union[str, "os.PathLike[str]"]


class CheckFailed(RuntimeError):
    """`require` has found that the job will not work. The message is the whole report, fixes included."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)  # pickle rebuilds an exception from its arguments, as multiprocessing needs
        self.report = report
        self.findings = report.problems

    def __str__(self) -> str:
        return f"this machine is not fit for the job\n\n{render(self.report, 'table', Style()).rstrip()}"


def check(
    workloads: str | Iterable[str] = (),
    *,
    npus: int = 0,
    nodes: int = 0,
    model: Path = "",
    rank_table: Path = "",
    binary: Path = "",
    python: Path = "",
    scope: str = "",
    strict: bool = False,
    ignore: str | Iterable[str] = (),
    timeout: float = 0,
    matrix_dir: Path = "",
    deep: bool = False,
    facts: Mapping[str, str] | None = None,
    replace: Mapping[str, str] | None = None,
    source: Path = "",
    root: Path = "",
) -> Report:
    """Judge this machine and the running interpreter, as `npucheck check` does. Bad arguments raise InputError."""
    probed = not (facts or source or root)
    options = Options(
        facts=_assignments(facts),
        source=os.fspath(source),
        workloads=_names(workloads),
        replace=_assignments(replace),
        python=os.fspath(python) or (sys.executable if probed else ""),
        root=os.fspath(root),
        scope=scope,
        npus=npus,
        nodes=nodes,
        model=os.fspath(model),
        binary=os.fspath(binary),
        rank_table=os.fspath(rank_table),
        strict=strict,
        ignore=dict.fromkeys(_names(ignore), "the script"),
        timeout=timeout,
        matrix_dir=os.fspath(matrix_dir),
        deep=deep,
    )
    return pipeline.check(policy.apply(options))


def require(
    workloads: str | Iterable[str] = (),
    *,
    npus: int = 0,
    nodes: int = 0,
    model: Path = "",
    rank_table: Path = "",
    strict: bool = False,
    ignore: str | Iterable[str] = (),
    timeout: float = 0,
) -> Report:
    """Check this machine for the running script, and raise CheckFailed on a failure. Other problems are logged."""
    report = check(
        workloads,
        npus=npus,
        nodes=nodes,
        model=model,
        rank_table=rank_table,
        strict=strict,
        ignore=ignore,
        timeout=timeout,
    )
    site = policy.load()
    if report.verdict == "fail" and not report.facts.stack.workloads:
        from .gate import job, leniency

        script = job.of_running_script(getattr(sys.modules.get("__main__"), "__file__", ""))
        report = leniency.for_running_script(report, pipeline.load_matrix(site.options), script)
    if report.exit_code == 1 and not site.warn_only:
        raise CheckFailed(report)
    if report.problems:
        import logging

        logging.getLogger("npucheck").warning("npucheck:\n%s", render(report, "table", Style()).rstrip())
    return report


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, [names] if isinstance(names, str) else names))


def _assignments(values: Mapping[str, str] | None) -> tuple[str, ...]:
    return tuple(f"{key}={value}" for key, value in (values or {}).items())

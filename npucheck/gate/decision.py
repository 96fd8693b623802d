"""Check the machine for one command, tell the user, and say whether the command may start."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Sequence

from .. import pipeline
from ..errors import InputError, NotAnInterpreterError
from ..options import Options
from ..report import render
from ..report.output import Output
from . import job as jobs
from .launch import say, tell

if TYPE_CHECKING:
    from ..judgement import Report

# By the module that a script imports. `import torch` alone says nothing of NPUs.
_WORKLOADS = {"torch_npu": "pytorch", "mindspore": "mindspore", "deepspeed": "deepspeed", "vllm": "vllm"}


def examine(command: Sequence[str], given: Options) -> Report:
    job = jobs.read(command)
    # The probes must see what `env A=b` makes of the environment. The command itself gets the inherited one.
    os.environ.clear()
    os.environ.update(job.env)
    try:
        facts, matrix = pipeline.gather(_with_job(given, job))
    except NotAnInterpreterError:
        if given.python:
            raise
        job = job._replace(view=jobs.OPAQUE, python="")  # it is only named like a Python
        facts, matrix = pipeline.gather(_with_job(given, job))
    from ..judgement import judge
    from . import leniency

    return leniency.for_command(judge(facts, matrix, given), matrix, job, given)


def _with_job(given: Options, job: jobs.Job) -> Options:
    if given.scope == "node":
        return given
    needs = job.needs
    learnt = [needs.workload, *(name for module, name in _WORKLOADS.items() if module in job.imports)]
    return given._replace(
        workloads=given.workloads or tuple(dict.fromkeys(filter(None, learnt))),
        python=given.python or job.python,
        npus=given.npus or needs.npus,
        nodes=given.nodes or needs.nodes,
        model=given.model or needs.model,
        binary=given.binary or job.binary,
    )


def show(report: Report, output: Output) -> None:
    if output.path:
        try:
            output.write(render(report, output.format, output.style()))
        except InputError as error:
            say(str(error))  # a report that cannot be saved is no reason to stop a job
        output = Output(verbose=output.verbose)
    if output.format == "table" and not (report.problems or output.verbose):
        say(render(report, "line", output.style(2)).strip())
    else:
        tell(render(report, output.format, output.style(2)))

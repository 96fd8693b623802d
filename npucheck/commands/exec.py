"""`npucheck exec`. Whatever may be broken is imported late, so that the job can start without it."""

from __future__ import annotations

import os
from typing import Sequence

from .. import policy
from ..errors import InputError
from ..gate import launch
from ..options import Options
from ..report import FORMATS
from ..report.output import Output

REFUSED = 78


def run(
    command: Sequence[str], flags: Options, output: Output, warn_only: bool = False, fault: Exception | None = None
) -> int:
    """`flags` and `output` are the command line's alone; an empty format was not given."""
    if not command:
        raise InputError("exec needs a command, as in: npucheck exec -- python3 train.py")
    environment = launch.inherited_environment()
    path = launch.locate(command[0])
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        return launch.become(command, environment)  # there is no job to check; this tells why, as a shell would
    site = policy.Policy(warn_only=policy.variable_is_on("warn-only"))
    try:
        site = policy.load()
        if fault:
            raise fault
        output = Output(output.format or site.format, output.path, output.verbose or site.verbose)
        reasons = _reasons_to_refuse(command, site.behind(flags), output)
    except InputError as error:
        if not (warn_only or site.warn_only):
            raise
        launch.say(f"{error}; starting {command[0]} unchecked")
        reasons = []
    except Exception as error:
        what, strict = launch.describe_fault(error), flags.strict or site.options.strict
        launch.say(what if strict else f"{what}; starting {command[0]} unchecked")
        reasons = [what] if strict else []
    if reasons and (warn_only or site.warn_only):
        launch.say(f"starting {command[0]} all the same, because of warn-only")
    elif reasons:
        launch.write_termination_message(site.termination_log, [f"npucheck did not start {command[0]}", *reasons])
        launch.say(f"{command[0]} was not started; --warn-only or NPUCHECK_WARN_ONLY=1 starts it all the same")
        return REFUSED
    return launch.become(command, environment)


def _reasons_to_refuse(command: Sequence[str], options: Options, output: Output) -> list[str]:
    from ..gate import decision

    output.require_format(FORMATS)
    report = decision.examine(command, options)
    decision.show(report, output)
    if report.exit_code != 1:
        return []
    refused = [finding for finding in report.problems if options.strict or finding.status == "fail"]
    return [f"{finding.status.upper()} {finding.id}: {finding.message}" for finding in refused]


def run_plain(command: list[str]) -> int:
    return run(command, Options(), Output(format=""))


def run_unparsed(arguments: list[str], fault: Exception) -> int:
    """typer, or what it needs, is broken in this environment. The two flags that decide what follows are still read."""
    end = arguments.index("--")
    flags, command = arguments[:end], arguments[end + 1 :]
    return run(command, Options(strict="--strict" in flags), Output(), "--warn-only" in flags, fault)

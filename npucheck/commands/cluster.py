"""`npucheck cluster`."""

from __future__ import annotations

import os
import shlex
import signal
from typing import NamedTuple

from .. import policy
from ..checks.selection import selected_ids
from ..cluster import inventory, judgement, ping, rank_table, saved
from ..cluster.answers import Reader
from ..cluster.inventory import Target
from ..cluster.judgement import ClusterReport
from ..cluster.ranges import clustershell
from ..cluster.report import FORMATS
from ..cluster.silence import INTERRUPTED
from ..cluster.survey import DEFAULT_FANOUT, Survey
from ..cluster.transport import Transport
from ..errors import InputError
from ..files import write_text
from ..options import Options
from ..pipeline import load_matrix
from ..report.output import Output


class Settings(NamedTuple):
    """What only `cluster` takes. Empty and zero mean "not given"."""

    ranges: tuple[str, ...] = ()
    hostfile: str = ""
    folder: str = ""  # --from
    via: str = ""
    via_options: str = ""
    setup: str = ""
    fanout: int = 0
    ping: bool = False
    save: str = ""
    no_redact: bool = False
    healthy_hosts: str = ""


def run(settings: Settings, flags: Options, output: Output) -> int:
    output.require_format(FORMATS)
    _refuse_conflicts(settings, flags)
    options = policy.apply(flags._replace(source=settings.folder))
    options.validate()
    _check_destinations(settings, options, output)
    matrix = load_matrix(options)
    judgement.validate(matrix, options)
    table = rank_table.read(options.rank_table) if options.rank_table else None
    targets = _targets(settings, table, [options.rank_table, output.path])
    reader = Reader(matrix, options._replace(rank_table=""))  # the table lies here, not on the nodes
    archive, echoes, interrupted = None, None, False
    if settings.folder:
        answers = saved.read(settings.folder, targets, reader)
    else:
        survey = Survey(_transport(settings, options), settings.fanout or DEFAULT_FANOUT, reader)
        archive = saved.Archive(settings.save, not settings.no_redact) if settings.save else None
        answers = survey.collect(targets, archive)
        if settings.ping:
            echoes = survey.ping(ping.plan({answer.target.name: answer.facts for answer in answers if answer.facts}))
        interrupted = survey.interrupted
    report = judgement.judge(answers, matrix, options, table, echoes)
    output.write(FORMATS[output.format](report, output.style()))
    if interrupted or any(answer.silence is INTERRUPTED for answer in answers):
        return 128 + signal.SIGINT
    if settings.healthy_hosts:
        write_text(_hostfile(report), settings.healthy_hosts)
    if archive and archive.error:
        raise archive.error
    return report.exit_code


def _refuse_conflicts(settings: Settings, flags: Options) -> None:
    if settings.ranges and settings.hostfile:
        raise InputError("name the nodes with either -w or --hostfile")
    given = {**flags._asdict(), **settings._asdict()}
    for name in ("via", "via_options", "setup", "ping", "save", "python", "deep", "model", "binary"):
        if settings.folder and given[name]:
            raise InputError(f"--{name.replace('_', '-')} needs the nodes, but with --from nothing is probed")


def _check_destinations(settings: Settings, options: Options, output: Output) -> None:
    taken = {os.path.realpath(path) for path in (settings.hostfile, options.rank_table) if path not in ("", "-")}
    for flag, path in (("-o", output.path), ("--healthy-hosts", settings.healthy_hosts)):
        if path in ("", "-"):
            continue
        real = os.path.realpath(path)
        if real in taken and real != os.devnull:
            raise InputError(f"{flag} would overwrite {path}, which this run also uses; name another file")
        # Finding this out after a thousand nodes have answered would waste the run.
        if not (os.path.isdir(os.path.dirname(real)) or os.path.dirname(real) == os.path.realpath(settings.save)):
            raise InputError(f"cannot write {path}: its folder does not exist")
        taken.add(real)
    if settings.healthy_hosts == "-" and output.path in ("", "-"):
        raise InputError("--healthy-hosts - takes standard output, so send the report elsewhere with -o")


def _targets(settings: Settings, table: rank_table.TableFile | None, other_files: list[str]) -> list[Target]:
    if settings.ranges:
        return inventory.from_ranges(settings.ranges)
    if settings.hostfile:
        return inventory.from_hostfile(settings.hostfile)
    if settings.folder:
        return saved.targets_in(settings.folder, other_files)
    targets = inventory.from_slurm(os.environ) or (inventory.from_rank_table(*table) if table else [])
    if not targets:
        raise InputError(
            "name the nodes with -w 'n[01-64]', --hostfile FILE or --rank-table FILE, run it inside a Slurm "
            "allocation, or judge saved snapshots with --from DIR"
        )
    return targets


def _transport(settings: Settings, options: Options) -> Transport:
    clustershell("Task")
    try:
        own = tuple(shlex.split(settings.via_options))
    except ValueError as error:
        raise InputError(f"--via-options: {error}") from None
    python, timeout = options.python or "python3", options.request().timeout
    transport = Transport(settings.via or "ssh", own, settings.setup, python, timeout)
    transport.require()
    return transport


def _hostfile(report: ClusterReport) -> str:
    entries = [
        inventory.hostfile_entry(node.target, len(selected_ids(node.facts))) for node in report.healthy if node.facts
    ]
    return "".join(f"{entry}\n" for entry in entries if entry)

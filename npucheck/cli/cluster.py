"""The command that looks at many machines."""

from typing import List, Optional

import typer

from ..report import FORMATS
from . import options as shared


def cluster(
    ranges: Optional[List[str]] = typer.Option(
        None, "-w", "--nodelist", metavar="NODES", help="Such as 'n[01-64]'. Repeatable. Default: the Slurm allocation."
    ),
    hostfile: Optional[str] = typer.Option(
        None, "--hostfile", metavar="FILE", help="A DeepSpeed or MPI hostfile; its slots are the chips expected."
    ),
    rank_table: Optional[str] = typer.Option(
        None, "--rank-table", metavar="FILE", help="Check this HCCL rank table. If nothing else names nodes, it does."
    ),
    folder: Optional[str] = typer.Option(
        None, "--from", metavar="DIR", help="Judge saved snapshots, NAME.json for each node."
    ),
    via: Optional[str] = typer.Option(
        None, "--via", metavar="PROGRAM", help="ssh (the default), srun, kubectl or docker."
    ),
    via_options: Optional[str] = typer.Option(
        None, "--via-options", metavar="TEXT", help="Options for that program, such as '-n training -c main'."
    ),
    setup: Optional[str] = typer.Option(
        None, "--setup", metavar="COMMAND", help="Run first on each node, in bash, such as 'source .../set_env.sh'."
    ),
    python: Optional[str] = shared.PYTHON,
    fanout: Optional[int] = typer.Option(None, "--fanout", metavar="N", min=1, help="Nodes at a time: 32."),
    ping: bool = typer.Option(False, "--ping", help="Also have each NPU ping its counterpart on the next node."),
    save: Optional[str] = typer.Option(None, "--save", metavar="DIR", help="Keep each node's snapshot."),
    no_redact: bool = typer.Option(False, "--no-redact", help="With --save, keep host names, users and addresses."),
    healthy_hosts: Optional[str] = typer.Option(
        None, "--healthy-hosts", metavar="FILE", help="Write a hostfile of the nodes that passed."
    ),
    workloads: Optional[List[str]] = shared.WORKLOADS,
    scope: Optional[str] = shared.SCOPE,
    npus: Optional[int] = shared.NPUS,
    model: Optional[str] = shared.MODEL,
    binary: Optional[str] = shared.BINARY,
    strict: bool = shared.STRICT,
    ignore: Optional[List[str]] = shared.IGNORE,
    timeout: Optional[float] = shared.TIMEOUT,
    matrix_dir: Optional[str] = shared.MATRIX_DIR,
    deep: bool = shared.DEEP,
    format: Optional[str] = typer.Option(
        None, "--format", metavar="FORMAT", help=f"{', '.join(FORMATS)}, html.  [default: table]"
    ),
    output: Optional[str] = shared.OUTPUT,
    verbose: bool = shared.VERBOSE,
) -> None:
    """Check many nodes, and check them against each other."""
    given = {**locals(), "ranges": tuple(ranges or ())}
    from ..commands.cluster import Settings, run

    settings = Settings(**{name: given[name] for name in Settings._fields if given[name]})
    raise typer.Exit(run(settings, shared.flags_from(given), shared.output_from(given)))

"""From Options to a Report. A live machine, a snapshot, a paste and typed facts all take this path."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from .collect.run import Collection, Snapshot, read_inputs
from .errors import InputError, NotAnInterpreterError
from .options import Options

if TYPE_CHECKING:
    from .compat.matrix import Matrix
    from .facts import Facts
    from .judgement import Report

# The imports below are local so that npu-smi, the slowest probe, is already running while they load.

_ACCEPTED = (
    "Accepted: a snapshot, `npu-smi info`, collect_env or `llamafactory-cli env` output, a pip or conda list, "
    "CANN's version files, an image tag, or lines such as 'CANN 8.1.RC1, torch_npu 2.5.1'"
)


def check(options: Options) -> Report:
    facts, matrix = gather(options)
    from .judgement import judge

    return judge(facts, matrix, options)


def gather(options: Options) -> tuple[Facts, Matrix]:
    options.validate()
    if options.facts or options.source:
        matrix = load_matrix(options)
        return refine(_given(matrix, options), matrix, options), matrix
    with _collection(options) as collection:
        from . import judgement  # noqa: F401

        matrix = load_matrix(options)
        snapshot = _finished(collection, options)
    return facts_of(snapshot, matrix, options), matrix


def take_snapshot(options: Options) -> Snapshot:
    options.validate()
    with _collection(options, for_later=True) as collection:
        return _finished(collection, options)


def load_matrix(options: Options) -> Matrix:
    from .compat.matrix import load

    return load(options.matrix_dir)


def facts_of(snapshot: Snapshot, matrix: Matrix, options: Options) -> Facts:
    from .parse import evidence

    return refine(evidence.facts_of(matrix, snapshot), matrix, options)


def _collection(options: Options, for_later: bool = False) -> Collection:
    if options.root and not os.path.isdir(options.root):
        raise InputError(f"--root {options.root} is not a directory")
    return Collection(options.request(), for_later=for_later)


def _finished(collection: Collection, options: Options) -> Snapshot:
    snapshot = collection.snapshot()
    python = snapshot["evidence"].get("python", {})
    if options.python and python.get("state") == "error":
        raise NotAnInterpreterError(f"--python: {python['detail']}")
    return snapshot


def _given(matrix: Matrix, options: Options) -> Facts:
    from .compat.stack import Stack
    from .facts import Facts

    facts = _from_file(matrix, options.source) if options.source else Facts("typed", Stack({}))
    if options.model or options.rank_table:
        from .parse.evidence import with_evidence

        facts = facts._replace(
            nodes=options.nodes or facts.nodes, rank_table_named=facts.rank_table_named or bool(options.rank_table)
        )
        inputs = read_inputs(options.request())
        if facts.redacted and "value" in inputs.get("rank_table", {}):
            from .redact import redact_rank_table

            inputs["rank_table"]["value"] = redact_rank_table(inputs["rank_table"]["value"])
        facts = with_evidence(matrix, facts, inputs)
    return facts


def _from_file(matrix: Matrix, path: str) -> Facts:
    from . import snapshot
    from .files import display_name, read_text

    text, name = read_text(path), display_name(path)
    if snapshot.is_snapshot(text):
        from .parse import evidence

        return evidence.facts_of(matrix, snapshot.loads(text, name))
    if 4 * text.count("\0") > len(text):
        raise InputError(f"{name} is not UTF-8 text; if it is UTF-16, save it as UTF-8")
    from .parse import paste

    facts = paste.parse(matrix, text)
    if not facts:
        raise InputError(f"{f'nothing was recognised in {name}' if text.strip() else f'{name} is empty'}. {_ACCEPTED}")
    return facts


def refine(facts: Facts, matrix: Matrix, options: Options) -> Facts:
    """Add what the options say of the job, and replace the facts that they name."""
    from .compat.stack import assign, known_workload, read_assignments

    if facts.scope == "node" and options.scope == "workload":
        raise InputError("this snapshot was taken with --scope node, and holds nothing about a workload")
    assignments = read_assignments(matrix, options.facts + options.replace)
    workloads = tuple(known_workload(matrix, name) for names in options.workloads for name in names.split(","))
    stack = assign(matrix, facts.stack, assignments)._replace(workloads=workloads)
    if "cann" in assignments and "kernels" not in assignments and stack.versions.get("kernels"):
        stack = stack.changed({"kernels": stack.versions["kernels"].partition(":")[0]})  # they are upgraded together
    return facts._replace(
        stack=stack._replace(from_prose=stack.from_prose and "torch_npu" not in assignments),
        npus=options.npus or facts.npus,
        nodes=options.nodes or facts.nodes,
        scope=options.scope or facts.scope or ("workload" if facts.origin == "image" else ""),
        replaced=frozenset(assignments) if facts.origin != "typed" else frozenset(),
    )

"""The smallest changes that make a check pass, or the reason why there are none."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from .compat import judge as compatibility
from .compat.candidates import Candidates
from .compat.commands import commands
from .compat.matrix import Matrix
from .compat.search import MAX_PLANS, Changes, Search
from .compat.stack import Stack, active_workloads, known_key, title
from .facts import Facts
from .findings import PROBLEMS, Finding
from .judgement import judge
from .options import Options
from .text import listing


class Plan(NamedTuple):
    changes: Changes  # "" removes the component
    to_install: Changes  # the same, with `>=` where any later release serves too
    commands: tuple[str, ...]
    warnings: tuple[Finding, ...]  # those that remain


class Planning(NamedTuple):
    stack: Stack
    plans: tuple[Plan, ...]
    reason: str = ""  # why there is no plan
    needed: bool = True


def plan(facts: Facts, matrix: Matrix, options: Options, keep: Sequence[str] = ()) -> Planning:
    kept = frozenset(known_key(matrix, key) for keys in keep for key in keys.split(","))
    planner = _Planner(facts, matrix, options)
    failures = [finding for finding in planner.findings({}) if finding.status == "fail"]
    wanted = [component for component in planner.missing(bool(failures)) if component not in kept]
    if not (failures or wanted):
        return Planning(facts.stack, (), "Nothing fails, so nothing needs to change.", needed=False)
    beyond_commands = [
        finding
        for finding in failures
        if not compatibility.decides(finding.id)
        and (finding.scope == "node" or finding.components[:1] in (("device",), ("model",)))
    ]
    if beyond_commands:
        first = beyond_commands[0]
        return Planning(
            facts.stack,
            (),
            f"No change of versions mends this: {first.message}. Mend it as `npucheck check` says, or plan "
            f"without it by --ignore {first.id}.",
        )
    search = Search(planner.candidates, facts.stack, planner.version_findings, kept)
    solutions = search.repairs(wanted)
    if wanted:
        solutions = [filled for repair in solutions for filled in search.completions(repair, wanted)][:MAX_PLANS]
        solutions = [planner.with_extras(solution, kept) for solution in solutions]
    if not solutions:
        return Planning(facts.stack, (), planner.why_not(search.outcome({}).failures, kept))
    return Planning(facts.stack, tuple(map(planner.describe, solutions)))


class _Planner:
    def __init__(self, facts: Facts, matrix: Matrix, options: Options) -> None:
        self.facts, self.matrix, self.options = facts, matrix, options
        self.candidates = Candidates(matrix)

    def findings(self, changes: Changes) -> tuple[Finding, ...]:
        """What `check` says with the changes given as --with."""
        facts = self.facts
        stack = facts.stack.changed(changes)._replace(from_prose=facts.stack.from_prose and "torch_npu" not in changes)
        report = judge(facts._replace(stack=stack, replaced=facts.replaced.union(changes)), self.matrix, self.options)
        if not self.options.strict:
            return report.findings
        return tuple(
            finding._replace(status="fail") if finding.status == "warn" else finding for finding in report.findings
        )

    def version_findings(self, changes: Changes) -> list[Finding]:
        return [finding for finding in self.findings(changes) if compatibility.decides(finding.id)]

    def missing(self, failing: bool) -> list[str]:
        """What must be added: what is known to be absent, or for typed facts, what was left open."""
        stack, matrix = self.facts.stack, self.matrix
        from_scratch = self.facts.origin == "typed" and (bool(stack.workloads) or not failing)
        workloads = (
            matrix.with_foundations(stack.workloads) or active_workloads(matrix, stack) or ["pytorch"] * from_scratch
        )
        core = [*(package for name in workloads for package in matrix.workloads[name].get("packages", ())), "cann"]
        absent = [name for name in core if stack.lacks(name) or (from_scratch and name not in stack.versions)]
        if not absent:
            return []
        needs_nnal = bool(matrix.nnal_user(workloads))
        rest = [*["kernels"] * ("cann" in absent), *["nnal"] * (needs_nnal and not stack.get("nnal"))]
        if from_scratch:
            rest += ["driver", *["python"] * (len(core) > 1)]
        return absent + [name for name in rest if not stack.versions.get(name)]

    def with_extras(self, changes: Changes, kept: frozenset[str]) -> Changes:
        """Add the packages that pip, left alone, would choose wrongly."""

        def problems(trial: Changes) -> int:
            return sum(finding.status in PROBLEMS for finding in self.version_findings(trial))

        stack = self.facts.stack.changed(changes)
        for name in self.matrix.packages:
            pins = self.candidates.pins(name, stack) if not stack.get(name) and name not in kept else []
            if pins and problems({**changes, name: pins[0]}) <= problems(changes):
                changes = {**changes, name: pins[0]}
        has_python = any(stack.get(name) for name in self.matrix.packages)
        if (
            has_python
            and not stack.get("numpy")
            and "numpy" not in kept
            and problems({**changes, "numpy": "2.2.0"}) > problems(changes)
        ):
            changes = {**changes, "numpy": self.candidates.all("numpy", stack)[0]}
        return changes

    def describe(self, changes: Changes) -> Plan:
        order = self.matrix.components
        changes = dict(sorted(changes.items(), key=lambda change: order.index(change[0])))
        to_install = {name: f">={new}" if self.candidates.is_floor(name, new) else new for name, new in changes.items()}
        after = self.findings(changes)
        # What still fails lies in the environment, and has a fix of its own.
        by_hand = [line for finding in after if finding.status == "fail" for line in finding.fix.splitlines()]
        steps = (*commands(self.matrix, self.facts.stack, to_install), *by_hand)
        return Plan(changes, to_install, steps, tuple(finding for finding in after if finding.status == "warn"))

    def why_not(self, failures: Sequence[Finding], kept: frozenset[str]) -> str:
        stack = self.facts.stack
        alone = [
            finding
            for finding in compatibility.judge(self.matrix, Stack({}, stack.chip, stack.workloads))
            if finding.status == "fail"
        ]
        if alone:
            return (
                f"No stack exists. {alone[0].message}. What does run on it: "
                f"{listing(self._runs_on(stack)) or 'nothing in the data'}."
            )
        keeping = f" while keeping {listing(map(title, sorted(kept)))}" if kept else ""
        return f"No stack in the data of {self.matrix.date} fits{keeping}" + (
            f": {failures[0].message}." if failures else "."
        )

    def _runs_on(self, stack: Stack) -> list[str]:
        """The workloads that a source confirms on this chip, and the frameworks that none rules out."""
        names = []
        for name, row in self.matrix.workloads.items():
            findings = [
                finding
                for finding in compatibility.judge(self.matrix, Stack({}, stack.chip, (name,)))
                if finding.owner == name
            ]
            if not any(finding.status in PROBLEMS for finding in findings) and (findings or "builds_on" not in row):
                names.append(name)
        return names

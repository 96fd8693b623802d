"""Search for changes that remove every failure. What fails is decided by the caller's `evaluate` alone."""

from __future__ import annotations

import heapq
from itertools import count
from typing import Callable, Dict, Iterator, NamedTuple, Sequence

from ..findings import Finding
from .candidates import Candidates
from .pytorch import release_of
from .stack import Stack
from .versions import matches

Changes = Dict[str, str]  # "" removes the component

MAX_PLANS = 3
_MAX_STEPS = 3
# How disruptive a change is; anything else is a package, at 0.
_TIERS = {"python": 1, "kernels": 2, "nnal": 2, "mindie": 2, "cann": 3, "driver": 4, "firmware": 4}
_FOLLOWS_TORCH = ("torchvision", "torchaudio")


class Outcome(NamedTuple):
    failures: tuple[Finding, ...]
    warnings: int


class Search:
    def __init__(
        self,
        candidates: Candidates,
        stack: Stack,
        evaluate: Callable[[Changes], Sequence[Finding]],
        keep: frozenset[str],
    ) -> None:
        self.candidates, self.stack, self.keep, self._evaluate = candidates, stack, keep, evaluate
        self._outcomes: dict[frozenset[tuple[str, str]], Outcome] = {}

    def outcome(self, changes: Changes) -> Outcome:
        key = frozenset(changes.items())
        if key not in self._outcomes:
            findings = self._evaluate(changes)
            failures = tuple(finding for finding in findings if finding.status == "fail")
            self._outcomes[key] = Outcome(failures, sum(finding.status in ("warn", "unknown") for finding in findings))
        return self._outcomes[key]

    def repairs(self, to_be_filled: Sequence[str]) -> list[Changes]:
        """The least disruptive first, and no two that change the same components."""
        tickets = count()
        queue: list[tuple[tuple[int, int], int, int, Changes]] = [((0, 0), next(tickets), 0, {})]
        found: dict[frozenset[str], tuple[tuple[int, ...], Changes]] = {}
        while queue:
            cost, ticket, steps, changes = heapq.heappop(queue)
            if len(found) >= MAX_PLANS and cost > max(rank[:2] for rank, _ in found.values()):
                break
            outcome = self.outcome(changes)
            failures = [failure for failure in outcome.failures if not self._is_absence(failure, to_be_filled)]
            if not failures:
                rank = (
                    *cost,
                    outcome.warnings,
                    self.candidates.unpaired(self.stack.changed(changes)),
                    len(changes),
                    ticket,
                )
                components = self._leaders(changes)
                found[components] = min(found.get(components, (rank, changes)), (rank, changes))
            elif steps < _MAX_STEPS and not any(
                components <= self._leaders(changes) and steps > 1 for components in found
            ):
                for move in self._moves(failures[0], changes):
                    after = {**changes, **move}
                    if all(failure.id != failures[0].id for failure in self.outcome(after).failures):
                        heapq.heappush(queue, (self._cost(after), next(tickets), steps + 1, after))
        ranked = sorted(found.items(), key=lambda item: item[1][0])
        # A plan that only adds changes to a better one is worth showing only if it leaves fewer warnings.
        return [
            changes
            for position, (components, (rank, changes)) in enumerate(ranked)
            if not any(other < components and better[2] <= rank[2] for other, (better, _) in ranked[:position])
        ][:MAX_PLANS]

    def completions(self, changes: Changes, wanted: Sequence[str]) -> list[Changes]:
        """Fill in the wanted components: the newest stacks that leave the fewest warnings."""
        ideal = self.outcome(changes).warnings - self._explained(changes)
        stacks: list[Changes] = []
        for version in self._choices(wanted[0], self.stack.changed(changes)):
            filled = {**changes, wanted[0]: version}
            for component in wanted[1:]:
                filled = self._best(filled, component)
            if not self.outcome(filled).failures:
                stacks.append(filled)
            if sum(self.outcome(stack).warnings <= ideal for stack in stacks) == MAX_PLANS:
                break
        return sorted(stacks, key=lambda stack: self.outcome(stack).warnings)[:MAX_PLANS]

    def _explained(self, changes: Changes) -> int:
        """Warnings that say only that a component is not chosen yet."""
        return sum(
            finding.status == "warn" and finding.id.startswith(("workload.", "pairing."))
            for finding in self._evaluate(changes)
        )

    def _choices(self, component: str, stack: Stack) -> list[str]:
        listed = self.candidates.cann_for_torch_npu(stack) if component == "cann" else []
        return list(
            filter(None, self.candidates.pins(component, stack) or listed or self.candidates.all(component, stack))
        )

    def _best(self, changes: Changes, component: str) -> Changes:
        def badness(trial: Changes) -> tuple[int, int]:
            outcome = self.outcome(trial)
            return len(outcome.failures), outcome.warnings

        best = None
        for version in self._choices(component, self.stack.changed(changes)):
            trial = {**changes, component: version}
            best = min(best or trial, trial, key=badness)
            if badness(trial) <= badness(changes) and not any(
                component in failure.components for failure in self.outcome(trial).failures
            ):
                return trial
        return best or changes

    def _is_absence(self, failure: Finding, to_be_filled: Sequence[str]) -> bool:
        return failure.id.endswith(".installed") and any(component in to_be_filled for component in failure.components)

    def _leaders(self, changes: Changes) -> frozenset[str]:
        """The changes that were chosen, without those that only follow from them."""
        followers = {
            *(_FOLLOWS_TORCH if "torch" in changes else ()),
            *(("kernels", "nnal") if "cann" in changes else ()),
        }
        return frozenset(changes.keys() - followers)

    def _cost(self, changes: Changes) -> tuple[int, int]:
        return max(_TIERS.get(component, 0) for component in changes), len(self._leaders(changes))

    def _moves(self, failure: Finding, changes: Changes) -> Iterator[Changes]:
        stack = self.stack.changed(changes)
        for component in failure.components:
            if component in stack.versions and component not in changes and component not in self.keep:
                for version in dict.fromkeys(
                    self.candidates.pins(component, stack) + self.candidates.all(component, stack)
                ):
                    move = self._with_what_it_needs(stack, component, version)
                    if move and not self.keep.intersection(move) and version != stack.versions[component]:
                        yield move

    def _with_what_it_needs(self, stack: Stack, component: str, version: str) -> Changes:
        move = {component: version}
        row = release_of(self.candidates.matrix, version) if component == "torch_npu" else None
        if row and stack.get("torch") and matches("torch", stack.get("torch"), row["torch"]) is False:
            move["torch"] = row["torch"]
        if row and stack.get("python") and not matches("python", stack.get("python"), row.get("python", ["*"])):
            move["python"] = next(
                (name for name in self.candidates.all("python", stack) if name in row["python"]), row["python"][-1]
            )
        if "torch" in move:
            for library in _FOLLOWS_TORCH:
                fitting = (
                    self.candidates.for_torch(library, move["torch"])
                    if stack.get(library) and library not in self.keep
                    else ""
                )
                if fitting and not matches(library, stack.get(library), fitting):
                    move[library] = fitting
        if component == "cann":
            for follower in ("kernels", "nnal"):
                if stack.versions.get(follower):
                    move.update(zip([follower], self.candidates.all(follower, stack.changed(move))))
        return move

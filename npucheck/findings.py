"""What a check says, and how findings add up to a verdict."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from .text import one_line

# Worst first. Unknown outranks a warning: missing evidence must never vanish in a sum.
STATUSES = ("fail", "unknown", "warn", "info", "pass", "skip")
PROBLEMS = STATUSES[:3]
ANY_PYTHON_JOB = "python"


class Finding(NamedTuple):
    id: str
    status: str
    scope: str
    components: tuple[str, ...]
    message: str
    fix: str = ""  # shell text: advice as a `#` comment, then commands
    sources: tuple[str, ...] = ()
    owner: str = ""  # the workload that it would stop, ANY_PYTHON_JOB, or "" for every job
    ignored: str = ""  # why a problem was waived; its status is then `info`


class Check(NamedTuple):
    """One question with a public id. Calling it gives an answer."""

    id: str
    about: str
    components: tuple[str, ...]
    scope: str = "workload"
    owner: str = ""

    def __call__(
        self,
        status: str,
        message: str,
        fix: str = "",
        sources: Iterable[str] = (),
        *,
        also: Iterable[str] = (),
        scope: str = "",
        owner: str = "",
    ) -> Finding:
        components = tuple(dict.fromkeys((*self.components, *also)))
        return Finding(
            self.id,
            status,
            scope or self.scope,
            components,
            one_line(message),
            fix,
            tuple(dict.fromkeys(sources)),
            owner or self.owner,
        )


def fix(advice: str, *commands: str) -> str:
    """A fix that can be pasted whole into a shell. Quote outside text in a command with shlex.quote."""
    return "\n".join(one_line(line) for line in (f"# {advice}", *commands) if line)


def verdict(findings: Iterable[Finding]) -> str:
    statuses = {finding.status for finding in findings}
    return next((status for status in PROBLEMS if status in statuses), "pass")


def exit_code(overall: str, strict: bool = False) -> int:
    if overall == "fail" or (strict and overall != "pass"):
        return 1
    return 3 if overall == "unknown" else 0

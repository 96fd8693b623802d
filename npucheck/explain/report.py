"""An explanation as a table, as Markdown or as JSON. npucheck/schemas/explain.json describes the last."""

from __future__ import annotations

from typing import Any, Iterator

from ..report import Style
from ..text import counted, listing, one_line
from .codes import Code
from .diagnosis import Cause, Explanation
from .observations import Sighting

_LABELS = {"likely": "CAUSE", "possible": "MAYBE", "consequence": "THEN"}
_COLOURS = {"likely": "fail", "possible": "warn", "consequence": "skip"}
_MACHINE = {
    "confirmed": "confirms it",
    "supported": "points the same way",
    "ruled-out": "rules it out",
    "not-reproduced": "does not show it now, so the job ran elsewhere, or in another environment",
    "undecided": "can neither confirm it nor rule it out",
}


def table(explanation: Explanation, style: Style) -> str:
    from ..report.table import INDENT, fix_lines, paint, wrap

    def paragraph(label: str, text: str) -> list[str]:
        return wrap(one_line(text).split(), label.ljust(len(INDENT) - 1) + " ", style.width)

    def quoted(sighting: Sighting) -> list[str]:
        words = sighting.text.split()
        return [INDENT + _place(sighting), *wrap(words, f"{INDENT}| ", style.width, indent=f"{INDENT}| ")]

    blocks = []
    for cause in explanation.causes:
        lines = [paint(_label(cause).ljust(len(INDENT)), _COLOURS[cause.confidence], style) + cause.id]
        lines += paragraph("", cause.title)
        lines += [line for sighting in _new_evidence(explanation, cause) for line in quoted(sighting)]
        lines += [line for label, text in _notes(cause) for line in paragraph("", f"{label}: {text}")]
        lines += [line for fix in _fixes(cause) for line in fix_lines(fix, style)]
        lines += [f"{INDENT}source: {source}" for source in cause.sources[: None if style.verbose else 1]]
        blocks.append(lines)
    blocks.append([line for label, text in _overview(explanation) for line in paragraph(label, text)])
    blocks += [[label, *quoted(sighting)] for label, sighting in _other_errors(explanation)]
    blocks.append([line for code in explanation.codes for line in paragraph(code.code, _meaning(explanation, code))])
    blocks.append(wrap(_conclusion(explanation).split(), "", style.width, indent="") if explanation.files else [])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def markdown(explanation: Explanation, style: Style) -> str:
    from ..report import markdown

    def quoted(sighting: Sighting) -> list[str]:
        return [markdown.escape(_place(sighting)), markdown.code_block(sighting.text, "text")]

    def bullets(items: Iterator[tuple[str, str]]) -> str:
        return "\n".join(f"- **{label}:** {markdown.escape(text)}" for label, text in items)

    blocks = ["### npucheck explain", markdown.escape(_conclusion(explanation)) if explanation.files else ""]
    for cause in explanation.causes:
        blocks.append(f"**{_label(cause)}** {cause.id}: {markdown.escape(cause.title)}")
        blocks += [block for sighting in _new_evidence(explanation, cause) for block in quoted(sighting)]
        blocks += [bullets(_notes(cause)), *map(markdown.code_block, _fixes(cause))]
        blocks.append("Source: " + ", ".join(map(markdown.source_link, cause.sources)))
    blocks.append(bullets(_overview(explanation)))
    blocks += [block for label, sighting in _other_errors(explanation) for block in (f"**{label}**", *quoted(sighting))]
    if explanation.codes:
        rows = [(code.code, _meaning(explanation, code)) for code in explanation.codes]
        blocks.append(markdown.table(("Code", "Meaning"), rows))
    return "\n\n".join(filter(None, blocks)) + "\n"


def json(explanation: Explanation, style: Style) -> str:
    from ..report.document import dumps, finding_json

    def cause_json(cause: Cause) -> dict[str, Any]:
        return {
            **cause._asdict(),
            "evidence": [_sighting_json(sighting) for sighting in cause.evidence],
            "machine": cause.machine or None,
            "findings": [finding_json(finding) for finding in cause.findings],
        }

    return dumps(
        {
            "causes": [cause_json(cause) for cause in explanation.causes],
            "codes": [{**code._asdict(), "causes": explanation.related[code.code]} for code in explanation.codes],
            "first_error": _sighting_json(explanation.first_error),
            "failed_first": _sighting_json(explanation.ranks.failed_first),
            "waited": explanation.ranks.waited,
            "files": explanation.files,
            "unread": [file._asdict() for file in explanation.unread],
        }
    )


FORMATS = {"table": table, "json": json, "markdown": markdown}


def _sighting_json(sighting: Sighting | None) -> dict[str, Any] | None:
    if sighting is None:
        return None
    return {"file": sighting.file, "line": sighting.line, "text": sighting.text, "process": sighting.process or None}


def _label(cause: Cause) -> str:
    return {"ruled-out": "NOT", "confirmed": "CAUSE"}.get(cause.machine, _LABELS[cause.confidence])


def _place(sighting: Sighting) -> str:
    return one_line(f"{sighting.file}:{sighting.line}") + (f" ({sighting.process})" if sighting.process else "")


def _new_evidence(explanation: Explanation, cause: Cause) -> list[Sighting]:
    """Candidates that share a symptom do not each repeat its lines."""
    earlier = explanation.causes[: explanation.causes.index(cause)]
    return [sighting for sighting in cause.evidence if not any(sighting in other.evidence for other in earlier)]


def _notes(cause: Cause) -> Iterator[tuple[str, str]]:
    if cause.lines > 1:
        yield "seen", f"on {cause.lines} lines" + (f", from {listing(cause.processes)}" if cause.processes else "")
    shown = {name: value for name, value in cause.details.items() if name not in ("family", "kernels_package")}
    if shown:
        pairs = (name if name == value else f"{name.replace('_', ' ')} {value}" for name, value in shown.items())
        yield "details", "; ".join(pairs)
    yield "preflight", ", ".join(cause.preflight) or "no check can foresee this"
    if cause.machine:
        yield "machine", "; ".join([_MACHINE[cause.machine], *(f"{one.id}: {one.message}" for one in cause.findings)])


def _fixes(cause: Cause) -> list[str]:
    """A check that failed knows the machine's own paths and versions, so its fix is the better one."""
    if cause.machine == "ruled-out" or cause.confidence == "consequence":
        return []
    exact = [finding.fix for finding in cause.findings if finding.status == "fail" and finding.fix]
    return exact or [cause.fix]


def _overview(explanation: Explanation) -> Iterator[tuple[str, str]]:
    first, waited = explanation.ranks
    parts = [f"{first.process} failed first"] if first else []
    parts += [f"{listing(waited)} only timed out waiting"] if waited else []
    if parts:
        yield "Ranks", "; ".join(parts)
    if explanation.unread:
        yield "Unread", listing(f"{file.file} ({file.reason})" for file in explanation.unread)


def _other_errors(explanation: Explanation) -> Iterator[tuple[str, Sighting]]:
    first = explanation.ranks.failed_first
    if first and not any(first in cause.evidence for cause in explanation.causes):
        yield f"The error of {first.process}", first
    if explanation.first_error and not explanation.causes:
        yield "First error", explanation.first_error


def _meaning(explanation: Explanation, code: Code) -> str:
    text = code.meaning + (" (a wrapper)" if code.wrapper else "")
    if explanation.files:
        return text
    related = explanation.related[code.code]
    sentences = [f"{code.name or code.family}: {text}."]
    sentences += [f"A sign of: {', '.join(related)}."] if related else []
    sentences += ["The cause is in the lines around it: run `npucheck explain LOG`."] if code.wrapper or related else []
    return " ".join([*sentences, f"Source: {code.sources[0]}"])


def _conclusion(explanation: Explanation) -> str:
    read = counted(len(explanation.files), "log")
    standing = [cause for cause in explanation.causes if cause.machine != "ruled-out"]
    if not standing:
        return f"No known cause was found in {read}."
    first = standing[0]
    if first.confidence == "possible" and first.machine != "confirmed":
        hint = "" if first.machine else " Add --here or --from SNAPSHOT to test against the machine."
        return f"Not settled by {read}; it may be {listing(cause.id for cause in standing)}.{hint}"
    return f"Most likely cause in {read}: {first.id}"

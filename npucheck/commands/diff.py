"""`npucheck diff`."""

from __future__ import annotations

from .. import pipeline
from ..differences import Difference, between
from ..options import Options
from ..report import Style, markdown
from ..report.document import dumps
from ..report.grid import grid
from ..report.output import Output
from ..text import counted, one_line

_PACKAGES_SHOWN = 20


def run(paths: tuple[str, str], options: Options, output: Output) -> int:
    """1 if they differ."""
    output.require_format(("table", "json", "markdown"))
    differences = between(*(pipeline.check(options._replace(source=path)) for path in paths))
    if output.format == "json":
        output.write(dumps({"a": paths[0], "b": paths[1], "differences": [item._asdict() for item in differences]}))
    else:
        output.write(_for_people(paths, differences, output.format, output.style()))
    return int(bool(differences))


def _for_people(paths: tuple[str, str], differences: list[Difference], format: str, style: Style) -> str:
    if not differences:
        return "No differences.\n"
    hidden = 0 if style.verbose else max(sum(item.kind == "package" for item in differences) - _PACKAGES_SHOWN, 0)
    headings = ["", "", *(one_line(path)[-20:] for path in paths)]
    rows = [
        [one_line("-" if cell is None else cell) for cell in item] for item in differences[: len(differences) - hidden]
    ]
    if format == "markdown":
        body = markdown.table([markdown.escape(heading) for heading in headings], rows)
    else:
        body = grid(headings, rows, style.width)
    more = f"; -v shows {counted(hidden, 'more package')}" if hidden else ""
    return f"{body}\n\n{counted(len(differences), 'difference')}{more}.\n"

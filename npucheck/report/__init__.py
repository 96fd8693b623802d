"""One pure function a format."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ..judgement import Report

# Each format's module is imported only when it is asked for.
FORMATS = {
    "table": "table",
    "json": "document",
    "markdown": "markdown",
    "line": "line",
    "junit": "junit",
    "prometheus": "prometheus",
}


class Style(NamedTuple):
    verbose: bool = False
    colour: bool = False
    width: int = 80


def render(report: Report, format: str, style: Style) -> str:
    text: str = importlib.import_module(f".{FORMATS[format]}", __name__).render(report, style)
    return text

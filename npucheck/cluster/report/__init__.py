"""The cluster's report: one pure function a format."""

from __future__ import annotations

from typing import Callable

from ...report import Style
from ..judgement import ClusterReport
from . import document, junit, line, markdown, page, prometheus, table

FORMATS: dict[str, Callable[[ClusterReport, Style], str]] = {
    "table": table.render,
    "json": document.render,
    "markdown": markdown.render,
    "line": line.render,
    "junit": junit.render,
    "prometheus": prometheus.render,
    "html": page.render,
}

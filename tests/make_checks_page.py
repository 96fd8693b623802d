"""Write docs/checks.md from the code and the matrices: python tests/make_checks_page.py"""

from pathlib import Path

from npucheck import checks
from npucheck.compat.matrix import builtin

PAGE = Path(__file__).parents[1] / "docs" / "checks.md"
OPENING = """# Checks

<!-- Written by tests/make_checks_page.py. -->

`--ignore` and waivers take these ids. A fault of `node` scope that only a container has, such as a device that it was
not given, is reported with `workload` scope. [Commands](commands.md#statuses) says what each status means.
"""


def page():
    lines, topic = [OPENING.rstrip()], ""
    for check in checks.catalogue(builtin()).values():
        if check.id.partition(".")[0] != topic:
            topic = check.id.partition(".")[0]
            lines += [f"\n## {topic}\n", "| Id | Scope | What it asks |", "|---|---|---|"]
        lines.append(f"| `{check.id}` | {check.scope} | {check.about} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())

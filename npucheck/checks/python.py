"""The job's interpreter: what CANN needs in it, and packages that hide one another."""

from __future__ import annotations

import os
import shlex
from typing import Iterator

from ..compat.commands import pip
from ..compat.matrix import Matrix
from ..facts import Facts, Install, Python
from ..findings import ANY_PYTHON_JOB, Check, Finding, fix
from ..text import listing
from .environment import source_line

CANN_PACKAGES = Check(
    "python.cann-packages",
    "The packages that CANN's operator compiler imports are installed.",
    ("python", "cann"),
    owner=ANY_PYTHON_JOB,
)
TBE = Check("python.tbe", "CANN's own tbe module is the one on the path.", ("env", "python"), owner=ANY_PYTHON_JOB)
SHADOWED = Check(
    "python.shadowed",
    "No package is hidden by another copy or by the working directory.",
    ("python",),
    owner=ANY_PYTHON_JOB,
)

# CANN documents more, but the vendor's own image does without the rest.
_CANN_NEEDS = ("numpy", "decorator", "sympy", "attrs", "pyyaml", "scipy", "psutil", "protobuf")
_SOURCES = ("https://github.com/Ascend/pytorch/issues/7",)


def run(facts: Facts, matrix: Matrix) -> Iterator[Finding]:
    python = facts.python
    if not (python and (facts.stack.versions.get("torch_npu") or facts.stack.versions.get("mindspore"))):
        return
    if facts.install and "python" not in facts.gaps:
        yield _cann_packages(facts, python)
        yield from _tbe(facts, python, facts.install)
    yield _shadowed(facts, matrix, python)


def _cann_packages(facts: Facts, python: Python) -> Finding:
    absent = [
        name
        for name in _CANN_NEEDS
        if not (
            facts.stack.versions.get(name)
            if name in facts.replaced
            else name in python.packages or python.modules.get(name)
        )
    ]
    if not absent:
        return CANN_PACKAGES("pass", "the Python packages that CANN needs are installed")
    message = f"{python.executable} lacks {listing(absent)}; CANN's operator compiler then fails with error 500001"
    install = pip(facts.stack, "install", *("numpy<2" if name == "numpy" else name for name in absent))
    return CANN_PACKAGES("warn", message, fix("Install them:", install), _SOURCES, also=absent)


def _tbe(facts: Facts, python: Python, install: Install) -> Iterator[Finding]:
    if "python/site-packages/tbe" not in install.folders or not facts.cann:
        return
    place = next(iter(python.modules.get("tbe", ())), "")
    folder = shlex.quote(f"{install.home}/python/site-packages")
    remedy = fix(
        "Put CANN's modules first, and add to PYTHONPATH instead of replacing it:",
        f"export PYTHONPATH={folder}:$PYTHONPATH",
    )
    if not place:
        yield TBE(
            "fail", "CANN's tbe module is not on the Python path, so operators cannot be compiled (EC0010)", remedy
        )
    elif place.startswith((f"{install.home}/", f"{install.real}/")):
        yield TBE("pass", "tbe is CANN's own")
    elif place.endswith("/python/site-packages/tbe") or "te" in python.packages:
        yield TBE(
            "warn",
            f"tbe comes from {place}, not from the CANN in {install.home}",
            fix("Source the one CANN last:", source_line(install)),
        )
    else:
        yield TBE("fail", f"{place} hides CANN's own tbe module, so operators cannot be compiled", remedy)


def _shadowed(facts: Facts, matrix: Matrix, python: Python) -> Finding:
    for place in python.in_working_directory:
        name = os.path.basename(place).partition(".")[0]
        message = f"{place} in the working directory would be imported instead of the installed {name}"
        return SHADOWED("warn", message, fix("Start the job from another directory, or rename it."), also=[name])
    for name in matrix.packages:
        copies, places = python.packages.get(name, ()), python.modules.get(name, ())
        if len({copy.version for copy in copies}) > 1:
            message = (
                f"{name} is installed more than once, and the first hides the rest: "
                f"{listing(f'{copy.version} in {copy.folder}' for copy in copies)}"
            )
            remedy = fix(
                "Remove copies until only the wanted one is left:",
                pip(facts.stack, "uninstall", name),
            )
            return SHADOWED("warn", message, remedy, also=[name])
        if copies and len(places) > 1 and os.path.dirname(places[0]) not in (copy.folder for copy in copies):
            message = f"{places[0]} hides the installed {name} {copies[0].version} in {copies[0].folder}"
            return SHADOWED(
                "warn",
                message,
                fix(f"Take {os.path.dirname(places[0])} off PYTHONPATH, or remove that copy."),
                also=[name, "env"],
            )
    return SHADOWED("pass", "no package is hidden by another copy")

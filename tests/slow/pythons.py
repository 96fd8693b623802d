"""The interpreters of this machine."""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@functools.lru_cache(maxsize=None)
def _by_minor():
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [*map(Path, os.get_exec_path()), *pyenv.glob("versions/*/bin")]
    found = {}
    for path in (path for folder in folders for path in folder.glob("python3.*")):
        name = re.fullmatch(r"python3\.(\d+)", path.name)
        if name and int(name[1]) not in found:
            # pyenv has a shim for every version, but runs only the selected ones, and changes PATH for them.
            done = subprocess.run([path, "-c", "import ensurepip, sys; print(sys.executable)"], capture_output=True)
            if not done.returncode:
                found[int(name[1])] = os.fsdecode(done.stdout.strip())
    return found


def python(minor):
    """`minor` is a number, or "newest"."""
    found = _by_minor()
    minor = max(found, default=0) if minor == "newest" else minor
    return found.get(minor) or pytest.skip(f"no Python 3.{minor} is on PATH or under pyenv")

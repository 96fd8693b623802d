"""One piece of evidence: a value, or the reason why there is none."""

from __future__ import annotations

from typing import Any, Dict

Evidence = Dict[str, Any]


def present(value: Any) -> Evidence:
    return {"state": "present", "value": value}


def missing(state: str, detail: str = "") -> Evidence:
    """`state` is absent, denied, timeout or error."""
    return {"state": state, "detail": detail}


def from_error(error: OSError, path: str) -> Evidence:
    if isinstance(error, (FileNotFoundError, NotADirectoryError)):
        state = "absent"
    else:
        state = "denied" if isinstance(error, PermissionError) else "error"
    return missing(state, f"{path}: {error.strerror}")


def setting(file: Evidence, key: str) -> str:
    """The one value of a `key=value` file that the collector needs in order to find the next file."""
    for line in file.get("value", "").splitlines():
        name, _, value = line.partition("=")
        if name.strip().lower() == key.lower():
            return str(value.strip())
    return ""

"""Options without flags: a policy file and NPUCHECK_* variables. docs/policy.md describes them."""

from __future__ import annotations

import os
import re
from typing import Any, Iterator, Mapping, NamedTuple

from .errors import InputError, unknown_name
from .files import read_text
from .options import MAX_TIMEOUT, SCOPES, Options, Requirement
from .report import FORMATS

_PREFIX = "NPUCHECK_"
_CONFIG, _REQUIRE = "NPUCHECK_CONFIG", "NPUCHECK_REQUIRE_"
# Kubernetes gives every pod such variables for a Service whose name starts with npucheck.
_NOT_SETTINGS = r"NPUCHECK_(CONFIG|TRACEBACK|(\w+_)?(SERVICE_HOST|(SERVICE_)?PORT(_\w+)?))"
_TABLE_START = r"""(?m)^[ \t]*\[*[ \t]*(["']?tool["']?[ \t]*\.[ \t]*)?["']?npucheck["']?[ \t]*([.\]]|=[ \t]*\{)"""

_KINDS = {
    "for": "names",
    "python": "program",
    "scope": "choice",
    "npus": "count",
    "nodes": "count",
    "model": "path",
    "binary": "program",
    "rank-table": "path",
    "strict": "flag",
    "timeout": "seconds",
    "matrix-dir": "path",
    "deep": "flag",
    "format": "choice",
    "verbose": "flag",
    "warn-only": "flag",
    "termination-log": "path",
    "ignore": "waivers",
    "require": "requirements",
}
_EXPECTED = {
    "names": 'a workload or a list of them, such as ["pytorch"]',
    "program": "the name or path of a program",
    "path": "a path",
    "choice": "a word in quotes",
    "count": "a whole number from 1",
    "seconds": f"a number of seconds, above 0 and up to {MAX_TIMEOUT}",
    "flag": "true or false",
    "waivers": 'a table that gives each check id a reason, such as "host.shm" = "no data loader"',
    "requirements": 'a table with versions in quotes, such as driver = ">=25.2" and chips = 8',
}
_CHOICES = {"scope": SCOPES, "format": tuple(FORMATS)}
_FLAGS = {**dict.fromkeys(("1", "true", "yes", "on"), True), **dict.fromkeys(("0", "false", "no", "off"), False)}
# Whoever can put a file in a folder must not thereby make npucheck run or overwrite anything.
_ONLY_IF_NAMED = ("python", "deep", "termination-log")


class Policy(NamedTuple):
    options: Options = Options()
    format: str = "table"
    verbose: bool = False
    warn_only: bool = False
    termination_log: str = "/dev/termination-log"

    def behind(self, given: Options) -> Options:
        """The options that were given, with the policy's in place of those that were not."""
        own = self.options
        if given.facts or given.source or given.root:  # these settings describe this machine, which is not probed
            own = own._replace(python="", binary="", deep=False, scope="" if given.root else own.scope)
        merged = Options._make(value or default for value, default in zip(given, own))
        return merged._replace(ignore={**own.ignore, **given.ignore})


def apply(given: Options) -> Options:
    """What every way in calls on its options, before it uses them."""
    return load().behind(given)


def load() -> Policy:
    settings = _from_file()
    for field, value in _from_variables():
        if field == "ignore":
            value = {**value, **settings.get(field, {})}  # the file's reason says more
        elif field == "require":
            value = settings.get(field, ()) + value
        settings[field] = value
    options = Options(**{field: settings.pop(field) for field in Options._fields if field in settings})
    return Policy(options, **settings)


def variable_is_on(key: str) -> bool:
    """For deciding what to do when the policy as a whole cannot be read."""
    return _FLAGS.get(os.environ.get(_variable(key), "").strip().lower(), False)


def _variable(key: str) -> str:
    return _PREFIX + key.upper().replace("-", "_")


def _field(key: str) -> str:
    return "workloads" if key == "for" else key.replace("-", "_")


def _from_file() -> dict[str, Any]:
    named = os.environ.get(_CONFIG, "")
    path = "./-" if named == "-" else named or _find()  # standard input belongs to the job
    if not path:
        return {}
    settings = {}
    for written, value in _table(path, bool(named)).items():
        key = written.replace("_", "-")
        if key not in _KINDS:
            raise InputError(f"{path}: {unknown_name('key', written, _KINDS)}")
        if key in _ONLY_IF_NAMED and value and not named:
            raise InputError(
                f"{path} was only found in the working directory, so it may not set `{key}`. "
                f"If you trust it, name it: {_CONFIG}={path}"
            )
        settings[_field(key)] = _checked(key, value, path, os.path.dirname(path))
    return settings


def _table(path: str, named: bool) -> Mapping[str, Any]:
    from .data import read_toml

    document = read_toml(path)
    # A table that was moved here from pyproject.toml may have kept its heading.
    if os.path.basename(path) != "pyproject.toml" and list(document) != ["tool"]:
        return document
    tools = document.get("tool")
    table = tools.get("npucheck") if isinstance(tools, dict) else None
    if table is None and path == "pyproject.toml" and not named:
        return {}  # it only mentions npucheck, as a dependency for example
    if not isinstance(table, dict):
        raise InputError(f"{path} has no [tool.npucheck] table")
    return table


def _find() -> str:
    if os.path.lexists("npucheck.toml"):
        return "npucheck.toml"
    if not (os.path.isfile("pyproject.toml") and os.access("pyproject.toml", os.R_OK)):
        return ""
    text = read_text("pyproject.toml")
    return "pyproject.toml" if "npucheck" in text and re.search(_TABLE_START, text) else ""


def _from_variables() -> Iterator[tuple[str, Any]]:
    keys = {_variable(key): key for key in _KINDS if key != "require"}
    for name in sorted(name for name in os.environ if name.startswith(_PREFIX)):
        text = os.environ[name].strip()
        if not text:
            continue
        if name in keys:
            yield _field(keys[name]), _checked(keys[name], _typed(_KINDS[keys[name]], text), name)
        elif name.startswith(_REQUIRE):
            yield "require", _checked("require", {name[len(_REQUIRE) :].lower(): text.split("|")}, name)
        elif not re.fullmatch(_NOT_SETTINGS, name):
            raise unknown_name("variable", name, (*keys, _CONFIG, f"{_REQUIRE}DRIVER"), list_all=False)


def _typed(kind: str, text: str) -> Any:
    """A variable's text, as the value that a file would hold."""
    words = text.replace(",", " ").split()
    if kind == "flag":
        return _FLAGS.get(text.lower(), text)
    if kind in ("count", "seconds") and re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
        return float(text) if "." in text else int(text)
    return {"names": words, "waivers": dict.fromkeys(words, "a variable")}.get(kind, text)


def _checked(key: str, value: Any, origin: str, folder: str = "") -> Any:
    kind = _KINDS[key]
    if kind in ("path", "program") and _is_text(value):
        return os.path.join(folder, os.path.expanduser(value)) if kind == "path" or "/" in value else value
    if kind == "choice" and _is_text(value):
        if value.lower() not in _CHOICES[key]:
            raise InputError(f"{origin}: {unknown_name(key, value, _CHOICES[key])}")
        return value.lower()
    if kind == "names" and (_texts(value) or value == []):
        return _texts(value)
    if (
        (kind == "flag" and type(value) is bool)
        or (kind == "count" and type(value) is int and value > 0)
        or (kind == "seconds" and type(value) in (int, float) and 0 < value <= MAX_TIMEOUT)
    ):
        return value
    if kind == "waivers" and isinstance(value, dict):
        waivers = dict(_flattened(value))
        if all(map(_is_text, waivers.values())):
            return {check_id: f"{reason.strip()} ({origin})" for check_id, reason in waivers.items()}
        value = {check_id: reason for check_id, reason in waivers.items() if not _is_text(reason)}
    if kind == "requirements" and isinstance(value, dict):
        accepted = {name: _texts(str(spec) if type(spec) is int else spec) for name, spec in value.items()}
        if all(accepted.values()):
            return tuple(Requirement(name, specs, origin) for name, specs in accepted.items())
        value = {name: spec for name, spec in value.items() if not accepted[name]}
    raise InputError(f"{origin}: `{key}` must be {_EXPECTED[kind]}, not {value!r}")


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def _texts(value: Any) -> tuple[str, ...]:
    """One string or a list of them; empty for anything else."""
    items = value if isinstance(value, list) else [value]
    return tuple(item.strip() for item in items) if all(map(_is_text, items)) else ()


def _flattened(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Without quotes, TOML reads the id host.shm as a table within a table."""
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from ((f"{key}.{rest}", reason) for rest, reason in value.items())
        else:
            yield key, value

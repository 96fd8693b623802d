"""A chip and a set of versions: what the compatibility function judges."""

from __future__ import annotations

import re
from typing import Mapping, NamedTuple

from ..errors import InputError, unknown_name
from . import chips, versions
from .chips import Chip
from .matrix import Matrix

_ALIASES = {
    "pytorch": "torch",
    "hdk": "driver",
    "npu": "chip",
    "llama_factory": "llamafactory",
    "llmtuner": "llamafactory",
    "swift": "ms_swift",
    "ops": "kernels",
}
_TITLES = {"cann": "CANN", "nnal": "NNAL", "mindie": "MindIE", "python": "Python", "torch_npu": "torch_npu"}


class Stack(NamedTuple):
    versions: Mapping[str, str]  # "" is known to be absent; a component that is left out is not known
    chip: Chip | None = None
    workloads: tuple[str, ...] = ()  # those named with --for
    interpreter: str = "python3"
    architecture: str = ""
    as_root: bool = True
    from_prose: bool = False  # people leave out a torch_npu's post number
    doubtful: frozenset[str] = frozenset()  # the input allows another value, so these fail nothing

    @property
    def family(self) -> str:
        return self.chip.family if self.chip else ""

    def get(self, component: str) -> str:
        """The version, if there is one that can be compared."""
        version = self.versions.get(component, "")
        return version if version and versions.parse(component, version) else ""

    def lacks(self, component: str) -> bool:
        return self.versions.get(component) == ""

    def changed(self, changes: Mapping[str, str]) -> Stack:
        return self._replace(versions={**self.versions, **changes}, doubtful=self.doubtful.difference(changes))


def title(component: str) -> str:
    return _TITLES.get(component) or component.replace("_", "-")


def component_name(written: str) -> str:
    name = re.sub(r"[-_. ]+", "_", written.strip().lower())
    return _ALIASES.get(name, name)


def split_kernels(value: str) -> tuple[list[str], str]:
    """`910b,310p:8.1.RC1` gives the chips that kernels are installed for, and their release. Either may be left out."""
    parts = [part.strip() for part in re.split("[,:]", value) if part.strip()]
    return [part for part in parts if "." not in part], next((part for part in parts if "." in part), "")


def join_kernels(tags: list[str], release: str) -> str:
    return ":".join(filter(None, (",".join(tags), release)))


def release_name(matrix: Matrix, component: str, written: str) -> str:
    """Tidy a version, and turn one of CANN's internal build names into its release."""
    if component == "cann":
        for row in matrix.rows("cann_build"):
            if written.upper() in row["names"]:
                return str(row["cann"])
    return versions.tidy(component, written)


def is_product_label(matrix: Matrix, name: str) -> bool:
    """torch_npu has a second numbering, such as 7.1.0, which covers several packages and says nothing of torch."""
    label = versions.tidy("driver", name)
    return any(row.get("product") == label for row in matrix.rows("torch_npu")) and not matrix.release(
        "torch_npu", name
    )


def assign(matrix: Matrix, stack: Stack, assignments: Mapping[str, str]) -> Stack:
    """Apply facts typed as KEY=VALUE, whose keys `read_assignments` has checked."""
    changes = {}
    for key, value in assignments.items():
        if key == "chip":
            stack = stack._replace(
                chip=chips.typed(matrix, value) if value else None, doubtful=stack.doubtful - {"chip"}
            )
        elif key == "kernels":
            tags, release = split_kernels(value)
            for tag in tags:
                if not chips.kernels_family(matrix, tag):
                    raise unknown_name("kernels package", tag, [row["tag"] for row in matrix.families.values()])
            changes[key] = join_kernels(tags, _typed_version(matrix, "cann", release))
        else:
            changes[key] = _typed_version(matrix, key, value)
    return stack.changed(changes)


def _typed_version(matrix: Matrix, component: str, value: str) -> str:
    name = release_name(matrix, component, value)
    if value and not (versions.parse(component, name) and re.fullmatch(r"[\w.+-]+", name, re.ASCII)):
        example = {"cann": "8.1.RC1", "driver": "25.2.0", "python": "3.11"}.get(component, "2.5.1")
        raise InputError(f"{value!r} is not a version of {title(component)}. Accepted: a release such as {example}")
    if value and component == "torch_npu" and is_product_label(matrix, name):
        raise InputError(
            f"{name} is a product release of torch_npu; give the package's version, as `pip show torch-npu` does"
        )
    return name


def read_assignments(matrix: Matrix, words: tuple[str, ...]) -> dict[str, str]:
    assignments = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"{word!r} is not KEY=VALUE, such as cann=8.1.RC1. To judge a file, use --from FILE")
        assignments[known_key(matrix, key)] = value.lstrip("=").strip()
    return assignments


def known_key(matrix: Matrix, key: str) -> str:
    if component_name(key) not in ("chip", *matrix.components):
        raise unknown_name("key", key, ("chip", *matrix.components))
    return component_name(key)


def known_workload(matrix: Matrix, written: str) -> str:
    def squeezed(name: str) -> str:
        return re.sub("[-_.]", "", name.lower())

    for name, row in matrix.workloads.items():
        if squeezed(written) in map(squeezed, (name, *row.get("packages", ()))):
            return name
    raise unknown_name("workload", written, matrix.workloads)


def active_workloads(matrix: Matrix, stack: Stack) -> list[str]:
    """Those named, those installed, and what they are built on."""
    installed = [
        name for name, row in matrix.workloads.items() if any(map(stack.versions.get, row.get("packages", ())[:1]))
    ]
    return matrix.with_foundations([*stack.workloads, *installed])

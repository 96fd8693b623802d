"""CANN against the chip, the driver, its kernels and NNAL."""

from __future__ import annotations

from functools import lru_cache
from typing import Iterator

from ..findings import Check, Finding, fix
from ..text import listing
from .chips import kernels_family
from .commands import commands, kernels_package
from .matrix import WEAK_BASES, Matrix, Row
from .stack import Stack, active_workloads, split_kernels
from .versions import matches, span

CHIP = Check("chip.known", "The chip's name is known, and how an ambiguous one was read.", ("chip",))
CANN_RELEASE = Check("cann.release", "The CANN version is a known release.", ("cann",))
CANN_INSTALLED = Check("cann.installed", "CANN is installed.", ("cann",))
CANN_CHIP = Check("compat.cann-chip", "This CANN has packages for the chip family.", ("cann", "chip"))
CANN_DRIVER = Check("compat.cann-driver", "The vendor lists the driver for this CANN.", ("cann", "driver"))
KERNELS = Check(
    "cann.kernels", "The kernels (ops) package is installed for this chip, at CANN's version.", ("kernels",)
)
NNAL = Check("nnal.installed", "NNAL is installed where the workload needs ATB, at CANN's version.", ("nnal",))

_LAYOUT = (
    "https://github.com/hicann/opbase/blob/aa3cd74b7f6d772acd64ff48292a7e65a9bc8142/docs/en/install/quick_install.md"
)


def judge(matrix: Matrix, stack: Stack) -> Iterator[Finding]:
    cann, driver = stack.get("cann"), stack.get("driver")
    yield from _chip(matrix, stack)
    if stack.lacks("cann"):
        advice = "Install it. If jobs run in containers that bring their own, check the host with --scope node."
        yield CANN_INSTALLED(
            "fail", "CANN is not installed, and every NPU job needs it", _move_cann(matrix, stack, advice)
        )
        return
    if cann:
        yield _cann_release(matrix, cann)
    if cann and stack.family:
        yield _cann_chip(matrix, stack, cann)
    if cann and driver:
        yield _cann_driver(matrix, stack, cann, driver)
    if "kernels" in stack.versions:
        yield _kernels(matrix, stack, cann)
    yield from _nnal(matrix, stack, cann)


@lru_cache(maxsize=4)
def installable_cann(matrix: Matrix) -> list[str]:
    """Full releases that the vendor lists with a driver, newest first."""
    listed = {row["cann"] for row in matrix.rows("cann_driver")}
    series = {span("cann", name).series for name in listed}
    names = [
        row["version"] for row in matrix.rows("cann") if "alpha" not in row["version"] and "beta" not in row["version"]
    ]
    return sorted(
        (name for name in names if span("cann", name).series in series),
        key=lambda name: span("cann", name),
        reverse=True,
    )


@lru_cache(maxsize=256)
def driver_rows(matrix: Matrix, cann: str, family: str) -> list[Row]:
    major = cann.partition(".")[0]
    rows = [
        row
        for row in matrix.rows("cann_driver")
        if row["cann"].startswith(major) and matches("cann", cann, row["cann"])
    ]
    return [row for row in rows if not family or family in row.get("families", [family])]


def _move_cann(matrix: Matrix, stack: Stack, advice: str) -> str:
    """Suggest the CANN that the installed torch_npu, or else the driver, is paired with."""
    torch_npu, driver = stack.get("torch_npu"), stack.get("driver")
    release = matrix.release("torch_npu", torch_npu) if torch_npu else None
    choices = [*(release or {}).get("cann", ())]
    paired = [row for row in matrix.rows("cann_driver") if row["relation"] == "paired" and "families" not in row][::-1]
    choices += [row["cann"] for row in paired if driver and matches("driver", driver, row["drivers"])]
    choices += [name for row in reversed(matrix.rows("torch_npu")) for name in row.get("cann", ())]
    oldest = matrix.families[stack.family]["oldest_cann"] if stack.family else "0"
    releases = installable_cann(matrix)
    usable = [name for name in choices if name in releases and matches("cann", name, f">={oldest}")]
    return fix(advice, *commands(matrix, stack, {"cann": usable[0]} if usable else {}))


def _chip(matrix: Matrix, stack: Stack) -> Iterator[Finding]:
    chip = stack.chip
    if chip and not chip.family:
        advice = fix("Name its family, so that the chip's rules apply:", "npucheck check --with chip=A2")
        yield CHIP(
            "warn", f"the chip {chip.name!r} is none of the known families ({', '.join(matrix.families)})", advice
        )
    elif chip:
        yield CHIP(
            "info" if chip.reading else "pass",
            chip.reading or f"the chip is {chip}",
            sources=matrix.families[chip.family]["sources"][:1],
        )


def _cann_release(matrix: Matrix, cann: str) -> Finding:
    row = matrix.release("cann", cann)
    if row:
        return CANN_RELEASE("pass", f"CANN {cann} is a known release", sources=row["sources"])
    siblings = [row["version"] for row in matrix.in_series("cann", cann).values() if "alpha" not in row["version"]]
    read = "cat $ASCEND_HOME_PATH/*-linux/ascend_toolkit_install.info"
    if not span("cann", cann).exact and siblings:
        return CANN_RELEASE("info", f"only the series of CANN {cann} is known; its releases are {listing(siblings)}")
    label = next(
        (row for row in matrix.rows("torch_npu") if row.get("product", "").lower() == cann.lower() and "cann" in row),
        None,
    )
    if label:
        message = (
            f"CANN {cann} is not a known release. It resembles the torch_npu label {label['product']}, which goes "
            f"with CANN {label['cann'][0]}"
        )
        return CANN_RELEASE("warn", message, fix("Read the installed version:", read), label["sources"])
    if siblings:
        message = f"CANN {cann} is not a known release; that series has {listing(siblings)}"
        return CANN_RELEASE("warn", message, fix("Read the installed version:", read))
    message = f"CANN {cann} is not in the data of {matrix.date}"
    return CANN_RELEASE("warn", message, fix("Upgrade npucheck, or add the release with --matrix-dir."))


def _cann_chip(matrix: Matrix, stack: Stack, cann: str) -> Finding:
    family = matrix.families[stack.family]
    oldest, sources = family["oldest_cann"], family["sources"]
    evidence = f"the oldest CANN known to have packages for it is {oldest}"
    if span("cann", cann).series[0] < family.get("first_cann_major", 0):
        message = f"CANN {cann} is of a series that predates the {stack.family}; {evidence}"
        return CANN_CHIP(
            "fail",
            message,
            _move_cann(matrix, stack, f"Install a CANN for the {stack.family}."),
            _chip_sources(sources),
        )
    if not matches("cann", cann, f">={oldest}"):
        message = f"CANN {cann} may be too old for the {stack.family}; {evidence}"
        return CANN_CHIP("warn", message, _move_cann(matrix, stack, "Move to a later CANN."), _chip_sources(sources))
    if not matrix.in_series("cann", cann):
        return CANN_CHIP("skip", f"the data does not have CANN {cann}")
    return CANN_CHIP(
        "pass", f"CANN has had packages for the {stack.family} since {oldest}", sources=_chip_sources(sources)
    )


def _chip_sources(sources: list[str]) -> list[str]:
    return sources[::-1]  # a family's row lists its sources for CANN and torch_npu last


def _cann_driver(matrix: Matrix, stack: Stack, cann: str, driver: str) -> Finding:
    rows = driver_rows(matrix, cann, stack.family)
    good = [row for row in rows if row["relation"] != "incompatible"]
    names = listing(name for row in good for name in row["drivers"])

    def remedy() -> str:
        if stack.family == "310B":
            return fix(
                "The lists are of servers' drivers. On a board, keep the driver that came with its system image."
            )
        ranked = sorted(good, key=lambda row: row["relation"] != "paired")
        newer = [
            name
            for row in ranked
            for name in row["drivers"]
            if "X" not in name and matches("driver", name, f">{driver}")
        ]
        if not newer:
            return fix(
                "Do not downgrade the driver. If jobs fail, move to a CANN that is listed for it:",
                "npucheck matrix driver",
            )
        advice = "Upgrade the driver, or keep it and change CANN (npucheck plan --keep driver)."
        return fix(advice, *commands(matrix, stack, {"driver": newer[0]}))

    for row in rows:
        if matches("driver", driver, row["drivers"]):
            if row["relation"] == "incompatible":
                message = f"the vendor declares driver {driver} incompatible with CANN {cann}, and lists {names}"
                return CANN_DRIVER("fail", message, remedy(), row["sources"])
            relation = "offered together" if row["relation"] == "offered" else row["relation"]
            status = "info" if row["basis"] in WEAK_BASES else "pass"
            return CANN_DRIVER(status, f"driver {driver} and CANN {cann} are {relation}", sources=row["sources"])
    for row in good:
        parent = next((name for name in row["drivers"] if driver.lower().startswith(f"{name}.")), "")
        if parent:
            message = f"driver {driver} is not listed for CANN {cann}, but is a patch of {parent}, which is"
            return CANN_DRIVER("info", message, sources=row["sources"])
    if not good:
        return CANN_DRIVER("skip", f"no source lists drivers for CANN {cann}")
    message = f"driver {driver} is not listed for CANN {cann} (listed: {names}); unlisted pairs often work"
    return CANN_DRIVER("warn", message, remedy(), [source for row in good for source in row["sources"]])


def _kernels(matrix: Matrix, stack: Stack, cann: str) -> Finding:
    tags, release = split_kernels(stack.versions["kernels"])
    family = stack.family
    package = kernels_package(matrix, family, cann) if family else "the kernels package"
    tag = matrix.families[family]["tag"] if family else "any"

    def remedy() -> str:
        return fix(
            f"Install {package or 'the kernels for this chip'}, at CANN's version.",
            *commands(matrix, stack, {"kernels": tag}),
        )

    # No package is known for the plain 310, so its absence proves nothing.
    status = "fail" if package else "warn"
    if not tags and not release:
        message = "no kernels package is installed, so operators fail with 'does not has any binary' (EZ9999)"
        return KERNELS(status, message, remedy(), [_LAYOUT], also=["cann"])
    if tags and family and family not in (kernels_family(matrix, tag) for tag in tags):
        message = f"the kernels are for {listing(tags)}, but the chip is {stack.chip} and needs {package or tag}"
        return KERNELS(status, message, remedy(), matrix.families[family]["sources"][1:], also=["chip"])
    if release and cann and matches("cann", release, cann) is False and matches("cann", cann, release) is False:
        message = f"the kernels are release {release}, but CANN is {cann}; few such mixtures are listed as compatible"
        return KERNELS("warn", message, remedy(), [_LAYOUT], also=["cann"])
    if not (tags and family):
        return KERNELS("skip", "which chip the kernels must fit is not known")
    return KERNELS("pass", f"kernels for the {family} are installed", also=["chip"])


def _nnal(matrix: Matrix, stack: Stack, cann: str) -> Iterator[Finding]:
    user = matrix.nnal_user(active_workloads(matrix, stack))
    if not user or "nnal" not in stack.versions:
        return
    nnal, sources = stack.get("nnal"), matrix.workloads[user]["sources"]
    remedy = fix("Install NNAL at CANN's version.", *commands(matrix, stack, {"nnal": cann}))
    if stack.lacks("nnal"):
        yield NNAL(
            "fail",
            f"NNAL is not installed, and {user} needs its libatb.so",
            remedy,
            sources,
            also=["workload"],
            owner=user,
        )
    elif nnal and cann and span("nnal", nnal).series != span("cann", cann).series:
        yield NNAL("warn", f"NNAL is {nnal}, but should be of CANN's release, {cann}", remedy, sources, also=["cann"])
    elif nnal:
        yield NNAL("pass", f"NNAL {nnal} is installed", sources=sources)

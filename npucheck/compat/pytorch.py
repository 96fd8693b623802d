"""torch_npu against torch, CANN, the chip and Python."""

from __future__ import annotations

from typing import Iterator

from ..findings import Check, Finding, fix
from ..text import listing
from .commands import commands
from .matrix import WEAK_BASES, Matrix, Row
from .stack import Stack
from .versions import alternatives, matches, span

TORCH = Check("compat.torch-npu-torch", "torch_npu was built for this torch.", ("torch", "torch_npu"), owner="pytorch")
CUDA = Check(
    "compat.cuda-torch", "torch is a CPU build, not a CUDA or ROCm one.", ("torch", "torch_npu"), owner="pytorch"
)
CANN = Check(
    "compat.torch-npu-cann", "The vendor lists this CANN for the torch_npu.", ("torch_npu", "cann"), owner="pytorch"
)
CHIP = Check("compat.torch-npu-chip", "This torch_npu knows the chip's name.", ("torch_npu", "chip"), owner="pytorch")
PYTHON = Check(
    "compat.torch-npu-python", "This torch_npu is published for this Python.", ("torch_npu", "python"), owner="pytorch"
)

_REPOSITORY = "https://github.com/Ascend/pytorch/blob/"
_TABLE = _REPOSITORY + "9e73e708ab9350d203475609f36f8a43f6a0c2ab/COMPATIBILITY.en.md"
_TWO_ACCELERATORS = _REPOSITORY + "v7.0.0-pytorch2.5.1/torch_npu/__init__.py"


def judge(matrix: Matrix, stack: Stack) -> Iterator[Finding]:
    torch, torch_npu, cann = stack.get("torch"), stack.get("torch_npu"), stack.get("cann")
    if not torch_npu:
        if torch and cann and "torch_npu" not in stack.versions:
            yield from _too_old_for_line(matrix, stack, torch, cann)
        return
    row = release_of(matrix, torch_npu)
    if torch:
        yield _torch(matrix, stack, torch, torch_npu)
        yield from _cuda(matrix, stack, torch, torch_npu)
    if cann:
        yield _cann(matrix, stack, row, torch_npu, cann)
    if stack.family:
        yield from _chip(matrix, stack, row, torch_npu)
    if row and "python" in row and stack.get("python"):
        yield _python(row, stack.get("python"))


def release_of(matrix: Matrix, torch_npu: str) -> Row | None:
    # As in pip, 2.1 means 2.1.0.
    return matrix.release("torch_npu", torch_npu) or (
        matrix.release("torch_npu", f"{torch_npu}.0") if torch_npu.replace(".", "", 1).isdigit() else None
    )


def torch_for(matrix: Matrix, torch_npu: str) -> str:
    line = list(matrix.in_series("torch_npu", torch_npu).values())
    found = span("torch_npu", torch_npu)
    return str(line[0]["torch"]) if line and not found.exact else ".".join(str(max(part, 0)) for part in found.low[:3])


def _torch(matrix: Matrix, stack: Stack, torch: str, torch_npu: str) -> Finding:
    wanted = torch_for(matrix, torch_npu)
    have, need = span("torch", torch), span("torch", wanted)
    same_series = have.series == need.series
    if same_series and (have.low[2] == need.low[2] or not have.exact or not span("torch_npu", torch_npu).exact):
        return TORCH("pass", f"torch_npu {torch_npu} is built for torch {wanted}", sources=[_TABLE])
    message = f"torch is {torch}, but torch_npu {torch_npu} is built for torch {wanted}"
    remedy = fix(f"Install the CPU build of torch {wanted}.", *commands(matrix, stack, {"torch": wanted}))
    return TORCH("warn" if same_series else "fail", message, remedy, [_TABLE])


def _cuda(matrix: Matrix, stack: Stack, torch: str, torch_npu: str) -> Iterator[Finding]:
    if torch.partition("+")[2].startswith(("cu", "rocm")):
        refuses = matches("torch_npu", torch_npu, ">=2.5.1")
        effect = (
            "refuses to import beside it (Two accelerators cannot be used)" if refuses else "is built for the CPU one"
        )
        remedy = fix(
            "Replace it with the CPU build.", *commands(matrix, stack, {"torch": torch_for(matrix, torch_npu)})
        )
        yield CUDA(
            "fail" if refuses else "warn",
            f"torch {torch} is a GPU build, and torch_npu {effect}",
            remedy,
            [_TWO_ACCELERATORS],
        )


def grid(matrix: Matrix, row: Row) -> list[Row]:
    product = row.get("product", "")
    if not product or "beta" in product:
        return []
    return [line for line in matrix.rows("torch_npu_cann") if matches("torch_npu_product", product, line["product"])]


def _cann(matrix: Matrix, stack: Stack, row: Row | None, torch_npu: str, cann: str) -> Finding:
    pair = f"torch_npu {torch_npu} and CANN {cann}"
    listings = [(row, row["cann"], "paired")] if row and "cann" in row else []
    listings += [(line, line["cann"], "declared compatible") for line in (grid(matrix, row) if row else ())]
    if not row:  # a development build is listed only by the workload that pins it
        for pairing in matrix.rows("pairing"):
            needs = pairing["needs"]
            if "cann" in needs and needs.get("torch_npu") == torch_npu:
                listings.append(
                    (
                        pairing,
                        alternatives(needs["cann"]),
                        f"paired by {pairing['component']}",
                    )
                )
    for source, names, relation in listings:
        if matches("cann", cann, names):
            return CANN(
                "info" if source["basis"] in WEAK_BASES else "pass", f"{pair} are {relation}", sources=source["sources"]
            )
    for key, why in (
        ("inferred_cann", "it patches a release that is"),
        ("quick_start_cann", "its quick start names that CANN"),
    ):
        if row and key in row and matches("cann", cann, row[key]):
            return CANN("info", f"{pair} are not listed as a pair, but {why}", sources=row["sources"])
    listed = [name for _, names, _ in listings for name in names] or [
        row[key] for key in ("inferred_cann",) if row and key in row
    ]
    for failure in _too_old_for_line(matrix, stack, torch_npu, cann, listed):
        return failure
    if not listed:
        message = f"no source lists a CANN for torch_npu {torch_npu}, so CANN {cann} is not confirmed"
        return CANN(
            "warn", message, fix("Try it on the chip:", "npucheck check --deep"), row["sources"] if row else [_TABLE]
        )
    undecided = matches("cann", cann, listed) is None
    message = (
        f"torch_npu {torch_npu} is listed with CANN {listing(listed)}; {cann} is "
        f"{'too vague to tell' if undecided else 'not among them'}"
    )
    return CANN("warn", message, _remedy(matrix, stack, torch_npu, cann, listed), row["sources"] if row else [_TABLE])


def _remedy(matrix: Matrix, stack: Stack, line: str, cann: str, listed: list[str]) -> str:
    for other in matrix.in_series("torch_npu", line).values():
        if "wheels" in other and "cann" in other and matches("cann", cann, other["cann"]):
            change = {
                "torch_npu": other["version"],
                **({} if other["torch"] == torch_for(matrix, line) else {"torch": other["torch"]}),
            }
            return fix("Install the torch_npu that is paired with this CANN.", *commands(matrix, stack, change))
    exact = [name for name in listed if "X" not in name]
    return fix(f"Install CANN {(exact or listed)[0]}.", *commands(matrix, stack, {"cann": exact[0]} if exact else {}))


def _too_old_for_line(
    matrix: Matrix, stack: Stack, line: str, cann: str, listed: list[str] | None = None
) -> Iterator[Finding]:
    pairs = [(name, row) for row in matrix.in_series("torch_npu", line).values() for name in row.get("cann", ())]
    if not pairs:
        return
    first, row = min(pairs, key=lambda pair: span("cann", pair[0]))
    if span("cann", cann).series[0] < span("cann", first).series[0]:
        message = (
            f"CANN {cann} is too old for torch {row['torch']}: the first CANN paired with any torch_npu for it is "
            f"{first}"
        )
        remedy = _remedy(matrix, stack, line, cann, listed or [pairs[-1][0]])
        yield CANN("fail", message, remedy, row["sources"], also=["torch"])


def _chip(matrix: Matrix, stack: Stack, row: Row | None, torch_npu: str) -> Iterator[Finding]:
    assert stack.chip
    models = [
        chip
        for chip in matrix.chips.values()
        if chip["family"] == stack.family and stack.chip.model in ("", chip["name"])
    ]
    if not models or not all("first_torch_npu" in chip for chip in models):
        return
    model = min(models, key=lambda chip: span("torch_npu_product", chip["first_torch_npu"]))
    floor = f">={model['first_torch_npu']}"

    def knows(release: Row) -> bool:
        return bool(matches("torch_npu_product", release["product"], floor))

    if row and "product" in row and knows(row):
        yield CHIP("pass", f"torch_npu {torch_npu} knows the {stack.chip.name}", sources=model["sources"])
        return
    line = [release for release in matrix.in_series("torch_npu", torch_npu).values() if "product" in release]
    able = [release for release in line if knows(release)]
    if not line or (able and not (row and "product" in row)):
        return
    # Patch releases were not examined, and a person may have left out the post number of a later build.
    certain = not able or (row is not None and "cann" in row and not (stack.from_prose and "post" not in torch_npu))
    published = (
        release for release in able or matrix.rows("torch_npu") if {"wheels", "cann", "product"} <= release.keys()
    )
    best = next(filter(knows, published), None)
    message = (
        f"torch_npu {torch_npu} predates the {stack.chip.name}, and refuses a chip that it does not know (Unsupported "
        "soc version)"
    )
    change = {"torch_npu": best["version"], **({} if able else {"torch": best["torch"]})} if best else {}
    advice = f"Install a torch_npu of product release {model['first_torch_npu']} or later."
    yield CHIP("fail" if certain else "warn", message, fix(advice, *commands(matrix, stack, change)), model["sources"])


def _python(row: Row, python: str) -> Finding:
    if matches("python", python, row["python"]):
        return PYTHON("pass", f"torch_npu {row['version']} is published for Python {python}", sources=row["sources"])
    message = f"torch_npu {row['version']} is published for Python {listing(row['python'])}, not {python}"
    return PYTHON(
        "warn",
        message,
        fix("Use a listed Python.", f"conda create -n ascend python={row['python'][-1]}"),
        row["sources"],
    )

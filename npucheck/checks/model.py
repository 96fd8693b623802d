"""The model of --model, against the chips."""

from __future__ import annotations

import shlex
from typing import Iterator

from ..compat.matrix import Matrix
from ..facts import Facts, Model
from ..findings import Check, Finding, fix
from ..text import counted, gibibytes, listing
from .selection import selected

READABLE = Check("model.readable", "The model's files are there, and their headers are whole.", ("model",))
DTYPE = Check("model.dtype", "The chip has the model's bfloat16.", ("model", "chip"))
MEMORY = Check("model.memory", "The weights fit in the memory of the selected chips.", ("model", "device"))
QUANTISATION = Check(
    "model.quantisation", "llama.cpp offloads the GGUF file's weight types on this chip.", ("model", "chip")
)
SAMPLING = Check("model.sampling", "The model does not sample on a first-generation 910.", ("model", "chip"))

_SAMPLING_SOURCES = (
    "https://github.com/hiyouga/LlamaFactory/issues/4666",
    "https://github.com/hiyouga/LlamaFactory/issues/5570",
)
_DTYPE_SOURCES = (
    "https://github.com/hiyouga/LlamaFactory/issues/4339",
    "https://github.com/hiyouga/LlamaFactory/issues/7522",
)
# These can quantise weights as they load them, or keep some on the host.
_OFFLOADING = {"deepspeed", "llamafactory", "ms-swift", "verl"}
_NOTICEABLE_SHARE = 0.05


def run(facts: Facts, matrix: Matrix) -> Iterator[Finding]:
    model, family, gap = facts.model, facts.stack.family, facts.gaps.get("model")
    if gap and gap.state != "timeout":
        yield READABLE(
            "fail",
            gap.detail,
            fix("Give --model a Hugging Face folder or a GGUF file, and download it again if it is incomplete."),
        )
    if not model:
        return
    yield READABLE("pass", f"{model.path} can be read")
    yield from _memory(facts, model)
    if family and model.format == "gguf":
        yield from _quantisation(matrix, model, family)
    if family and model.dtype.endswith("bfloat16"):
        yield _bfloat16(facts, model, matrix.families[family].get("bf16"))
    if family == "910" and model.do_sample:
        remedy = fix(
            "Turn sampling off:",
            _edit(f"{model.path}/generation_config.json", r's/"do_sample": *true/"do_sample": false/'),
        )
        yield SAMPLING(
            "warn",
            f"{model.path} has do_sample on, and sampling crashes on a first-generation 910 (error 507018)",
            remedy,
            _SAMPLING_SOURCES,
        )


def _edit(path: str, script: str) -> str:
    return shlex.join(["sed", "-i.bak", script, path])


def _bfloat16(facts: Facts, model: Model, supported: bool | None) -> Finding:
    if supported:
        return DTYPE("pass", f"the {facts.stack.family} has bfloat16")
    verb = "does not have" if supported is False else "is not known to have"
    remedy = fix(
        "Load it as float16 (--dtype float16), or change its configuration:",
        _edit(f"{model.path}/config.json", 's/"bfloat16"/"float16"/'),
    )
    # Only MindIE takes the type from config.json alone, and refuses it.
    status = "fail" if supported is False and "mindie" in facts.stack.workloads else "warn"
    return DTYPE(
        status,
        f"{model.path}/config.json asks for bfloat16, which the {facts.stack.chip} {verb}",
        remedy,
        _DTYPE_SOURCES,
    )


def _memory(facts: Facts, model: Model) -> Iterator[Finding]:
    chips, nodes = selected(facts), max(facts.nodes, 1)
    if not (model.weight_bytes and chips and all(chip.memory_total_mb for chip in chips)):
        return
    memory = sum(chip.memory_total_mb or 0 for chip in chips) * nodes << 20
    sizes = (
        f"the weights take {gibibytes(model.weight_bytes)}, and {counted(len(chips) * nodes, 'chip')} can hold "
        f"{gibibytes(memory)}"
    )
    if model.weight_bytes <= memory:
        yield MEMORY("pass", sizes)
        return
    as_half = model.dtype == "float32" and model.weight_bytes / 2 <= memory
    may_fit = as_half or model.format == "gguf" or _OFFLOADING.intersection(facts.stack.workloads)
    yield MEMORY(
        "warn" if may_fit else "fail",
        sizes,
        fix("Use more chips or a quantised model, or keep part of it on the host."),
    )


def _quantisation(matrix: Matrix, model: Model, family: str) -> Iterator[Finding]:
    row = next((row for row in matrix.rows("gguf_support") if family in row["families"]), None)
    total = sum(model.weights_by_type.values())
    if not (row and total):
        return
    declined = {kind: count for kind, count in model.weights_by_type.items() if kind not in row["types"]}
    share = sum(declined.values()) / total
    if share < _NOTICEABLE_SHARE:
        yield QUANTISATION("pass", f"llama.cpp offloads these weights on the {family}", sources=row["sources"])
        return
    message = (
        f"{share:.0%} of the weights in {model.path} are {listing(declined)}, which llama.cpp leaves on the CPU; on "
        f"the {family} it offloads {listing(row['types'])}"
    )
    best = "Q8_0" if "Q8_0" in row["types"] else "F16"
    yield QUANTISATION(
        "warn",
        message,
        fix(
            f"Download the {best} file of this model, or make one:",
            f"llama-quantize ORIGINAL.gguf model-{best}.gguf {best}",
        ),
        row["sources"],
    )

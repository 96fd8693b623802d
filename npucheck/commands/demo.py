"""`npucheck demo`: the real pipeline, on the snapshots of simulated machines."""

from __future__ import annotations

import sys

from .. import data, pipeline, snapshot
from ..errors import unknown_name
from ..judgement import judge
from ..options import Options
from ..report import FORMATS, render
from ..report.output import Output

# Name: what it shows, and its workloads. tests/make_examples.py writes the snapshots.
EXAMPLES = {
    "torch-upgraded": ("pip has upgraded torch, but not torch_npu", ()),
    "healthy": ("an A2 with the stack that the vendor pairs", ()),
    "vllm-container": ("vLLM without a device node or enough /dev/shm", ("vllm",)),
    "orange-pi": ("llama.cpp on a 310B board", ("llama.cpp",)),
}


def run(name: str, output: Output) -> int:
    """The exit code is 0: the example's verdict is not about this machine."""
    output.require_format(FORMATS)
    chosen = name or next(iter(EXAMPLES))
    if chosen not in EXAMPLES:
        raise unknown_name("example", chosen, EXAMPLES)
    about, workloads = EXAMPLES[chosen]
    options = Options(workloads=workloads)
    matrix = pipeline.load_matrix(options)
    facts = pipeline.facts_of(snapshot.loads(data.read(f"examples/{chosen}.json").decode(), chosen), matrix, options)
    text = render(judge(facts, matrix, options), output.format, output.style())
    others = ", ".join(other for other in EXAMPLES if other != chosen)
    label = f"EXAMPLE, not this machine: {about}.\nOthers (npucheck demo NAME): {others}\n\n"
    if output.format in ("table", "markdown"):
        text = label + text
    else:
        sys.stderr.write(label)
    output.write(text)
    return 0

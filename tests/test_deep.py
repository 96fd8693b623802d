"""--deep's child processes, with a stand-in for torch. tests/slow has the real import."""

import pytest
from verdicts import finding

STAND_IN = """
import types
class Tensor:
    def __getattr__(self, name): return lambda *arguments: self
    def __float__(self): return {wrong}.get(chosen[0], 0.0)
    __mod__ = __matmul__ = __add__ = __sub__ = lambda self, other: self
chosen = []
arange = lambda count: Tensor()
npu = types.SimpleNamespace(device_count=lambda: {count}, set_device=chosen.append)
"""


def run_deep(host, torch_npu="", count=2, wrong=None, **options):
    host.write("/real/torch.py", STAND_IN.format(count=count, wrong=wrong or {}))
    host.write("/real/torch_npu.py", torch_npu)
    host.env["PYTHONPATH"] += f":{host.path('/real')}"
    return host.check(deep=True, **options)


def test_each_selected_chip_computes(host):
    assert finding(run_deep(host, npus=1, wrong={"npu:1": 3.0}), "deep.compute").message.endswith("on 1 chip")


def test_a_wrong_result_names_the_chip(host):
    assert finding(run_deep(host, wrong={"npu:1": 3.0}), "deep.compute").message.endswith(
        "npu:1: the result differs from the CPU's by 3.0"
    )


@pytest.mark.parametrize(
    ("source", "message", "in_fix"),
    [
        (
            "try: open('/no/such')\nexcept OSError: raise RuntimeError('wrapper')",
            "FileNotFoundError",
            "npucheck explain",
        ),
        (
            "raise ImportError('/x/libgomp.so.1: cannot allocate memory in static TLS block')",
            "static TLS",
            "LD_PRELOAD=/x/libgomp.so.1",
        ),
        ("import os; os.abort()", "killed by signal 6", "npucheck explain"),
    ],
)
def test_the_cause_of_a_failed_import(host, source, message, in_fix):
    found = finding(run_deep(host, source), "deep.import")
    assert found.status == "fail"
    assert message in found.message
    assert in_fix in found.fix


def test_a_hung_import_is_unknown(host):
    assert finding(run_deep(host, "import time; time.sleep(600)", timeout=2), "deep.import").status == "unknown"

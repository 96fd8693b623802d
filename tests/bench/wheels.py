"""A full check with the real torch and torch-npu wheels, beside importing them."""

import real_wheels
from simhost import smi_table

from .measure import Row, measure


def rows(bench):
    host = real_wheels.make_host(bench.scratch / "wheels")
    importing = measure(real_wheels.python(), "-c", "import torch_npu", runs=5, host=host)
    target = "a tenth of the time, a sixth of the memory"
    yield Row("npucheck", measure(bench.npucheck, host=host), target, 'python -c "import torch_npu"', importing)
    host.npu_smi(smi_table(driver="26.1.0"), before="sleep 1")
    alone = measure("/usr/local/bin/npu-smi", "info", runs=5, host=host)
    yield Row(
        "npucheck, npu-smi taking 1 s", measure(bench.npucheck, runs=5, host=host), "0.25 s more", "npu-smi info", alone
    )

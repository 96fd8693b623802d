"""What npucheck predicts, against a real `import torch_npu`."""

import json
import os

import pytest
import real_wheels
from simhost import ASCEND, NPUCHECK

FAULTS = {
    "none": (lambda host: None, None, ""),
    "not sourced": (lambda host: host.env.pop("LD_LIBRARY_PATH"), "env.sourced", "libhccl.so"),
    "no ASCEND_OPP_PATH": (lambda host: host.env.pop("ASCEND_OPP_PATH"), "env.sourced", "ASCEND_OPP_PATH"),
    "no compiler": (lambda host: host.remove(f"{host.home}/compiler"), "cann.complete", "compiler"),
    "no driver": (lambda host: host.remove(f"{ASCEND}/driver/lib64"), "driver.installed", ""),
    "indirect library": (
        lambda host: host.remove(f"{host.home}/lib64/libacl_tdt_channel.so"),
        "link.torch-npu",
        "libacl_tdt_channel.so",
    ),
    "empty library": (
        lambda host: os.truncate(host.path(f"{host.home}/lib64/libgraph.so"), 0),
        "link.torch-npu",
        "libgraph.so",
    ),
    "aclrtGetDevice": (lambda host: None, "link.torch-npu", "aclrtGetDevice"),
}


def failures(host, *options):
    findings = json.loads(host.run(*NPUCHECK, "--format", "json", *options).stdout)["findings"]
    return {finding["id"]: finding["message"] for finding in findings if finding["status"] in ("fail", "unknown")}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_prediction_is_what_the_import_does(namespaces, tmp_path, fault):
    change, check_id, named = FAULTS[fault]
    host = real_wheels.make_host(tmp_path / "host", without_symbol=fault)
    change(host)
    real, predicted = host.run("python", "-c", "import torch_npu"), failures(host)
    assert (real.returncode == 0) == (check_id is None), real.stderr
    assert list(predicted) == ([check_id] if check_id else [])
    assert named in real.stderr
    assert named in predicted.get(check_id, "")


def test_deep_imports_for_real_and_finds_no_chip_behind_the_stand_ins(namespaces, tmp_path):
    assert failures(real_wheels.make_host(tmp_path / "host"), "--deep") == {
        "deep.import": "torch_npu imports, but sees no chip"
    }

"""The suite is opt-in: ONNXLINT_ORACLE=quick takes a sample, and ONNXLINT_ORACLE=full all of it."""

import os

import pytest

from tests.oracle.graphs import single_op
from tests.oracle.plugin import Plugin, UnavailableError


@pytest.fixture(scope="session")
def thorough():
    return os.environ.get("ONNXLINT_ORACLE") == "full"


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    if os.environ.get("ONNXLINT_ORACLE") not in ("quick", "full"):
        pytest.skip("set ONNXLINT_ORACLE to quick or full to compare with OpenVINO's GPU plugin")
    try:
        started = Plugin()
    except UnavailableError as reason:
        pytest.skip(str(reason))
    # A broken simulation refuses everything, which must not pass for agreement.
    control = tmp_path_factory.mktemp("oracle") / "control.onnx"
    control.write_bytes(single_op("Conv", "float32", 4).SerializeToString())
    assert started.compile(control).error is None
    yield started
    started.close()

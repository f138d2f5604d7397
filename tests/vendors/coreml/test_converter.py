import pytest

from tests.support import findings, lint
from tests.vendors.coreml.support import graph

X = "float[2,4] x"


def convert(text, **options):
    return lint(text, "apple-ane", options={"route": "onnx2coreml", **options}, static=True)


def test_float32_is_converted_and_eligible():
    result = convert(graph(X, "a = Abs(x) y = HardSwish(a)"))
    assert (result.runs, result.eligible.nodes, result.findings) == (True, 2, [])
    assert result.setup == "onnx2coreml 1.1.0, FP16"


def test_kept_in_float32_it_is_not():
    result = convert(graph(X, "y = Abs(x)"), compute_precision="fp32")
    assert (result.nodes.offloaded, result.eligible.nodes) == (1, 0)
    assert [found.rule for found in result.failing()] == ["wrong-precision"]


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (graph(X, "a = Relu(x) y = Softsign(a)"), "unsupported-op"),
        (graph(f"{X}, int64[1] s", "y = Reshape(x, s)"), "op-limit"),
        (graph("uint8[2] x", "y = Cast<to=1>(x)"), "op-limit"),
        (graph("float[N,4] x", "y = Relu(x)"), "dynamic-shape"),
    ],
)
def test_all_or_nothing(text, rule):
    result = convert(text)
    assert (result.runs, result.nodes.offloaded) == (False, 0)
    assert findings(result, rule)[0].severity == "error"


@pytest.mark.parametrize(
    ("nodes", "runs"),
    [
        ("r = Range(zero, two, one) y = Gather(x, r)", True),
        ("n = Shape(x) m = Gather(n, zero) r = Range(zero, m, one) y = Gather(x, r)", False),
        ("s = Shape(x) y = Reshape(x, s)", True),
        ("unused = Softsign(x) y = Relu(x)", True),
    ],
)
def test_it_folds_constants_but_not_shapes(nodes, runs):
    constants = "int64 zero = {0}, int64 one = {1}, int64 two = {2}"
    assert convert(graph(X, nodes, constants)).runs is runs


@pytest.mark.parametrize(
    ("route", "fate"), [("onnx2coreml", "clamped"), ("onnxruntime", "infinite")]
)
def test_only_the_converter_clamps_constants(route, fate):
    text = graph("float[1,2] x", "y = MatMul(x, w)", "float[2,1] w = {100000, 1}")
    assert fate in findings(convert(text, route=route), "fp16-overflow")[0].message

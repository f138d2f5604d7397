import pytest

from tests.support import findings, lint, messages
from tests.vendors.coreml.support import graph, with_output_types


def relus(shape):
    return graph(f"float[{shape}] x", "a = Relu(x) y = Tanh(a)")


def run(text, target="apple-ane", **options):
    return lint(text, target, options=options, static=True)


def test_weights_and_activations_are_counted_in_fp16():
    memory = run(graph("float[1,64] x", "y = MatMul(x, w)", "float[64,32] w = {...}")).memory
    assert (memory.weights, memory.scratch, memory.total) == (4096, 128 + 64, 4288)


@pytest.mark.parametrize(("last", "row"), [(32, 64), (33, 128), (1, 64), (200, 448)])
def test_only_inputs_and_outputs_are_padded(last, row):
    assert run(relus(f"10,{last}")).memory.scratch == 10 * (row + 2 * last)


def test_padding_names_the_tensors():
    (message,) = messages(run(relus("1,224,224,3")), "padded-tensor")
    assert "x (float32[1,224,224,3]) from 294 KiB to 3.1 MiB" in message
    assert not findings(run(relus("1,3,224,224")), "padded-tensor")


@pytest.mark.parametrize(
    ("chip", "rows", "severities"), [("m1", 1024, []), ("m1", 1025, ["note"]), ("m5", 1025, [])]
)
def test_large_operands_are_only_slower(chip, rows, severities):
    result = run(relus(f"{rows},1024"), f"apple-ane-{chip}")
    assert [found.severity for found in findings(result, "streamed-operand")] == severities
    assert result.runs


@pytest.mark.parametrize(
    ("columns", "rules"), [(16384, []), (16385, ["core-ml-capacity"]), (32769, ["memory-budget"])]
)
def test_model_size(columns, rules):
    nodes = "w = ConstantOfShape(s) y = MatMul(x, w)"
    text = graph("float[1,16384] x", nodes, f"int64[2] s = {{16384,{columns}}}")
    result = run(with_output_types(text), route="onnx2coreml", compute_precision="fp32")
    assert [
        f.rule for f in result.findings if f.rule in ("core-ml-capacity", "memory-budget")
    ] == rules


def test_dynamic_activations_are_unknown_but_weights_are_not():
    memory = run(graph("float[N,64] x", "y = MatMul(x, w)", "float[64,32] w = {...}")).memory
    assert (memory.weights, memory.scratch, memory.total) == (4096, None, None)

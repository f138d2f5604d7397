import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from onnxlint.errors import UsageError
from onnxlint.model.shapes.arithmetic import EVALUATORS
from tests.support import parse, read

FLATTEN = """g (float[N,8,4,4] x) => (float[] y) <int64[1] zero = {0}, int64[1] rest = {-1}> {
    s = Shape (x)
    n = Gather (s, zero)
    t = Concat <axis = 0> (n, rest)
    f = Reshape (x, t)
    y = Relu (f)
}"""
TWO_INPUTS = "g (float[N,L] a, float[N,L] b) => (float[N,L] y) { y = Add (a, b) }"


def output_shape(graph):
    return graph.outputs[0].shape


def test_plain_shapes_stop_at_shape_arithmetic_and_true_ones_do_not():
    graph = read(FLATTEN, dims={"N": 2}).graph
    assert not graph.outputs[0].static
    assert output_shape(graph.resolved) == (2, 128)


def test_a_dynamic_size_passes_through_shape_arithmetic():
    assert output_shape(read(FLATTEN).graph.resolved) == ("N", 128)


def test_pinned_and_folded():
    graph = read(FLATTEN).pinned_and_folded({"x": (1, 8, 4, 4)}).graph
    assert [(node.index, node.op) for node in graph.nodes] == [(0, "Reshape"), (1, "Relu")]
    assert graph.nodes[0].inputs[1].constant


def test_a_pinned_copy_leaves_the_model_dynamic():
    model = read(TWO_INPUTS)
    for size in (2, 3):
        graph = model.pinned_and_folded({"a": (size, 5)}).graph
        assert [tensor.shape for tensor in graph.tensors.values()] == [(size, 5)] * 3
        assert graph.model.graph.input[0].type.tensor_type.shape.dim[0].dim_value == size
    assert [tensor.shape for tensor in model.graph.tensors.values()] == [("N", "L")] * 3


def test_a_pinned_copy_has_its_sizes_in_bodies_too():
    text = """g (float[N] x, bool c) => (float[] y) {
        y = If (c) <then_branch = a () => (float[] r) { r = Relu (x) },
                    else_branch = b () => (float[] n) { n = Neg (x) }>
    }"""
    (node,) = read(text).pinned_and_folded({"x": (4,)}).graph.nodes
    (inner,) = node.attributes["then_branch"].output
    assert inner.type.tensor_type.shape.dim[0].dim_value == 4


def test_pinning_one_input_pins_its_names_in_the_others():
    assert output_shape(read(TWO_INPUTS, shapes={"a": (2, 5)}).graph) == (2, 5)


def test_placeholder_names_are_not_shared():
    model = parse(TWO_INPUTS)
    for info in model.graph.input:
        info.type.tensor_type.shape.dim[0].dim_param = "?"
        info.type.tensor_type.shape.dim[1].dim_value = -1
    assert read(model, shapes={"a": (2, 5)}).graph.tensors["b"].shape == (None, None)


def test_a_shape_of_another_rank_is_an_error():
    with pytest.raises(UsageError, match="has 3 dimensions, but that input has 2"):
        read(TWO_INPUTS, shapes={"a": (1, 2, 3)})


def test_resizing_a_static_model_replaces_its_stored_shapes():
    text = "g (float[1,4] x) => (float[1,4] y) <float[1,4] a> { a = Relu (x)  y = Neg (a) }"
    model = read(text, shapes={"x": (1, 9)})
    assert (output_shape(model.graph), model.stale_shapes) == ((1, 9), [])


def test_stale_shapes_are_found_and_ignored():
    model = read("g (float[1,9] x) => (float[1,4] y) <float[1,4] a> { a = Relu (x)  y = Neg (a) }")
    assert [stale.tensor for stale in model.stale_shapes] == ["a", "y"]
    assert output_shape(model.graph) == (1, 9)


def test_stored_shapes_carry_past_a_custom_op():
    text = "g (float[N,4] x) => (float[] y) <float[N,2] a> { a = d.Op (x)  y = Neg (a) }"
    assert output_shape(read(text, dims={"N": 3}, domains=["d"]).graph) == (3, 2)


@pytest.mark.parametrize(("size", "conflicts"), [(6, 0), (7, 1)])
def test_a_reshape_that_cannot_work_is_a_conflict(size, conflicts):
    text = f"g (float[{size}] x) => (float[] y) <int64[2] s = {{2, 3}}> {{ y = Reshape (x, s) }}"
    assert len(read(text).graph.resolved.conflicts) == conflicts


@pytest.mark.parametrize(("size", "expected"), [(2, (3,)), (5, (5,))])
def test_a_known_condition_picks_its_branch(size, expected):
    graph = read(f"""g (float[{size}] x, float[3] other) => (float[] y) <int64 k = {{4}}> {{
        n = Size (x)
        c = Greater (n, k)
        y = If (c) <then_branch = t () => (float[] a) {{ a = Neg (x) }},
                    else_branch = e () => (float[] b) {{ b = Neg (other) }}>
    }}""").graph
    assert output_shape(graph.resolved) == expected


def test_huge_constants_are_not_evaluated():
    graph = read("""g () => (float[] y) <int64[2] s = {1000000, 1000000}> {
        y = ConstantOfShape (s)
    }""").graph.resolved
    assert graph.outputs[0].folds
    assert graph.outputs[0].known is None


CONSTANTS = """int64[4] a = {-7, 7, 3, -2}, int64[4] b = {2, -2, 3, 5}, float[2] f = {2.5, 9.5},
    bool[4] p = {1, 0, 1, 0}, bool[4] q = {1, 1, 0, 0}, int64[2,2] m = {1, 2, 3, 4},
    int64[1] zero = {0}, int64[1] back = {-1}, int64[1] far = {-99}, int64[1] two = {2},
    int64[2] box = {2, 4}, int64[2] parts = {1, 3}, int64 low = {-1}, int64 high = {5},
    int64 step = {2}, int64[1,4] row = {1, 2, 3, 4}"""
CALLS = [
    *(f"{op} (a, b)" for op in ("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Equal", "Less")),
    *(f"{op} (a, b)" for op in ("Greater", "GreaterOrEqual", "LessOrEqual")),
    *(f"{op} (f)" for op in ("Ceil", "Floor", "Round", "Sqrt", "Reciprocal", "Identity")),
    *(f"{op} (m)" for op in ("ReduceMax", "ReduceMin", "ReduceProd", "Transpose", "Flatten")),
    *("Mod <fmod = 1> (a, b)", "Abs (a)", "Neg (a)", "Pow (a, two)", "Cast <to = 7> (f)"),
    *("And (p, q)", "Or (p, q)", "Not (p)", "Where (p, a, b)", "CastLike (a, f)"),
    *("Concat <axis = 0> (a, b)", "Gather (a, back)", "Slice (a, back, far, zero, back)"),
    *("Reshape (m, back)", "Squeeze (row, zero)", "Unsqueeze (a, zero)", "Expand (a, box)"),
    *("Range (low, high, step)", "Clip (a, low, high)", "Tile (a, two)", "ReduceSum (m, zero)"),
    *("ConstantOfShape <value = int64[1] {3}> (box)", "Split (a, parts)", "NonZero (p)"),
]


def test_every_evaluator_is_compared_below():
    assert {call.split()[0] for call in CALLS} == set(EVALUATORS)


@pytest.mark.parametrize("call", CALLS)
def test_shape_arithmetic_agrees_with_the_reference(call):
    outputs = "z, y" if call.startswith("Split") else "y"
    model = parse(f"g () => (float y) <{CONSTANTS}> {{ {outputs} = {call} }}")
    model.graph.output[0].CopyFrom(onnx.ValueInfoProto(name="y"))
    (expected,) = ReferenceEvaluator(model).run(None, {})
    np.testing.assert_array_equal(
        read(model).graph.resolved.outputs[0].value, expected, strict=True
    )


@pytest.mark.parametrize(
    ("x", "call", "expected"),
    [
        ("float[1,4,3,3]", "Conv (x, w)", None),
        ("float[1,3,3,3]", "Conv (x, w)", "its weights are for 4 channels"),
        ("float[1,8,3,3]", "Conv <group = 2> (x, w)", None),
        ("float[1,4,3,2]", "Conv (x, w)", "its kernel spans 3"),
        ("float[1,4,3,2]", "Conv <pads = [0, 1, 0, 0]> (x, w)", None),
        ("float[1,2,3,3]", "ConvTranspose (x, w)", None),
        ("float[1,4,3,3]", "ConvTranspose (x, w)", "its weights are for 2 channels"),
        ("float[1,2,3]", "InstanceNormalization (x, v, v)", None),
        ("float[1,3,3]", "InstanceNormalization (x, v, v)", "its weights are for 2 channels"),
        ("float[2]", "Add (x, v)", None),
        ("float16[2]", "Add (x, v)", "it mixes float16 and float32"),
        ("float16[2]", "Pow (x, v)", None),
    ],
)
def test_conflicts_that_inference_lets_through(x, call, expected):
    weights = "float[2,4,3,3] w = {...}, float[2] v = {1, 2}"
    graph = read(
        f"g ({x} x) => (float[] y) <{weights}> {{ t = {call}  y = Cast <to = 1> (t) }}"
    ).graph
    assert [why[: len(expected)] for _, why in graph.resolved.conflicts] == [expected] * bool(
        expected
    )


def test_an_old_model_need_not_list_its_initializers():
    text = "g (float[2,3] x) => (float[] y) <float[3,4] w = {...}> { y = MatMul (x, w) }"
    model = read(text, opset=8, ir_version=3)
    assert (output_shape(model.graph), model.ir_version) == ((2, 4), 3)

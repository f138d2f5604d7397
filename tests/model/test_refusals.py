"""`runs` agrees with the real ONNX Runtime, on both sides of each fault."""

import numpy as np
import onnx
import pytest

from onnxlint.errors import ModelError
from onnxlint.model import cpu_kernels
from onnxlint.model.ort import session
from tests.fuzz.refusals import runtime_error
from tests.installed import IS_RUNTIME_OLD, skip_before_runtime
from tests.support import findings, lint, parse, read

IMAGE = "float[1,4,6,6]"
W = "float[8,4,3,3] w = {...}"
ONES = "float[4] v = {1, 1, 1, 1}"

# The input, the constants and the node, with `@` for what is first right and then wrong.
FAULTS = {
    "conv-bias": (IMAGE, W + ", float[@] b = {...}", "Conv (x, w, b)", 8, 7),
    "conv-kernel": (IMAGE, W, "Conv <kernel_shape = [3, @]> (x, w)", 3, 2),
    "conv-groups": (IMAGE, "float[@,2,1,1] w = {...}", "Conv <group = 2> (x, w)", 4, 3),
    "transposed-bias": (
        IMAGE, "float[4,2,2,2] w = {...}, float[@] b = {...}", "ConvTranspose (x, w, b)", 2, 4,
    ),
    "gemm-bias": ("float[2,4]", "float[4,3] w = {...}, float[@] b = {...}", "Gemm (x, w, b)", 1, 2),
    "batch": (IMAGE, ONES + ", float[@] m = {...}", "BatchNormalization (x, v, v, m, v)", 4, 3),
    "instance": (IMAGE, ONES + ", float[@] b = {...}", "InstanceNormalization (x, v, b)", 4, 5),
    "layer-norm": (IMAGE, "float[@] s = {...}", "LayerNormalization (x, s)", 6, 4),
    "prelu": (IMAGE, "float[@,1,1] s = {...}", "PRelu (x, s)", 4, 3),
    "gru": (
        "float[5,1,4]", "float[1,6,@] w = {...}, float[1,6,2] r = {...}",
        "GRU <hidden_size = 2> (x, w, r)", 4, 3,
    ),
    "quantise": (IMAGE, "float[@] s = {...}", "QuantizeLinear (x, s)", 4, 6),
    "gather": (IMAGE, "int64[1] i = {@}", "Gather <axis = 1> (x, i)", 3, 4),
    "gather-negative": (IMAGE, "int64[1] i = {@}", "Gather <axis = 1> (x, i)", -4, -5),
    "gather-elements": ("float[3]", "int64[1] i = {@}", "GatherElements (x, i)", 2, 3),
    "gather-nd": ("float[2,3]", "int64[1,2] i = {1, @}", "GatherND (x, i)", 2, 3),
    "scatter-nd": (
        "float[3]", "int64[1,1] i = {@}, float[1] u = {1}", "ScatterND (x, i, u)", 2, 3,
    ),
    "top-k": ("float[3]", "int64[1] k = {@}", "TopK (x, k)", 3, 4),
    "unsqueeze": ("float[3]", "int64[@] a = {0}", "Unsqueeze (x, a)", "1", "1,1"),
    "pad": ("float[3]", "int64[2] p = {-1, @}", "Pad (x, p)", -1, -3),
    "resize": (IMAGE, "int64[4] s = {1, 4, 3, @}", 'Resize (x, "", "", s)', 1, 0),
    "range": ("float[3]", "float a = {0}, float b = {4}, float d = {@}", "Range (a, b, d)", 1, 0),
    "modulo": ("int32[3]", "int32 d = {@}", "Mod (x, d)", 2, 0),
    "global-pool": ("float[@]", "int64 unused = {0}", "GlobalMaxPool (x)", "1,2,3", "2,3"),
    "einsum": ("float[2,3]", "float[@] w = {...}", 'Einsum <equation = "...j,j"> (x, w)', 1, 2),
    "lengths": ("float[3,2]", "int64[2] n = {1, @}", "ReverseSequence (x, n)", 3, 4),
    "loss": ("float[2,3]", "int64[2] c = {0, @}", "SoftmaxCrossEntropyLoss (x, c)", 2, 3),
    "forbidden-type": ("@[3]", "int64 unused = {0}", "Softsign (x)", "float", "int32"),
    "no-kernel": ("@[3]", "int64 unused = {0}", "Softsign (x)", "float16", "double"),
    "refused-attribute": (IMAGE, "int64 unused = {0}", "LRN <size = @> (x)", 3, 2),
}  # fmt: skip


def _really_runs(model, **others):
    kind = model.graph.input[0].type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
    x = np.ones([size.dim_value for size in kind.shape.dim], dtype)
    return runtime_error(model, {"x": x, **others}) is None


def _model(fault, *, right):
    x, constants, call, good, bad = FAULTS[fault]
    outputs = "y, indices" if call.startswith("TopK") else "y"
    text = f"g ({x} x) => (y) <{constants}> {{ {outputs} = {call} }}"
    return parse(text.replace("@", str(good if right else bad)))


@pytest.mark.parametrize("right", [True, False])
@pytest.mark.parametrize("fault", FAULTS)
def test_runs_is_what_onnx_runtime_does(fault, right):
    if fault in ("conv-bias", "transposed-bias") and not right:
        skip_before_runtime("1.32", "does not check the size of a bias")
    model = _model(fault, right=right)
    assert _really_runs(model) is right
    options = {"advanced_options:prequantized_model": int(fault == "quantise")}
    assert lint(model, "tidl-am69a", options=options, static=True).runs is right
    if fault != "refused-attribute":  # Core ML takes that node, so no CPU kernel is made.
        # The kernels of 1.32 may differ from the installed ones.
        is_open = IS_RUNTIME_OLD and fault in ("no-kernel", "lengths", "loss") and not right
        assert lint(model, "apple-ane", static=True).runs is (None if is_open else right)


def test_a_toolchain_that_may_be_more_lenient_gets_a_warning():
    result = lint(_model("conv-kernel", right=False), "generic-fp16", static=True)
    assert result.runs is True
    assert [found.severity for found in findings(result, "shape-conflict")] == ["warning"]


OUT_OF_RANGE, FINE = "Gather (x, i)", "Relu (x)"


@pytest.mark.parametrize(
    ("condition", "first", "second", "runs"),
    [
        ("c", "MatMul (x, w)", FINE, False),  # The loader infers every branch.
        ("c", FINE, OUT_OF_RANGE, True),
        ("c", OUT_OF_RANGE, OUT_OF_RANGE, False),
        ("yes", FINE, OUT_OF_RANGE, True),
        ("yes", OUT_OF_RANGE, FINE, False),
    ],
)
def test_conflicts_in_branches(condition, first, second, runs):
    model = parse(f"""g (float[4] x, bool c) => (y)
        <float[3,2] w = {{...}}, int64[4] i = {{0, 1, 2, 9}}, bool yes = {{1}}> {{
        y = If <then_branch = t () => (float[4] a) {{ a = {first} }},
                else_branch = e () => (float[4] b) {{ b = {second} }}> ({condition}) }}""")
    assert _really_runs(model, c=np.array(True)) is runs
    result = lint(model, "tidl-am69a", static=True)
    assert result.runs is runs
    is_reachable = condition == "c" or not runs
    assert bool(findings(result, "shape-conflict")) is is_reachable


@pytest.mark.parametrize(("trips", "runs"), [(0, True), (1, False)])
def test_a_conflict_in_a_loop_counts_if_it_makes_a_trip(trips, runs):
    model = parse(f"""g (float[4] x) => (y)
        <int64[4] i = {{0, 1, 2, 9}}, int64 n = {{{trips}}}, bool yes = {{1}}> {{
        y = Loop <body = b (int64 k, bool go, float[4] a) => (bool on, float[4] z) {{
            on = Identity (go)  z = Gather (a, i) }}> (n, yes, x) }}""")
    assert _really_runs(model) is runs
    assert lint(model, "tidl-am69a", static=True).runs is runs


@pytest.mark.parametrize(("length", "runs"), [(5, True), (2, False)])
def test_a_split_needs_room_for_its_last_part(length, runs):
    text = f"g (float[{length}] x) => (y) {{ y, b, c, d, e = Split <num_outputs = 5> (x) }}"
    model = parse(text, opset=18)
    assert _really_runs(model) is runs
    assert lint(model, "tidl-am69a", static=True).runs is runs


@pytest.mark.parametrize(("declared", "runs"), [("[2]", True), ("[2,1]", False)])
def test_a_wrong_shape_on_the_input_of_a_body_stops_the_loader(declared, runs):
    model = parse(f"""g (float[3,2] x) => (y) {{
        y = Scan <num_scan_inputs = 1,
                  body = b (float{declared} row) => (float[] z) {{ z = Relu (row) }}> (x) }}""")
    assert _really_runs(model) is runs
    assert lint(model, "tidl-am69a", static=True).runs is runs


@pytest.mark.parametrize(
    "call", ['Einsum <equation = "i->i"> ("")', 'Sum (x, "")', 'Concat <axis = 0> ("", x)']
)
def test_an_op_with_any_number_of_inputs_takes_no_blank_one(call):
    with pytest.raises(ModelError, match=r"'y' has an input with an empty name$"):
        read(f"g (float[2] x) => (y) {{ y = {call} }}")


def test_a_usual_model_does_not_start_onnx_runtime(monkeypatch):
    monkeypatch.setattr(session, "run", lambda *_, **__: pytest.fail("it was started"))
    text = f"""g ({IMAGE} x) => (y) {{
        p = MaxPool <kernel_shape = [5, 5], pads = [2, 2, 2, 2]> (x)  y = Relu (p) }}"""
    result = lint(text, "tidl-am69a", static=True)
    assert result.runs is True
    assert result.nodes.offloaded < result.nodes.total


def _registry():
    found = session.onnxruntime().capi.onnxruntime_pybind11_state.get_all_opkernel_def()
    return [
        (kernel.op_name, kernel.version_range, set().union(*kernel.type_constraints.values()))
        for kernel in found
        if not kernel.domain and kernel.provider == "CPUExecutionProvider"
    ]


@pytest.mark.parametrize(
    ("ops", "dtype", "oldest"),
    [
        (cpu_kernels.FLOAT_OPS, "float", session.OLDEST_OPSET),
        (cpu_kernels.INTEGER_OPS, "int64", 11),
        (cpu_kernels.POSITION_OPS, "int64", 12),
        (cpu_kernels.BOOL_OPS, "bool", 12),
    ],
)
def test_the_usual_ops_are_in_the_kernel_registry(ops, dtype, oldest):
    registry = session.run(_registry, seconds=20)
    lacking = []
    for schema in onnx.defs.get_all_schemas_with_history():
        is_current = schema.name in ops and not schema.domain and schema.since_version <= 26
        if is_current and not schema.has_function:
            later = onnx.defs.get_schema(schema.name, max(oldest, schema.since_version))
            if not any(
                op == schema.name
                and low <= later.since_version <= high
                and (f"tensor({dtype})" in types or op in ("Shape", "Size"))
                for op, (low, high), types in registry
            ):
                lacking.append((schema.name, later.since_version))
    assert not lacking


@pytest.mark.parametrize(
    ("dtype", "call", "opset", "usual"),
    [
        ("float", "Relu (x)", 17, True),
        ("double", "Relu (x)", 17, False),
        ("int8", "Relu (x)", 17, False),
        ("int64", "Min (x, x)", 12, True),
        ("int64", "Min (x, x)", 11, False),
        ("bool", "And (x, x)", 12, True),
        ("bool", "Where (x, x, x)", 17, False),
    ],
)
def test_which_nodes_are_asked_about(dtype, call, opset, usual):
    (node,) = read(f"g ({dtype}[2] x) => (y) {{ y = {call} }}", opset=opset).graph.nodes
    assert cpu_kernels.is_usual(node) is usual


def test_no_rewrite_is_tried_on_a_node_that_contradicts_itself():
    text = f"g ({IMAGE} x) => (y) <{W}> {{ y = Conv <kernel_shape = [2, 3]> (x, w) }}"
    result = lint(text, "tidl-am69a", static=True)
    assert "kernel_shape is [2, 3]" in findings(result, "shape-conflict")[0].message

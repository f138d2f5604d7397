"""Sessions that fail after the provider has taken their nodes, and what `fix` does about them."""

import onnx
import pytest

import onnxlint
from tests.fix.support import applied, fixed
from tests.support import findings, lint, parse
from tests.vendors.coreml.support import ML, NN, graph

ROW = "float[1,64] x"
MATRIX = "float[64,64] w = {...}"
HALF = "float16[1,2,9,9] x"


@pytest.mark.parametrize(
    ("node", "options", "runs"),
    [
        ("MatMul(x, w)", NN, {"1.22": True, "1.23": False, "1.27": False, "1.28": True}),
        ("MatMul(x, w)", ML, {"1.23": False, "1.24": False, "1.25": None, "1.26": True}),
        ("Gemm(x, w)", ML, {"1.25": False, "1.27": False, "1.28": True}),
        ("Gemm<transB=1>(x, w)", ML, {"1.24": False, "1.27": True}),
        ("Min(x, w)", NN, {"1.24": True}),  # The CPU reads this weight.
    ],
)
def test_external_weights(tmp_path, node, options, runs):
    path = str(tmp_path / "m.onnx")
    onnx.save(parse(graph(ROW, f"y = {node}", MATRIX)), path, save_as_external_data=True)
    results = {r: onnxlint.lint(path, f"apple-ane@{r}", options=options, static=True) for r in runs}
    assert {release: result.runs for release, result in results.items()} == runs


@pytest.mark.parametrize(("is_raw", "offloaded"), [(False, 1), (True, 0)])
def test_the_noop_flag_depends_on_how_the_axes_are_stored(tmp_path, is_raw, offloaded):
    model = parse(graph(ROW, "y = ReduceSum<noop_with_empty_axes=1>(x, a)", "int64[1] a = {1}"))
    if is_raw:
        axes = model.graph.initializer[0]
        axes.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(axes), "a"))
    assert lint(model, "apple-ane", static=True).nodes.offloaded == offloaded
    assert fixed(tmp_path, model, "apple-ane").after.nodes.offloaded == 1


@pytest.mark.parametrize("options", [{}, {"graph_optimization": "disabled"}])
def test_a_constant_node_with_a_list_of_axes_is_not_raw_data(options):
    nodes = "a = Constant<value_ints=[1]>() y = ReduceSum<noop_with_empty_axes=1>(x, a)"
    assert lint(graph(ROW, nodes), "apple-ane", options=options, static=True).nodes.offloaded == 1


@pytest.mark.parametrize(("release", "runs"), [("1.23", True), ("1.24", None), ("1.25", True)])
def test_a_float16_model_with_float32_inputs_may_fail_as_a_neural_network(release, runs):
    text = graph(ROW, "a = Cast<to=10>(x) b = Relu(a) y = Cast<to=1>(b)")
    assert lint(text, f"apple-ane@{release}", static=True).runs is runs
    assert lint(text, f"apple-ane@{release}", options=ML, static=True).runs is True


def test_nothing_of_a_float32_program_is_eligible_or_checked_for_fp16():
    nodes = """k = Cast<to=9>(m) t = Tile(b, r) u = Where(t, x, low)
        w = Where(k, u, low) y = Softmax(w)"""
    constants = "float low = {-1e9}, int64[2] r = {1,2}"
    text = graph(f"{ROW}, float[1,64] m, bool[1,32] b", nodes, constants)
    result = lint(text, "apple-ane", options=ML)
    assert (result.nodes.offloaded, result.eligible.nodes) == (5, 0)
    assert [found.rule for found in result.findings if found.rule.startswith("fp16")] == []


@pytest.mark.parametrize(("inputs", "outputs", "count"), [(8, 17408, 0), (17408, 8, 1)])
def test_a_linear_layer_is_limited_on_the_axis_that_it_sums(inputs, outputs, count):
    weights = f"float16[{inputs},{outputs}] w = {{...}}"
    text = graph(f"float16[1,{inputs}] x", "y = MatMul(x, w)", weights)
    result = lint(text, "apple-ane-m3", options=ML, static=True)
    assert len(findings(result, "ineligible-op")) == count


SENTINEL = graph(
    f"{HALF}, int64[1] n",
    "e = Concat<axis=0>(n, end) a = Relu(x) y = Slice(a, zeros, e)",
    "int64[1] end = {9223372036854775807}, int64[2] zeros = {0,0}",
)
POOL = "kernel_shape=[2,2], strides=[2,2], ceil_mode=1"


@pytest.mark.parametrize(
    ("rewrite", "text"),
    [
        ("narrow-sentinels", SENTINEL),
        ("explicit-pads", graph(HALF, "y = AveragePool<kernel_shape=[2,2]>(x)")),
        ("clear-ceil-mode", graph(HALF, f'y = MaxPool<{POOL}, auto_pad="SAME_UPPER">(x)')),
        ("clear-ceil-mode", graph(HALF, f"y = MaxPool<{POOL}, pads=[1,1,0,0]>(x)")),
        (
            "norm-lower-rank",
            graph(
                "float16[1,2,3,4,5] x", "y = InstanceNormalization(x, c, c)", "float16[2] c = {...}"
            ),
        ),
        (
            "full-norm-parameters",
            graph(HALF, "y = LayerNormalization(x, c)", "float16[1,1,9] c = {...}"),
        ),
    ],
)
def test_fix_cures_the_session(tmp_path, rewrite, text):
    outcome = fixed(tmp_path, text, "apple-ane", options=ML)
    assert (outcome.before.runs, outcome.after.runs) == (False, True)
    assert findings(outcome.before, "session-failure")[0].fix == rewrite
    assert rewrite in applied(outcome)


def test_a_wide_constant_that_is_also_data_is_not_narrowed():
    text = SENTINEL.replace("=> (y)", "=> (y, e)")
    (found,) = findings(lint(text, "apple-ane", options=ML, static=True), "session-failure")
    assert found.fix is None


@pytest.mark.parametrize("node", ['y = Conv(x, w, "")', 'y, "" = MaxPool<kernel_shape=[2,2]>(x)'])
def test_fix_drops_a_blank_name_that_the_provider_counts(tmp_path, node):
    text = graph("float[1,2,8,8] x", node, "float[2,2,1,1] w = {...}")
    outcome = fixed(tmp_path, text, "apple-ane")
    assert (outcome.before.nodes.offloaded, outcome.after.nodes.offloaded) == (0, 1)
    assert applied(outcome) == ["drop-blank-names"]


@pytest.mark.parametrize(("release", "files"), [("1.22", 1), ("1.24", 1), ("1.28", 2)])
def test_fix_writes_one_file_only_for_a_release_that_needs_it(tmp_path, release, files):
    path, target = tmp_path / "m.onnx", f"apple-ane@{release}"
    onnx.save(parse(graph(ROW, "y = MatMul(x, w)", MATRIX)), path, save_as_external_data=True)
    written = fixed(tmp_path, path, target).files
    result = onnxlint.lint(str(written[0]), target, static=True)
    assert (len(written), result.runs, result.nodes.offloaded) == (files, True, 1)

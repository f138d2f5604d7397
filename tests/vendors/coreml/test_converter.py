import onnx
import pytest

from tests.support import findings, lint, parse
from tests.vendors.coreml.support import graph, with_output_types

X = "float[2,4] x"


def convert(model, **options):
    return convert_as_written(with_output_types(model), **options)


def convert_as_written(model, **options):
    return lint(model, "apple-ane", options={"route": "onnx2coreml", **options}, static=True)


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


@pytest.mark.parametrize(
    ("inputs", "nodes", "words"),
    [
        ("float x", "y = Relu(x)", "no scalar inputs"),
        ("float[0,2] x", "y = Relu(x)", "no empty inputs"),
        (f"{X}, float[1,1,1,1,1,1] z", "y = Relu(x)", "unused input"),
        (X, "y = Relu(a) a = Abs(x)", "not in running order"),
        (X, "y = Dropout(x)", "does not take Dropout"),
        (X, "a = Dropout(x) y = Identity(a)", "does not take Dropout"),
        (X, "a, y = Dropout(x)", "does not take Dropout"),
        (X, "a = NonZero(x) y = Shape(a)", "a NonZero decides"),
        ("float[2,2] x", "y = com.microsoft.Inverse(x)", "does not import com.microsoft"),
    ],
)
def test_what_it_refuses_in_a_whole_model(inputs, nodes, words):
    result = convert(graph(inputs, nodes))
    assert result.runs is False
    assert any(words in found.message for found in result.failing())


@pytest.mark.parametrize(
    "nodes", ["a = Relu(x) y = Dropout(a)", "a, mask = Dropout(x) y = Relu(a)", "y = NonZero(x)"]
)
def test_their_neighbours_convert(nodes):
    assert convert(graph(X, nodes)).runs is True


@pytest.mark.parametrize(("shape", "runs"), [("[2,4]", True), ("[]", False)])
def test_an_output_needs_a_rank(shape, runs):
    assert convert(f"g ({X}) => (float{shape} y) {{ y = Relu(x) }}").runs is runs


def test_it_does_not_expand_functions():
    model = parse(graph(X, "y = local.Twice(x)"), domains=["local"])
    text = '<domain: "local", opset_import: ["": 17]> Twice (a) => (b) { b = Add(a, a) }'
    model.functions.append(onnx.parser.parse_function(text))
    result = convert(model)
    assert result.runs is False
    assert "local functions" in result.failing()[0].message


def test_another_output_shape_is_an_error_in_a_model_that_runs():
    result = convert(graph(X, "y = MatMul(v, w)").replace(X, "float[4] v, float[2,4,3] w"))
    (found,) = findings(result, "changed-values")
    assert (result.runs, found.severity) == (True, "error")
    assert "gives [1, 3], where ONNX gives [2, 3]" in found.message


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda model: model.graph.output[0].ClearField("type"), "y is declared without a type"),
        (
            lambda model: model.graph.output[0].type.tensor_type.ClearField("elem_type"),
            "y is declared without a type",
        ),
        (lambda model: model.graph.ClearField("name"), "'name' of 'graph'"),
        (lambda model: setattr(model, "ir_version", 3), "not in graph input"),
        (lambda model: model.metadata_props.add(key="author"), "duplicate keys"),
        (lambda model: model.graph.input.add(name="w"), "'type' of 'value_info'"),
    ],
)
def test_it_refuses_what_the_checker_refuses_outside_the_nodes(spoil, words):
    model = parse(f"g ({X}) => (float[2,4] y) <float[4] w = {{...}}> {{ y = Add(x, w) }}")
    model.metadata_props.add(key="author")
    assert convert(model).runs is True
    spoil(model)
    with pytest.raises(onnx.checker.ValidationError):
        onnx.checker.check_model(model)
    result = convert_as_written(model)
    assert result.runs is False
    assert words in result.failing()[0].message


def test_an_ir_version_that_the_checker_may_not_know_is_left_open():
    text = graph(X, "y = Relu(x)")
    assert convert(parse(text, ir_version=onnx.IR_VERSION)).runs is True
    assert convert(parse(text, ir_version=onnx.IR_VERSION + 1)).runs is None


@pytest.mark.parametrize(
    ("side", "middle", "eligible"),
    [
        (3, "b = Identity(a)", 3),
        (3, "b = Transpose<perm=[0,1,4,2,5,3]>(a)", 3),
        (3, "b = Transpose<perm=[5,4,3,2,1,0]>(a)", 3),
        # The last two axes merge into one of 16,384 values, and then into a longer one.
        (128, "b = Transpose<perm=[0,1,3,2,4,5]>(a)", 3),
        (129, "b = Transpose<perm=[0,1,3,2,4,5]>(a)", 2),
        (129, "b = Transpose<perm=[0,1,4,2,5,3]>(a)", 3),
        (129, "t = Transpose<perm=[0,1,2,3,5,4]>(a) b = Transpose<perm=[0,1,3,2,5,4]>(t)", 3),
    ],
)
def test_a_chain_at_rank_6_is_judged_at_the_shapes_that_it_is_given(side, middle, eligible):
    shapes = f"int64[6] six = {{2,2,2,2,{side},{side}}}, int64[4] four = {{4,4,{side},{side}}}"
    nodes = f"a = Reshape(x, six) {middle} y = Reshape(b, four)"
    result = convert(graph(f"float[2,8,{side},{side}] x", nodes, shapes))
    assert (result.runs, result.eligible.nodes) == (True, eligible)
    assert not findings(result, "reshape-kernel-risk")

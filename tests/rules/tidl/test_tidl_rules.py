import pytest

from onnxlint import UsageError
from tests.support import findings, lint, messages
from tests.vendors.tidl.models import MEASURED, op, v

CHAIN = "g (float[2,4] x) => (float[2,4] y) { a = Relu (x) b = Tanh (a) y = Relu (b) }"
MODE, CORES = "advanced_options:inference_mode", "advanced_options:num_cores"


def on_cpu(options):
    layers = lint(CHAIN, MEASURED, options=options).layers
    return [layer.name for layer in layers if layer.place == "cpu"]


def test_allow_and_deny_lists():
    assert on_cpu({"deny_list:layer_type": "Relu, Sigmoid"}) == ["a", "y"]
    assert on_cpu({"deny_list": "Tanh"}) == on_cpu({"deny_list:layer_name": "b"}) == ["b"]
    assert on_cpu({"allow_list:layer_name": "a,b"}) == ["y"]
    with pytest.raises(UsageError, match="not both"):
        on_cpu({"allow_list:layer_name": "a", "deny_list:layer_type": "Tanh"})


def test_a_listed_name_that_matches_no_node():
    result = lint(CHAIN, MEASURED, options={"deny_list:layer_name": "b,c"})
    assert messages(result, "option-mismatch") == [
        "deny_list:layer_name names 'c', but TIDL sees no such node"
    ]


def test_a_qdq_model_imports_only_when_declared():
    text = """g (float[1,1,4,4] x) => (float[1,2,4,4] y)
        <int8[2,1,1,1] q = {1, 2}, float s = {0.1}> {
        w = DequantizeLinear (q, s) y = Conv (x, w) }"""
    declared = lint(text, MEASURED, options={"advanced_options:prequantized_model": 1})
    assert (declared.runs, declared.nodes.offloaded, declared.memory.weights) == (True, 2, 2)
    assert lint(text, MEASURED).runs is False


@pytest.mark.parametrize(("cores", "expected"), [(2, 0), (4, 1)])
def test_throughput_mode_needs_a_batch_for_each_core(cores, expected):
    result = lint(CHAIN, MEASURED, options={MODE: 1, CORES: cores})
    assert len(findings(result, "option-mismatch")) == expected


def test_latency_mode_is_not_for_attention():
    options = {MODE: 2, CORES: 4}
    assert findings(
        lint(op("MatMul", v(4, 4), v(4, 4)), MEASURED, options=options), "option-mismatch"
    )
    assert not findings(lint(CHAIN, MEASURED, options=options), "option-mismatch")
    with pytest.raises(UsageError, match="at most"):
        lint(CHAIN, "tidl-am68a", options=options)


@pytest.mark.parametrize(
    ("rows", "bits", "fires"), [(448, 8, False), (449, 8, True), (225, 16, True)]
)
def test_large_activation_fires_above_l2(rows, bits, fires):
    result = lint(op("Softmax", v(rows, 1024)), MEASURED, options={"tensor_bits": bits})
    confidences = [found.confidence for found in findings(result, "large-activation")]
    assert confidences == (["low"] if fires else [])


def test_a_float16_tensor_cannot_enter_a_subgraph():
    result = lint(op("Relu", v(4, dtype="float16")), MEASURED)
    assert (result.runs, findings(result, "subgraph-limit")[0].cause) == (False, "input-type")


@pytest.mark.parametrize(("count", "expected"), [(128, 0), (129, 1)])
def test_too_many_outputs_before_the_newest_release(count, expected):
    outputs = ", ".join(f"float[4] y{index}" for index in range(count))
    body = " ".join(f"y{index} = Relu (x)" for index in range(count))
    result = lint(f"g (float[4] x) => ({outputs}) {{ {body} }}", MEASURED)
    assert len(findings(result, "subgraph-limit")) == expected


@pytest.mark.parametrize(
    ("target", "bits", "expected"), [("am62a", 16, 1), ("am62a", 8, 0), ("am67a", 16, 0)]
)
def test_the_16_bit_hang_is_reported_for_one_soc(target, bits, expected):
    result = lint(CHAIN, f"tidl-{target}", options={"tensor_bits": bits})
    assert len(findings(result, "known-fault")) == expected


def test_a_dynamic_batch_is_one_error_that_names_the_flag():
    (found,) = lint(CHAIN.replace("[2,", "[batch,"), "tidl-am69a").findings
    assert (found.rule, found.severity, len(found.nodes)) == ("dynamic-shape", "error", 3)
    assert "--dim batch=1" in found.help


def test_a_finding_names_the_release_that_cures_it():
    (found,) = findings(lint(op("Neg", v(4)), "tidl-am69a@10.0"), "unsupported-op")
    assert found.cured_in == "11.0"


@pytest.mark.parametrize(("name", "count"), [("Conv", 0), ("relu", 1)])
def test_a_denied_type_must_exist(name, count):
    model = "g (float[1,2] x) => (float[1,2] y) { y = Relu (x) }"
    result = lint(model, "tidl-am69a", options={"deny_list:layer_type": name})
    assert len(findings(result, "option-mismatch")) == count


def test_a_file_without_stored_shapes_gets_a_note():
    (found,) = findings(lint(CHAIN, MEASURED), "missing-shape")
    assert (found.severity, found.cause) == ("note", "not-stored")
    stored = CHAIN.replace("{ a =", "<float[2,4] a, float[2,4] b> { a =")
    assert not findings(lint(stored, MEASURED), "missing-shape")


@pytest.mark.parametrize(
    ("body", "bits", "expected"),
    [
        ("t = Tanh (x)  y = Clip (t, zero, six)", 8, [("lone-clip", "note")]),
        ("t = Tanh (x)  y = Clip (t, zero, six)", 16, [("lone-clip", "warning")]),
        ("t = Conv (x, w)  y = Clip (t, zero, six)", 16, []),
        ("t = Conv (x, w)  y = HardSigmoid (t)", 16, [("wide-hard-sigmoid", "warning")]),
        ("t = Conv (x, w)  y = HardSigmoid (t)", 8, []),
    ],
)
def test_a_fault_that_turns_on_the_scales_is_reported_as_a_risk(body, bits, expected):
    model = f"""g (float[1,2,4,4] x) => (float[1,2,4,4] y)
        <float zero = {{0}}, float six = {{6}}, float[2,2,1,1] w = {{1, 2, 3, 4}}> {{ {body} }}"""
    found = findings(lint(model, MEASURED, options={"tensor_bits": bits}), "known-fault")
    assert [(one.cause, one.severity) for one in found] == expected

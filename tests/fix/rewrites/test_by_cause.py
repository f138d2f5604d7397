"""The rewrites that go by the cause of a finding. `fix` itself compares the outputs."""

import onnx
import pytest

from tests.fix.support import TIDL, applied, fixed, offered

INTEL = "intel-igpu"
LOOP = """g (float[2] x, float[2] u, bool go) => (float[2] y) <int64 n = {{3}}> {{
    y = Loop (n, go, x) <body = b (int64 i, bool k, float[2] {}) => ({}, float[2] o) {{ {} }}>
}}"""
BODIES = {
    "if": """g (float[2,8] x, bool[1,1] k) => (float[2,8] y) {
        y = If (k) <then_branch = t () => (float[2,8] a) { a = Relu (x) },
                    else_branch = e () => (float[2,8] c) { c = Sin (x) }> }""",
    "condition": LOOP.format(
        "v", "bool more", "more = Identity (k)  a = Add (v, u)  o = Where (k, a, u)"
    ),
    "passed on and read": LOOP.format("v", "bool k", "a = Add (v, u)  o = Where (k, a, u)"),
    "shadowed": LOOP.format("x", "bool more", "more = Identity (k)  o = Add (x, u)"),
    "scan": """g (float[2] s, float[3,2] x, float[2] u, float[2] w) => (float[2] y, float[3,2] z) {
        y, z = Scan (s, x) <num_scan_inputs = 1,
            body = b (float[2] a, float[2] v) => (float[2] sum, float[2] o) {
                m = Mul (a, w)  sum = Add (m, v)  o = Sub (sum, u) }> }""",
    "scan without states": """g (float[3,2] x, float[2] u) => (float[3,2] z) {
        z = Scan (x) <num_scan_inputs = 1,
            body = b (float[2] v) => (float[2] o) { o = Sub (v, u) }> }""",
    "nested": LOOP.format(
        "x",
        "bool more",
        """more = Identity (k)
        o = Loop (n, go, x) <body = c (int64 j, bool l, float[2] v) => (bool l, float[2] p) {
            p = Add (v, u) }>""",
    ),
}
QUANTISED = """g (float[1,4,8,8] f) => (float[1,4,8,8] y) <float s = {{0.1}}, uint8 z = {{3}}> {{
    x = QuantizeLinear (f, s, z)  q = com.microsoft.{}  y = DequantizeLinear (q, s, z)
}}"""
CONTRIB = {
    "leaky": QUANTISED.format("QLinearLeakyRelu (x, s, z, s, z)"),
    "leaky without zero points": QUANTISED.format('QLinearLeakyRelu (x, s, "", s, "")'),
    "pool": QUANTISED.format("QLinearAveragePool <kernel_shape = [1, 1]> (x, s, z, s)"),
    "rotary": """g (float[1,2,4,8] x) => (float[1,2,4,8] y)
        <int64[1,4] p = {0, 1, 2, 3}, float[4,4] c = {...}> {
        y = com.microsoft.RotaryEmbedding (x, p, c, c) }""",
}
IN_CONTEXT = {
    "two readers of a resize": """g (float[1,4,8] x, float[1,4,16] u) => (y, z)
        <float[3] s = {1, 1, 2}, float[4,4,3] w = {...}> {
        r = Resize (x, , s)  a = Relu (r)  y = Conv (a, w)  z = Add (r, u) }""",
    "activation": """g (uint8[2,4] x) => (y) <uint8 low = {1}, uint8 high = {60}> {
        a = Mul (x, x)  y = Clip (a, low, high) }""",
    "product": """g (float[2,2,2,2,2,2,3] x) => (y)
        <float[3,4] w = {...}, int64[3] merged = {32, 2, 3}, int64[7] split = {2,2,2,2,2,2,4}> {
        r = Reshape (x, merged)  m = MatMul (r, w)  y = Reshape (m, split) }""",
    "depthwise": """g (float[1,8,16] x, float[5,1,8] u) => (y, z)
        <float[8,1,3] w = {...}, float[1,16,8] a = {...}, float[1,16,4] b = {...}> {
        r = Relu (x)  y = Conv <group = 8> (r, w)  z = LSTM <hidden_size = 4> (u, a, b) }""",
}
CASES = [
    pytest.param(rewrite, text, id=name)
    for rewrite, texts in (
        ("plain-bodies", BODIES),
        ("complete-contrib-ops", CONTRIB),
        ("respell-in-context", IN_CONTEXT),
    )
    for name, text in texts.items()
]


@pytest.mark.parametrize(("rewrite", "text"), CASES)
def test_the_model_then_compiles_and_computes_the_same(tmp_path, rewrite, text):
    outcome = fixed(tmp_path, text, INTEL, opset=19, domains=["com.microsoft"])
    assert offered(outcome) == {rewrite}
    assert applied(outcome)[-1] == rewrite
    assert (outcome.before.runs, outcome.after.runs) == (False, True)
    assert not outcome.verification.doubt
    assert outcome.verification.whole.relative < 1e-5


def test_an_attention_gets_a_bias_and_keeps_its_second_output(tmp_path):
    text = """g (float[1,8,16] x) => (float[1,8,16] y, float[2,1,2,8,8] present)
        <float[16,48] w = {...}> { y, present = com.microsoft.Attention <num_heads = 2> (x, w) }"""
    fixed(tmp_path, text, INTEL, domains=["com.microsoft"])
    graph = onnx.load(tmp_path / "fixed.onnx").graph
    (bias,) = (one for one in graph.initializer if one.name == graph.node[0].input[2])
    assert onnx.numpy_helper.to_array(bias).tolist() == [0] * 48
    assert graph.node[0].output == ["y", "present"]


def test_long_names_that_end_alike_stay_apart(tmp_path):
    first, second = "a" + "n" * 600, "b" + "n" * 600
    text = f"""g (float[1,4,8,8] x) => (y) {{
        [{first}] {first} = Relu (x)
        [{second}] {second} = Tanh ({first})
        y = Add ({first}, {second})
    }}"""
    outcome = fixed(tmp_path, text, TIDL)
    assert (applied(outcome), outcome.after.failing("warning")) == (["shorten-names"], [])
    nodes = onnx.load(tmp_path / "fixed.onnx").graph.node
    assert len({node.name for node in nodes}) == len({node.output[0] for node in nodes}) == 3


def test_the_long_name_of_an_output_stays(tmp_path):
    name = "n" * 600
    outcome = fixed(tmp_path, f"g (float[1,4,8,8] x) => ({name}) {{ {name} = Relu (x) }}", TIDL)
    assert (offered(outcome), applied(outcome)) == (set(), [])

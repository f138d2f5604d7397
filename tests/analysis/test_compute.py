import pytest

from onnxlint.analysis.compute import count_macs, share
from tests.support import read


@pytest.mark.parametrize(
    ("inputs", "call", "expected"),
    [
        ("float[1,4,8,8] a, float[6,2,3,3] b", "Conv <group = 2> (a, b)", 6 * 6 * 6 * 2 * 9),
        ("float[1,4,8,8] a, float[4,5,2,2] b", "ConvTranspose (a, b)", 4 * 64 * 5 * 4),
        ("float[7,2,3] a, float[3,5] b", "MatMul (a, b)", 7 * 2 * 3 * 5),
        ("float[3,2] a, float[3,5] b", "Gemm <transA = 1> (a, b)", 2 * 3 * 5),
        ("float[7,2,3] a, float[7,3,5] b", 'Einsum <equation = "...ij,...jk"> (a, b)', 210),
        ("float[9,2,3] a, float[1,16,3] b, float[1,16,4] c", "LSTM (a, b, c)", 18 * 16 * 7),
        ("float[N,3] a, float[3,5] b", "MatMul (a, b)", None),
        ("float[N,3] a", "Relu (a)", 0),
    ],
)
def test_macs(inputs, call, expected):
    assert count_macs(read(f"g ({inputs}) => (float[] y) {{ y = {call} }}").graph) == [expected]


def test_share_is_known_only_where_the_counts_allow():
    nodes = read("g (float x) => (float y) { a = Neg (x)  b = Neg (a)  y = Neg (b) }").graph.nodes
    assert share([3, 1, 0], nodes[:1]) == 0.75
    assert share([None, 0, 0], nodes[:1]) == 1
    assert share([None, 1, 0], nodes[:1]) is None
    assert share([0, 0, 0], nodes[:1]) is None
    assert share([None, None, 0], []) == 0


@pytest.mark.parametrize(("trips", "expected"), [(10, 80), (2**63 - 1, None)])
def test_a_loop_counts_as_often_as_it_runs(trips, expected):
    graph = read(f"""g (float[2,2] x) => (float[] y) <int64 n = {{{trips}}}> {{
        y = Loop (n, "", x) <body = b (int64 i, bool go, float[2,2] a) => (bool on, float[2,2] z) {{
            on = Identity (go)  z = MatMul (a, a)
        }}>
    }}""").graph
    assert count_macs(graph) == [expected]
    assert graph.resolved.outputs[0].shape == (2, 2)

"""Each vendor's usual problems: the lint offers the rewrite, `fix` applies it, and it is enough."""

import pytest

from onnxlint.diagnose.comparison import compare
from tests.fix.support import ML_PROGRAM, TIDL, applied, fixed, offered

IMAGE = "float[1,4,8,8] x"
SHUFFLE = """s = Constant <value_ints = [1, 2, 2, 2, 4, 4]> ()
    t = Constant <value_ints = [1, 2, 8, 8]> ()
    a = Reshape (x, s)
    b = Transpose <perm = [0, 1, 4, 2, 5, 3]> (a)
    c = Reshape (b, t)
    y = Relu (c)"""


def ints(name, *values):
    return f"{name} = Constant <value_ints = {list(values)}> ()\n"


def scales(*values):
    return f"s = Constant <value_floats = {[float(value) for value in values]}> ()\n"


# The rewrite, the inputs and weights, and the nodes.
ON_TIDL = [
    ("max-pool-steps", IMAGE, "y = MaxPool <kernel_shape = [9, 9], pads = [4, 4, 4, 4]> (x)"),
    ("global-pool-steps", "float[1,4,33,32] x", "y = GlobalAveragePool (x)"),
    ("average-pool-steps", IMAGE, "y = AveragePool <kernel_shape = [4, 4], strides = [4, 4]> (x)"),
    ("reduce-steps", IMAGE, "y = ReduceMean <axes = [2, 3]> (x)"),
    (
        "slice-steps",
        IMAGE,
        ints("a", 1, 1) + ints("b", 5, 5) + ints("c", 2, 3) + "y = Slice (x, a, b, c)",
    ),
    ("softmax-last-axis", IMAGE, "y = Softmax <axis = 1> (x)"),
    ("argmax-on-channels", IMAGE, "y = ArgMax <axis = 1, keepdims = 0> (x)"),
    ("plain-gemm", "float[2,4] x; float[4,3] w", "y = Gemm <alpha = 0.5> (x, w)"),
    (
        "einsum-as-matmul",
        "float[2,4] x; float[3,4] w",
        'y = Einsum <equation = "ik,jk->ij"> (x, w)',
    ),
    ("gather-as-slices", IMAGE, ints("i", 5, 0, 1) + "y = Gather <axis = 3> (x, i)"),
    ("tile-as-concat", IMAGE, ints("r", 1, 2, 1, 1) + "y = Tile (x, r)"),
    ("conv-2d", "float[1,4,9] x; float[4,4,3] w", "y = Conv <strides = [2]> (x, w)"),
    (
        "conv-square-kernel",
        f"{IMAGE}; float[4,4,6,6] w",
        "y = Conv <strides = [2, 2], pads = [2, 2, 2, 2]> (x, w)",
    ),
    ("conv-then-subsample", f"{IMAGE}; float[4,4,3,3] w", "y = Conv <strides = [2, 1]> (x, w)"),
    ("conv-tiles", "float[1,4,16,16] x; float[4,4,9,9] w", "y = Conv (x, w)"),
    (
        "sub-pixel-conv",
        f"{IMAGE}; float[4,4,8,8] w",
        "y = ConvTranspose <strides = [4, 4], pads = [2, 2, 2, 2]> (x, w)",
    ),
    ("resize-nearest", IMAGE, scales(1, 1, 3, 3) + "y = Resize (x, , s)"),
    ("resize-as-matmul", IMAGE, scales(1, 1, 3, 3) + 'y = Resize <mode = "linear"> (x, , s)'),
    ("drop-no-op", IMAGE, "a = Relu (x)\n b = Identity (a)\n y = Relu (b)"),
    ("arithmetic", IMAGE, "y = Reciprocal (x)"),
    ("spell-norm", IMAGE, "y = ReduceL2 <axes = [1]> (x)"),
]
ON_APPLE = [
    ("explicit-pads", f"{IMAGE}; float[4,4,1,1] w", "y = Conv (x, w)"),
    ("hard-swish", IMAGE, "y = HardSwish (x)"),
    ("arithmetic", IMAGE, "y = Neg (x)"),
    ("as-reshape", IMAGE, "a = Flatten (x)\n y = Relu (a)"),
    (
        "pad-as-concat",
        IMAGE,
        ints("p", 0, 0, 2, 2, 0, 0, 2, 2) + 'y = Pad <mode = "reflect"> (x, p)',
    ),
    ("depth-to-space", "float[1,8,4,4] x", SHUFFLE),
    (
        "low-rank-transpose",
        "float[1,8,4,4] x",
        SHUFFLE.replace("0, 1, 4, 2, 5, 3", "0, 1, 3, 2, 5, 4"),
    ),
    ("spell-activation", IMAGE, "y = Softsign (x)"),
]
ON_NEURAL_NETWORK = [
    ("flat-matmul", "float[1,8,4] x; float[4,4] w", "y = MatMul (x, w)"),
    ("concat-on-channels", "float[1,8,4] x", "y = Concat <axis = 2> (x, x)"),
    ("explicit-pad-value", IMAGE, ints("p", 0, 0, 1, 1, 0, 0, 1, 1) + "y = Pad (x, p)"),
]
ON_INTEL = [
    (
        "resize-higher-rank",
        "float[1,4,n] x",
        scales(1, 1, 2) + 'y = Resize <mode = "linear"> (x, , s)',
    ),
    (
        "merge-broadcast-axes",
        "bool[2,2,2,2,2,2] c, float[2,2,2,2,2,2] x",
        "n = Neg (x)\n y = Where (c, x, n)",
    ),
    ("merge-idle-axes", "float[2,2,2,2,2,3] x", "y = LogSoftmax (x)"),
    ("widen-data", "bool[3,3] x", "i = Constant <value = int64[1,1] {2}> ()\n y = GatherND (x, i)"),
    ("integer-arithmetic", "int32[3] x", "y = BitwiseNot (x)"),
]
CASES = [
    pytest.param(target, options, *case, id=f"{target}-{case[0]}")
    for target, options, cases in (
        (TIDL, {}, ON_TIDL),
        ("apple-ane", ML_PROGRAM, ON_APPLE),
        ("apple-ane", {}, ON_NEURAL_NETWORK),
        ("intel-igpu", {}, ON_INTEL),
    )
    for case in cases
]


@pytest.mark.parametrize(("target", "options", "rewrite", "operands", "nodes"), CASES)
def test_the_offered_rewrite_cures_it(tmp_path, target, options, rewrite, operands, nodes):
    inputs, _, weights = operands.partition("; ")
    stored = f"<{weights} = {{...}}>" if weights else ""
    opset = 18 if "Bitwise" in nodes else 17
    outcome = fixed(
        tmp_path,
        f"g ({inputs}) => (y) {stored} {{ {nodes} }}",
        target,
        options=options,
        opset=opset,
    )
    assert offered(outcome) - {"--with float16"} == {rewrite}
    assert compare(outcome.before, outcome.after).regressions == []
    assert applied(outcome) == [rewrite]
    after = outcome.after
    assert (after.runs, after.nodes.offloaded, len(after.subgraphs)) == (True, after.nodes.total, 1)
    check = outcome.verification
    assert check.whole or "the same on every probe" in check.doubt  # As with an integer setting.
    assert (check.whole or check.in_regions).relative < 1e-5


@pytest.mark.parametrize(
    ("node", "rewrite"),
    [
        ("Conv <group = 4> (t, each)", "conv-square-kernel"),
        ("Conv <group = 4, strides = [2, 2]> (t, each)", "conv-square-kernel"),
        ("Conv <group = 4, pads = [4, 0, 4, 0]> (t, column)", "conv-tiles"),
        ("ReduceL2 <axes = [3]> (t)", "spell-norm"),
        ("ReduceL2 <axes = [2, 3]> (t)", "spell-norm"),
    ],
)
def test_an_older_release_gets_a_form_that_it_has(tmp_path, node, rewrite):
    text = f"""g (float[1,4,8,8] x) => (y)
        <float[4,1,1,1] each = {{1, 2, 3, 4}}, float[4,1,9,1] column = {{...}}> {{
        t = Tanh (x)  n = {node}  y = Tanh (n)
    }}"""
    outcome = fixed(tmp_path, text, "tidl-am62a@11.0")
    assert applied(outcome) == [rewrite]
    assert outcome.after.nodes.offloaded == outcome.after.nodes.total

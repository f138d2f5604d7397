"""`fix` cures TIDL's faults, and never trades a split for one."""

from typing import get_args

import onnx
import pytest

from onnxlint.cli.fix_report import report_blocks
from onnxlint.fix.expression import op
from onnxlint.fix.rewrites import elementwise
from onnxlint.report.terminal import Terminal
from onnxlint.settings import Settings
from onnxlint.vendors.tidl.facts import FaultName
from tests.fix.support import TIDL, allow_only, applied, fixed
from tests.support import lint
from tests.vendors.tidl import test_faults as vendor

AFTER_TANH = """g (float[1,4,8,8] x) => (y) <
    float[4,4,3,3] w = {{...}}, float[4,1,3,3] each = {{...}}, float[4,4,2,2] two = {{...}},
    float[4,1,1,1] one = {{...}},
    float[4,1,1] c = {{1, 2, 3, 4}}, float[8] row = {{1, 2, 3, 4, 5, 6, 7, 8}}, int64 n = {{2}},
    int64[8] same = {{0, 0, 0, 0, 0, 0, 1, 1}}, float zero = {{0}}, float square = {{2}}
> {{
    t = Tanh (x)
    {}
}}"""
PREFOLDED = "a = Mul (t, c)\n y = Conv <group = 4, pads = [1, 1, 1, 1], strides = [{}]> (a, each)"
CURES = [
    ("constant-node", "fold-constants", "k = Sqrt (c)\n y = Mul (t, k)"),
    ("layernorm-no-bias", "zero-bias", "y = LayerNormalization <axis = -1> (t, row)"),
    ("shared-sigmoid", "own-copy", "s = Sigmoid (t)\n m = Mul (t, s)\n y = Add (m, s)"),
    ("boundary-type", "cast-in-steps", "y = Cast <to = 10> (t)"),
    ("prefold-grouped", "merge-affine", PREFOLDED.format("1, 1")),
    ("prefold-padded", "reshape-before", "a = Add (t, c)\n y = Conv <pads = [1, 1, 1, 1]> (a, w)"),
    ("div-constant-first", "constant-last", "y = Div (row, t)"),
    ("sub-constant-first", "constant-last", "y = Sub (row, t)"),
    ("pow-operand", "float-exponent", "y = Pow (t, n)"),
    ("conv-begin-pad", "equal-pads", "y = Conv <pads = [1, 1, 0, 0]> (t, w)"),
    ("conv-end-pad", "equal-pads", "y = Conv <pads = [0, 0, 2, 1]> (t, w)"),
    (
        "channel-scale-padded",
        "pad-before-conv",
        "y = Conv <group = 4, pads = [1, 1, 1, 1]> (t, one)",
    ),
    ("conv-2x2-padded", "pad-before-conv", "y = Conv <pads = [1, 1, 1, 1]> (t, two)"),
    (
        "pool-shift",
        "repeat-edges",
        "y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [0, 0, 0, 1]> (t)",
    ),
    ("pad-then-conv", "merge-pad", "p = Pad (t, same)\n y = Conv <strides = [2, 2]> (p, w)"),
    (
        "reduce-pair",
        "reshape-before",
        "m = ReduceMean <axes = [3]> (t)\n y = ReduceMean <axes = [2]> (m)",
    ),
    (
        "norm-after-unsigned",
        "negate-norm",
        "r = Relu (t)\n y = LayerNormalization <axis = -1> (r, row, row)",
    ),
    ("clip-open", "arithmetic", "y = Clip (t, zero)"),
    (
        "gelu-look-alike",
        "reshape-before",
        "s = Mul (t, c)\n e = Erf (s)\n a = Add (e, c)\n p = Mul (t, a)\n y = Mul (p, c)",
    ),
    (
        "layernorm-look-alike",
        "reshape-before",
        "m = ReduceMean <axes = [3]> (t)\n d = Sub (m, t)\n p = Pow (d, square)\n"
        "v = ReduceMean <axes = [3]> (p)\n a = Add (v, c)\n r = Sqrt (a)\n y = Div (d, r)",
    ),
    (
        "norm-margin",
        "norm-apart",
        "l = LayerNormalization <axis = -1> (t, row, row)\n"
        "k = Conv <pads = [1, 1, 1, 1]> (t, w)\n y = Add (l, k)",
    ),
]


def faults(result):
    rules = ("compile-failure", "wrong-result")
    return {found.cause: found.fix for found in result.findings if found.rule in rules}


@pytest.mark.parametrize(("fault", "rewrite", "nodes"), CURES, ids=[case[0] for case in CURES])
def test_the_offered_rewrite_cures_the_fault(tmp_path, fault, rewrite, nodes):
    outcome = fixed(tmp_path, AFTER_TANH.format(nodes))
    assert faults(outcome.before) == {fault: rewrite}
    assert applied(outcome) == [rewrite]
    assert (faults(outcome.after), outcome.after.runs) == ({}, True)


@pytest.mark.parametrize(
    ("fault", "rewrite", "nodes"),
    [
        ("concat-outer-axes", "concat-at-rank-3", "y = Concat <axis = 2> (t, x)"),
        (
            "block-as-batch",
            "low-rank-transpose",
            "k = Conv (t, w)\n y = DepthToSpace <blocksize = 2> (k)",
        ),
    ],
)
def test_the_offered_rewrite_cures_a_fault_of_the_batch(tmp_path, fault, rewrite, nodes):
    text = AFTER_TANH.format(nodes).replace("[1,4,8,8]", "[2,4,8,8]")
    outcome = fixed(tmp_path, text)
    assert faults(outcome.before) == {fault: rewrite}
    assert (applied(outcome), faults(outcome.after)) == ([rewrite], {})


NO_EXACT_CURE = {
    "integer-data": "the integers are an input, which must stay",
    "integer-sum": "the integers are an input, which must stay",
    "large-batch": "the batch is that of an input",
    "pool-extra-window": "runtimes disagree on the size of the output, so the user must choose",
    "softmax-pair": "dropping one changes the values; a deny list cures it",
    "topk-arithmetic": "other indices pick other values; a deny list cures it",
    "topk-indices-leave": "a deny list cures it",
}
NORM_AT_OPSET_18 = (
    vendor.norm(3).replace("<axes = [3]> (x)", "(x, i3)").replace("<axes = [3]> (p)", "(p, i3)")
)
OLD_FIRMWARE = {"advanced_options:c7x_firmware_version": "10_00_08_00"}
EVERY_FAULT = {name: (pair[0], {}) for name, pair in vendor.MODELS.items()} | {
    "softmax-old-axis": (vendor.text("y = Softmax <axis = 2> (x)"), {"opset": 11}),
    "layernorm-opset18": (vendor.text(NORM_AT_OPSET_18), {"opset": 18}),
    "gelu-old-firmware": (vendor.text(vendor.gelu()), {"options": OLD_FIRMWARE}),
    "unsigned-gemm": (vendor.text(f"t = Tanh(x)  {vendor.GEMM_RELU}"), {"options": vendor.WIDE}),
}


def test_every_fault_is_tried_but_the_one_whose_cure_is_that_of_the_split():
    assert set(get_args(FaultName)) - EVERY_FAULT.keys() == {"qdq-split"}


@pytest.mark.parametrize("fault", EVERY_FAULT)
def test_fix_cures_every_fault_that_has_an_exact_cure(tmp_path, fault):
    text, settings = EVERY_FAULT[fault]
    outcome = fixed(tmp_path, text, settings=Settings(static=True), **settings)
    assert list(faults(outcome.before)) == [fault]
    assert list(faults(outcome.after)) == ([fault] if fault in NO_EXACT_CURE else [])


def test_a_new_patch_convolution_has_the_bias_that_tidl_always_reads(tmp_path):
    text = """g (float[1,8,16,20] x) => (y) <float[4,8,8,8] w = {...}> {
        y = Conv <strides = [8, 8]> (x, w) }"""
    assert applied(fixed(tmp_path, text)) == ["whole-patches"]
    assert len(onnx.load(tmp_path / "fixed.onnx").graph.node[-1].input) == 3


def test_a_scatter_does_not_take_the_form_that_tidl_accepts_and_cannot_import(tmp_path):
    text = """g (float[4] x, int64[6,1] i, float[6] u) => (y) {
        y = ScatterND <reduction = "mul"> (x, i, u) }"""
    assert applied(fixed(tmp_path, text)) == []


def test_an_int8_input_is_cast_on_the_cpu(tmp_path):
    text = "g (int8[1,4,8,8] x) => (y) { a = Cast <to = 1> (x)\n y = Tanh (a) }"
    outcome = fixed(tmp_path, text)
    assert (outcome.before.runs, outcome.after.runs) == (False, True)
    assert outcome.after.nodes.offloaded == 1


def test_a_spelling_that_lands_on_a_fault_gives_way_to_the_next(tmp_path, monkeypatch):
    def reciprocal(node):
        yield op("Div", 1, node.inputs[0])
        yield op("Pow", node.inputs[0], -1)

    monkeypatch.setattr(elementwise, "arithmetic", reciprocal)
    outcome = fixed(tmp_path, AFTER_TANH.format("y = Reciprocal (t)"))
    assert (applied(outcome), faults(outcome.after)) == (["arithmetic"], {})


def test_a_spelling_is_used_if_another_rewrite_cures_the_fault_that_it_lands_on(tmp_path):
    outcome = fixed(tmp_path, AFTER_TANH.format(PREFOLDED.format("2, 1")))
    assert applied(outcome) == ["conv-then-subsample", "merge-affine"]
    assert outcome.after.failing("warning") == []


def test_a_split_is_not_traded_for_a_fault(tmp_path, monkeypatch):
    text = AFTER_TANH.format(PREFOLDED.format("2, 1"))
    assert {found.fix for found in lint(text, TIDL).findings} == {None}
    allow_only(monkeypatch, "conv-then-subsample")
    outcome = fixed(tmp_path, text)
    assert (applied(outcome), faults(outcome.after)) == ([], {})
    assert outcome.declined == {"conv-then-subsample": "it would lead to the fault prefold-grouped"}


def test_the_report_names_the_option_for_a_fault_that_remains(tmp_path, monkeypatch):
    allow_only(monkeypatch, "conv-then-subsample")
    outcome = fixed(tmp_path, AFTER_TANH.format(PREFOLDED.format("1, 1")))
    *_, advice, _wrote = report_blocks(outcome, Terminal())
    assert "pre_batchnorm_fold=0" in " ".join(advice)

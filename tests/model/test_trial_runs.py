"""Unusual nodes on the CPU are run alone, unless made-up values could be at fault."""

import pytest

from onnxlint.model import trial_runs
from tests.support import findings, lint, read

UNPOOL = "y = MaxUnpool <kernel_shape = [2, 2], strides = [2, 2]> (x, i)"


def refusals(inputs, nodes, constants="int64 unused = {0}"):
    model = read(f"g ({inputs}) => (y) <{constants}> {{ {nodes} }}", opset=18)
    return [why for _, why in trial_runs.refused_operands(model, model.graph.resolved.nodes)]


@pytest.mark.parametrize(("width", "runs"), [(2, True), (3, False)])
def test_a_refusal_stops_the_model(width, runs):
    text = f"g (float[1,1,2,2] x, int64[1,1,2,{width}] i) => (y) {{ {UNPOOL} }}"
    result = lint(text, "tidl-am69a", static=True)
    assert result.runs is runs
    assert [found.nodes for found in findings(result, "missing-kernel")] == (
        [] if runs else [["y"]]
    )


@pytest.mark.parametrize(
    ("inputs", "nodes"),
    [
        ("int32 a, int32 b, int32 c", "y = Range (a, b, c)"),
        ("float[1,1,2,2] x, float[4] s", 'y = Resize <mode = "cubic"> (x, "", s)'),
        ("int64[3] i, float depth, float[2] v", "y = OneHot (i, depth, v)"),
        ("int32[2,2] a, int32[2,2] b", "y = Mod (a, b)"),
        ("uint8[2,2] a, uint8[2,2] b", "y = Mod (a, b)"),
        ("float[1,5,5] x, int64[2] image, int64[2] block", "y = Col2Im (x, image, block)"),
        ("float[1,1,2,2] x, int64[1,1,2,2] i, int64[4] s", UNPOOL.replace("i)", "i, s)")),
        ("float[2,3] x, int64[2] labels", "y = SoftmaxCrossEntropyLoss (x, labels)"),
        ("float[2,2] x, float ratio, bool train", "y = Dropout (x, ratio, train)"),
    ],
)
def test_made_up_values_cause_no_refusal(inputs, nodes):
    assert refusals(inputs, nodes) == []


@pytest.mark.parametrize("is_small", [True, False])
def test_a_large_node_is_not_run(is_small):
    rows = trial_runs.MOST_ELEMENTS // 13 + (0 if is_small else 1)  # Each has 2 + 3 + 8 elements.
    assert bool(refusals(f"float[1,1,{rows},2] x, int64[1,1,{rows},3] i", UNPOOL)) is is_small


def test_a_node_in_a_branch_that_may_not_run_is_not_tried():
    text = f"""g (float[1,1,2,2] x, int64[1,1,2,3] i, bool c) => (z) {{
        z = If <then_branch = t () => (float[1,1,4,4] y) {{ {UNPOOL} }},
                else_branch = e () => (float[1,1,2,2] b) {{ b = Relu (x) }}> (c) }}"""
    assert not findings(lint(text, "tidl-am69a", static=True), "missing-kernel")

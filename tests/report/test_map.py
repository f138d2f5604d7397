"""The blocks of the HTML report's map, and its plots."""

import random

import pytest
from msgspec.structs import replace

from onnxlint.report.html.blocks import blocks_of
from onnxlint.report.html.layout import lay_out
from onnxlint.report.html.plots import plots_of
from onnxlint.results import Fp16, Layer, Memory
from tests.report.samples import result
from tests.support import lint, profile

REFUSED = "ops.Erf.supported = false\nops.Sum.supported = false"


def test_a_tensor_counts_once_for_each_crossing(tmp_path):
    model = """g (float[8] x) => (float[4] y) {
        a, b = Split(x)
        c = Erf(a)
        d = Sum(a, c)
        y = Sum(b, d)
    }"""
    blocks, crossings = blocks_of(lint(model, profile(tmp_path, REFUSED)))
    assert [block.title for block in blocks] == ["Model inputs", "Subgraph 0", "CPU island 0"]
    assert {(one.source, one.target): one.tensors for one in crossings} == {
        (0, 1): {"x": 32},
        (1, 2): {"a": 16, "b": 16},
    }


@pytest.mark.parametrize("seed", range(25))
def test_blocks_hold_each_node_once_never_overlap_and_flow_downwards(tmp_path, seed):
    choose = random.Random(seed).choice
    names, lines = ["x"], []
    for index in range(30):
        op = choose(["Add", "Add", "Sum"])
        lines.append(f"t{index} = {op}({choose(names[-4:])}, {choose(names)})")
        names.append(f"t{index}")
    model = f"g (float[4] x) => (float[4] t29) {{ {' '.join(lines)} }}"
    linted = lint(model, profile(tmp_path, REFUSED))
    blocks, crossings = blocks_of(linted)
    placed = [(node, index) for index, block in enumerate(blocks) for node in block.nodes]
    assert sorted(node for node, _ in placed) == list(range(30))
    block_of = dict(placed)
    for index, layer in enumerate(linted.layers):
        assert all(block_of[read[0]] <= block_of[index] for read in layer.reads)
    drawn = lay_out(blocks, crossings)
    for index, box in enumerate(drawn.boxes):
        below = (other for other in drawn.boxes[index + 1 :] if other.x == box.x)
        assert all(other.y >= box.y + drawn.box_height for other in below)


def with_layers(count, **changes):
    layer = Layer("n", "Relu", "accelerator", 0, [], [], 0, 4, [], live_bytes=100, peak=2.0)
    return result(layers=[layer] * count, fp16=Fp16("probes", "", 65504), **changes)


@pytest.mark.parametrize("peak", [7e4, float("inf"), float("nan")])
def test_one_spike_in_many_nodes_is_never_averaged_away(peak):
    many = with_layers(10_000, memory=Memory(scratch_budget=1000))
    many.layers[7777] = replace(many.layers[0], live_bytes=1001, peak=peak)
    for plot in plots_of(many):
        (spike,) = (column for column in plot.columns if column.over)
        assert len(plot.columns) <= 500
        assert spike.node == plot.peak == 7777
        assert spike.y <= plot.limit[0]


@pytest.mark.parametrize(("budget", "to_scale"), [(400, True), (401, False)])
def test_a_far_budget_says_that_it_is_not_to_scale(budget, to_scale):
    memory, _ = plots_of(with_layers(3, memory=Memory(scratch_budget=budget)))
    assert ("not to scale" not in memory.limit[1]) is to_scale

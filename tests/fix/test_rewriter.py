from pathlib import Path

import numpy as np
import onnx
import pytest

from onnxlint.diagnose import run
from onnxlint.diagnose.comparison import compare
from onnxlint.errors import ModelError
from onnxlint.results import Finding
from onnxlint.settings import Settings
from onnxlint.util import progress
from tests.fix.support import ML_PROGRAM, POOL, applied, fixed, offered
from tests.support import parse, profile

DYNAMIC = """g (float[n,4,8,8] x) => (float[n,256] y) {
    zero = Constant <value_ints = [0]> ()
    rest = Constant <value_ints = [-1]> ()
    shape = Shape (x)
    batch = Gather (shape, zero)
    target = Concat <axis = 0> (batch, rest)
    flat = Reshape (x, target)
    y = Relu (flat)
}"""


def ops(folder):
    return [node.op_type for node in onnx.load(folder / "fixed.onnx").graph.node]


def test_a_target_that_takes_the_model_gets_no_rewrite(tmp_path):
    outcome = fixed(tmp_path, POOL, "intel-igpu")
    assert applied(outcome) == []
    assert ops(tmp_path) == ["Conv", "MaxPool", "Conv"]


def test_only_the_refused_nodes_of_a_kind_are_rewritten(tmp_path):
    text = "g (float[1,4,8,8] x) => (y) { a = Softmax <axis = 2> (x)\n y = Softmax <axis = 1> (a) }"
    outcome = fixed(tmp_path, text)
    assert ops(tmp_path) == ["Softmax", "Transpose", "Softmax", "Transpose"]
    assert compare(outcome.before, outcome.after).regressions == []  # Though a little slower.


@pytest.mark.parametrize("text", [POOL, DYNAMIC])
def test_fixing_twice_changes_nothing_more(tmp_path, text):
    settings = Settings(dims={"n": 1})
    assert applied(fixed(tmp_path, text, settings=settings))
    once = (tmp_path / "fixed.onnx").rename(tmp_path / "once.onnx")
    assert applied(fixed(tmp_path, once, settings=settings)) == []
    assert (tmp_path / "fixed.onnx").read_bytes() == once.read_bytes()


def test_pinning_and_folding(tmp_path):
    outcome = fixed(tmp_path, DYNAMIC, settings=Settings(dims={"n": 2}))
    assert applied(outcome) == ["pin-shapes", "fold-constants"]
    assert ops(tmp_path) == ["Reshape", "Relu"]
    (output,) = onnx.load(tmp_path / "fixed.onnx").graph.output
    assert [dim.dim_value for dim in output.type.tensor_type.shape.dim] == [2, 256]


def test_stale_shapes_are_refreshed(tmp_path):
    outcome = fixed(tmp_path, "g (float[1,8] x) => (float[1,4] y) { y = Relu (x) }")
    assert applied(outcome) == ["refresh-shapes"] == [*offered(outcome)]
    onnx.checker.check_model(tmp_path / "fixed.onnx", full_check=True)


def test_no_subgraph_is_made_for_a_node_among_refused_ones(tmp_path):
    text = """g (float[1,4,8,8] x) => (y) <float[4,4,1,1] w = {...}> {
        a = Conv (x, w)
        b = Round (a)
        c = Softmax <axis = 1> (b)
        y = Round (c)
    }"""
    outcome = fixed(tmp_path, text)
    assert (applied(outcome), offered(outcome)) == ([], set())


def test_a_rewrite_after_which_the_model_lints_worse_is_not_kept(tmp_path):
    options = {"advanced_options:max_num_subgraph_nodes": 2}
    outcome = fixed(
        tmp_path,
        POOL.replace("5, 5", "13, 13").replace("2, 2, 2, 2", "6, 6, 6, 6"),
        options=options,
    )
    assert applied(outcome) == []
    assert outcome.declined == {"max-pool-steps": "the model lints worse with it"}


def test_a_rule_that_the_brief_lints_leave_out_still_decides(tmp_path, monkeypatch):
    """The pool's rewrite is made to lose 8-bit accuracy, while that of the Softmax is harmless."""
    run_rules = run.run_rules

    def with_a_loss(context):
        pools = [node for node in context.model.graph.nodes if node.op == "MaxPool"]
        loss = [Finding("int8-accuracy", "error", "lost")] if len(pools) > 1 else []
        return run_rules(context) + loss

    text = POOL.replace("[last] y = Conv (b, w)", "c = Conv (b, w)\n y = Softmax <axis = 1> (c)")
    assert applied(fixed(tmp_path, text)) == ["max-pool-steps", "softmax-last-axis"]
    monkeypatch.setattr(run, "run_rules", with_a_loss)
    assert applied(fixed(tmp_path, text)) == ["softmax-last-axis"]


def test_a_long_search_shows_progress_on_a_terminal(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv(progress.SILENCE, raising=False)
    monkeypatch.setattr(progress, "MOMENT", 0)
    monkeypatch.setattr(progress, "understands_escapes", lambda _: True)
    monkeypatch.setenv("COLUMNS", "500")
    fixed(tmp_path, POOL)
    shown = capsys.readouterr().err
    assert "model.onnx: trying max-pool-steps..." in shown
    assert "comparing the regions of max-pool-steps..." in shown


def test_rewrites_that_pay_only_together(tmp_path):
    text = """g (float[1,4,8,8] x) => (y) <float[4,4,1,1] w = {...}> {
        a = Conv (x, w)
        b = Round (a)
        c = Softmax <axis = 1> (b)
        d = Reciprocal (c)
        y = Conv (d, w)
    }"""
    outcome = fixed(tmp_path, text)
    assert sorted(applied(outcome)) == ["arithmetic", "softmax-last-axis"]
    assert outcome.after.nodes.total - outcome.after.nodes.offloaded == 1


def test_a_user_s_own_profile_decides_which_equivalent_is_used(tmp_path):
    device = profile(
        tmp_path, "[ops]\nHardSwish.supported = false\nHardSigmoid.supported = false\n"
    )
    fixed(tmp_path, "g (float[4] x) => (y) { y = HardSwish (x) }", device)
    assert ops(tmp_path) == ["Add", "Clip", "Mul", "Mul"]


def test_nodes_in_a_body_are_rewritten(tmp_path):
    text = """g (bool c, int32[3] x) => (int32[3] y) {
        y = If (c) <
            then_branch = a () => (int32[3] t) { t = BitwiseNot (x) },
            else_branch = b () => (int32[3] e) { e = Abs (x) }
        >
    }"""
    outcome = fixed(tmp_path, text, "intel-igpu", opset=18)
    assert (outcome.before.runs, outcome.after.runs, outcome.verification.regions) == (
        False,
        True,
        1,
    )


def test_an_initializer_that_a_caller_may_override_is_not_built_in(tmp_path):
    text = """g (float[1,4,8,8] x, float[4,4,4,4] w) => (y) <float[4,4,4,4] w = {...}> {
        y = Conv <strides = [2, 2]> (x, w)
    }"""
    assert applied(fixed(tmp_path, text)) == []
    outcome = fixed(tmp_path, text, requested=["freeze-initializers"])
    assert applied(outcome) == ["freeze-initializers", "conv-square-kernel"]


def test_a_node_between_quantisers_is_left(tmp_path):
    text = """g (int8[1,4,8,8] x) => (y) <float s = {0.1}> {
        a = DequantizeLinear (x, s)
        b = Softmax <axis = 1> (a)
        y = QuantizeLinear (b, s)
    }"""
    assert applied(fixed(tmp_path, text, options={"advanced_options:prequantized_model": 1})) == []


def test_a_squeeze_of_a_dynamic_tensor_needs_a_request(tmp_path):
    text = "g (float[n,1,8] x) => (y) { a = Squeeze (x)\n y = Relu (a) }"
    outcome = fixed(tmp_path, text, "intel-igpu")
    assert (applied(outcome), offered(outcome)) == ([], {"--with squeeze-static-axes"})
    assert fixed(tmp_path, text, "intel-igpu", requested=["squeeze-static-axes"]).after.runs


def test_a_model_that_cannot_work_at_its_size_is_refused(tmp_path):
    text = "g (float[1,8] x) => (y) <int64[2] s = {3, 3}> { y = Reshape (x, s) }"
    with pytest.raises(ModelError, match="Reshape 'y' cannot run"):
        fixed(tmp_path, text)
    assert not Path(tmp_path, "fixed.onnx").exists()


def test_a_node_is_cured_though_it_also_takes_the_name_of_an_identity(tmp_path):
    outcome = fixed(tmp_path, POOL.replace("Conv (b, w)", "Identity (b)"))
    assert applied(outcome) == ["drop-no-op", "max-pool-steps"]
    assert offered(outcome) == set(applied(outcome))


def test_a_reflect_pad_joins_a_neural_network(tmp_path):
    text = """g (float[1,4,8,8] x) => (y) <int64[8] pads = {0, 0, 1, 2, 0, 0, 2, 1}> {
        a = Relu (x)
        b = Pad <mode = "reflect"> (a, pads)
        y = Relu (b)
    }"""
    outcome = fixed(tmp_path, text, "apple-ane")
    assert (applied(outcome), len(outcome.after.subgraphs)) == (["pad-as-concat"], 1)
    assert outcome.verification.whole.relative == 0


def test_external_weights_stay_external_when_all_are_rewritten(tmp_path):
    model = parse("g (float[1,128] x) => (y) { y = MatMul (x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(128, dtype="f"), "w"))
    onnx.save(model, path := tmp_path / "model.onnx", save_as_external_data=True)
    outcome = fixed(tmp_path, path, "apple-ane", options=ML_PROGRAM, requested=["float16"])
    assert [file.name for file in outcome.files] == ["fixed.onnx", "fixed.onnx.data"]
    assert onnx.load(outcome.files[0]).graph.initializer[0].data_type == onnx.TensorProto.FLOAT16


def test_the_faults_that_folding_exposes_are_cured_in_the_folded_graph(tmp_path):
    text = """g (float[1,4,16,16] x) => (y)
        <float[4,4,1,1] w = {...}, float low = {0}, int64[2] a = {1, 4}, int64[2] b = {8, 32}> {
        c = Conv (x, w)
        p = MaxPool <kernel_shape = [5, 5], pads = [2, 2, 2, 2]> (c)
        d = Conv (p, w)
        shape = Concat <axis = 0> (a, b)
        r = Reshape (d, shape)
        k = Clip (r, low)
        y = Conv (k, w)
    }"""
    outcome = fixed(tmp_path, text)
    assert applied(outcome)[0] == "fold-constants"
    assert (len(outcome.after.subgraphs), outcome.after.failing("warning")) == (1, [])

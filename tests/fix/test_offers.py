import subprocess
import sys

import pytest

from tests.fix.support import POOL, TIDL, applied, fixed, offered
from tests.support import findings, lint, save


def offer(text, **settings):
    (found,) = findings(lint(text, TIDL, **settings), "pooling-kernel-risk")
    return found.fix


def test_a_finding_names_the_rewrite_that_cures_it():
    assert offer(POOL) == "max-pool-steps"


def test_but_not_one_whose_result_the_target_refuses_too():
    assert offer(POOL.replace("5, 5", "4, 4").replace("2, 2, 2, 2", "2, 2, 1, 1")) is None


def test_nor_one_that_matches_only_some_of_the_nodes():
    second = "y = MaxPool <kernel_shape = [4, 4], pads = [2, 2, 1, 1]> (b)"
    assert offer(POOL.replace("y = Conv (b, w)", second)) is None


def test_a_finding_without_a_cure_does_not_keep_another_from_getting_one():
    text = POOL.replace("y = Conv (b, w)", "c = Conv (b, w)  y = Det (c)")
    offers = {found.rule: found.fix for found in lint(text, TIDL).findings}
    assert offers["unsupported-op"] is None
    assert offers["pooling-kernel-risk"] == "max-pool-steps"


def test_offering_imports_neither_graphsurgeon_nor_onnx_runtime(tmp_path):
    code = f"""
import sys, onnxlint
assert onnxlint.lint({save(tmp_path / "model.onnx", POOL)!r}, {TIDL!r}).findings[0].fix
assert not {{"onnxruntime", "onnx_graphsurgeon"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_rewrite_is_offered_to_get_around_a_deny_list():
    text = "g (float[1,4,8,8] x) => (y) { y = HardSwish (x) }"
    result = lint(text, TIDL, options={"deny_list:layer_type": "HardSwish"})
    assert [found.fix for found in findings(result, "denied")] == [None]


def overridable_conv(weights, strides):
    return f"""g (float[1,4,16,16] x, float[{weights}] w) => (y) <float[{weights}] w = {{...}}> {{
        y = Conv <strides = [{strides}]> (x, w)
    }}"""


def test_freezing_is_offered_where_the_target_minds_an_overridable_constant():
    found = findings(lint(overridable_conv("4,4,3,3", "1, 1"), "apple-ane"), "op-limit")
    assert [one.fix for one in found] == ["--with freeze-initializers"]


def test_but_not_for_another_limit_of_such_a_node():
    found = findings(lint(overridable_conv("4,4,6,6", "2, 2"), TIDL), "op-limit")
    assert [one.fix for one in found] == [None]


@pytest.mark.parametrize(
    ("source", "expected"), [("Identity (x)", set()), ("Conv (x, w)", {"low-rank-transpose"})]
)
def test_a_cure_that_only_moves_data_needs_a_neighbour_on_the_device(tmp_path, source, expected):
    text = f"""g (float[1,4,8,8] x) => (y) <float[4,4,1,1] w = {{...}}> {{
        a = {source}
        y = DepthToSpace <blocksize = 2, mode = "CRD"> (a)
    }}"""
    outcome = fixed(tmp_path, text, "apple-ane")
    assert offered(outcome) == set(applied(outcome)) == expected


@pytest.mark.parametrize(("cap", "expected"), [(1, set()), (2, {"tile-as-concat"})])
def test_a_cure_that_the_cap_leaves_on_the_cpu_is_not_offered(tmp_path, cap, expected):
    text = """g (float[1,4,8,8] x) => (y) <float[4,4,1,1] w = {...}, int64[4] n = {1, 1, 2, 2}> {
        a = Conv (x, w) b = Conv (a, w) c = Conv (b, w) d = Conv (c, w)
        r = Round (d)
        t = Tile (r, n)
        y = Conv (t, w)
    }"""
    outcome = fixed(tmp_path, text, options={"max_num_subgraphs": cap})
    assert offered(outcome) == set(applied(outcome)) == expected
    assert outcome.declined == {}


def test_an_offer_says_when_it_pays_only_once_the_sizes_are_pinned():
    text = """g (float[batch,4,8] x) => (y) <int64[3] shape = {1, 4, 8}, float[8,8] w = {...}> {
        a = MatMul (x, w)  r = Reshape (a, shape)  s = Squeeze (r)  y = Tanh (s)
    }"""
    (found,) = [one for one in lint(text, TIDL).findings if one.cause.startswith("Squeeze")]
    assert found.fix
    assert found.help.endswith("once the sizes are pinned")
    (pinned,) = findings(lint(POOL, TIDL), "pooling-kernel-risk")
    assert "pinned" not in pinned.help

"""`fix --auto` chooses options and inexact rewrites, and what it writes lints as it says."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnxlint.cli import run
from onnxlint.diagnose.run import examine
from onnxlint.fix.moves import without_stale_names
from onnxlint.model.model import read_model
from onnxlint.settings import Settings
from onnxlint.targets.target import load_target
from tests.fix.support import POOL, TIDL
from tests.int8.graphs import DENY, detector, masked, network, weights
from tests.support import save

ERF = """g (float[1,4,16,16] x) => (float[1,4,16,16] y) <float[4,4,1,1] w = {...}> {
    a = Conv (x, w) b = Erf (a) y = Conv (b, w)
}"""
MASK_LAST = """g (float[1,8,8] x, bool[1,8,8] keep) => (float[1,8,8] y)
    <float[8,8] w = {...}, float zero = {0}, float low = {-8}> {
    a = MatMul (x, w)
    [negate] drop = Not (keep)
    [choose] mask = Where (drop, low, zero)
    b = Add (a, mask)
    y = MatMul (b, w)
}"""


@pytest.fixture
def call(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(arguments):
        code = run(arguments.split())
        return code, *capsys.readouterr()

    return call


@pytest.fixture
def auto(call):
    def auto(model, flags="", target=TIDL):
        """Return the new model's result, the written options, and the report in one line."""
        save("model.onnx", model)
        outputs = "-o out.onnx --write-options o.json --format json"
        _, out, report = call(f"fix model.onnx -t {target} --auto {outputs} {flags}")
        (result,) = json.loads(out)["results"]
        return result, json.loads(Path("o.json").read_text()), " ".join(report.split())

    return auto


def rules(result):
    return {found["rule"] for found in result["findings"] if found["severity"] != "note"}


def split_tail():
    """A heavy Conv, and then a light end in which the device takes every other node."""
    body = "c = Conv (f, w1) r = Round (c) s = Sigmoid (r) t = Round (s) y = Relu (t)"
    return network(body, w1=weights(32, 8, 3, 3))


def test_a_model_that_needs_no_choice_gets_none(auto):
    result, options, report = auto(POOL)
    assert len(result["subgraphs"]) == 1
    assert options == {"tensor_bits": 8, "max_num_subgraphs": 16}
    assert "--auto chose" not in report


@pytest.mark.parametrize("model", [detector(640), split_tail()], ids=["8 bits", "refused ops"])
def test_a_tail_goes_to_the_cpu_and_a_lint_with_the_options_agrees(auto, call, model):
    result, options, report = auto(model)
    assert len(result["subgraphs"]) == 1
    assert "int8-accuracy" not in rules(result)
    assert f"{DENY} keeps " in report
    assert set(options[DENY].split(",")) < {node.name for node in onnx.load("out.onnx").graph.node}
    _, out, _ = call(f"out.onnx -t {TIDL} --options o.json --format json")
    assert json.loads(out)["results"] == [result]
    assert call(f"out.onnx -t {TIDL} --options o.json --fail-on warning")[0] == 0


def test_a_refusal_is_a_warning_until_a_list_holds_all_its_nodes(call):
    save("model.onnx", split_tail())
    lint = f"model.onnx -t {TIDL} --select unsupported-op,denied --fail-on warning -O {DENY}="
    assert call(f"{lint}r,s")[0] == 1
    assert call(f"{lint}r,s,t")[0] == 0


def test_a_name_leaves_the_list_with_its_node_unless_the_user_gave_it(tmp_path):
    model = read_model(save(tmp_path / "model.onnx", split_tail()))
    context, _ = examine(model, load_target(TIDL, {DENY: "r,gone,typo"}), Settings(static=True))
    pruned = without_stale_names(context, load_target(TIDL, {DENY: "typo"}))
    assert list(pruned.options[DENY]) == ["r", "typo"]


def test_names_that_a_list_cannot_hold_are_replaced(auto):
    model = split_tail()
    for node in model.graph.node:
        node.name = "one, two"
    result, options, _ = auto(model)
    assert len(result["subgraphs"]) == 1
    assert set(options[DENY].split(",")) < {node.name for node in onnx.load("out.onnx").graph.node}


def test_the_user_s_list_keeps_its_names(auto):
    model = detector(640)
    model.graph.node[-1].name = "join"
    model.graph.node[0].name = "first"
    _, options, _ = auto(model, f"-O {DENY}=first")
    assert {"first", "join"} <= set(options[DENY].split(","))


def test_beside_an_allow_list_nothing_is_denied(auto):
    _, options, _ = auto(split_tail(), "-O allow_list:layer_name=f,c,s,y")
    assert DENY not in options
    assert options["max_num_subgraphs"] == 1


def test_a_subgraph_with_much_of_the_compute_is_not_given_up(auto):
    result, options, _ = auto(ERF.replace("Erf", "Round"))
    assert len(result["subgraphs"]) == 2
    assert options == {"tensor_bits": 8, "max_num_subgraphs": 16}


def test_apple_gets_an_ml_program_in_float16(auto):
    result, options, report = auto(ERF, target="apple-ane-m2")
    assert options == {"ModelFormat": "MLProgram"}
    assert (len(result["subgraphs"]), result["eligible"]["compute"]) == (1, 1)
    assert "--with float16 it cures wrong-precision" in report


@pytest.mark.parametrize("flags", ["-O ModelFormat=NeuralNetwork", "--without float16"])
def test_what_the_user_chose_is_kept(auto, flags):
    _, options, report = auto(ERF, flags, "apple-ane-m2")
    assert options == {"ModelFormat": "NeuralNetwork"}
    assert "--with float16 it" not in report


def attention(gain):
    """Half of the compute lies on each side of a masked Softmax, whose scores grow with `gain`."""
    mask = np.where(np.arange(8) < 6, -1e9, 0)
    body = """c = Conv (f, w1) scores = Mul (c, gain) sum = Add (scores, mask)
        shares = Softmax (sum) y = Conv (shares, w1)"""
    return network(body, w1=weights(8, 8, 1, 1), gain=gain, mask=mask)


def test_a_mask_becomes_shallow_where_that_changes_little(auto):
    result, options, report = auto(attention(0.1))
    assert (len(result["subgraphs"]), rules(result)) == (1, set())
    assert "--with shallow-masks it cures int8-accuracy (mask)" in report
    assert DENY not in options


def test_a_refused_rewrite_gives_way_to_the_next_choice(auto):
    result, options, report = auto(attention(30.0))
    assert "shallow-masks was left out: the comparison refused it" in report
    assert options[DENY] == "sum,shares"
    assert "int8-accuracy" not in rules(result)


def test_a_refused_rewrite_that_the_user_asked_for_writes_nothing(call):
    save("model.onnx", attention(30.0))
    code, _, error = call(f"fix model.onnx -t {TIDL} --auto --with shallow-masks -o out.onnx")
    assert (code, "nothing was written" in error, Path("out.onnx").exists()) == (2, True, False)


def test_the_model_stays_exact_where_options_are_enough(auto):
    _, options, report = auto(masked(1e9))
    assert DENY in options
    assert "shallow-masks" not in report


def test_a_side_input_is_prepared_before_the_network(auto):
    result, _, report = auto(MASK_LAST, target="tidl-am62a@11.0")
    assert "side-inputs-first" in report
    assert (len(result["subgraphs"]), result["compute_offloaded"]) == (1, 1)


@pytest.mark.parametrize("hiding", ["--ignore int8-accuracy", "--select op-limit"])
def test_a_hidden_finding_is_cured_all_the_same(auto, hiding):
    _, options, report = auto(detector(640), hiding)
    assert DENY in options
    assert "it cures int8-accuracy (join)" in report


@pytest.mark.parametrize(
    ("model", "target", "expected"),
    [
        (detector(640), TIDL, f"{DENY} for int8-accuracy"),
        (split_tail(), TIDL, "subgraphs become 1"),
        (ERF, "apple-ane-m2", "ModelFormat=MLProgram"),
    ],
    ids=["cure", "tail", "format"],
)
def test_without_auto_fix_ends_with_what_that_would_gain(call, model, target, expected):
    save("model.onnx", model)
    _, out, _ = call(f"fix model.onnx -t {target} -o out.onnx")
    ending = " ".join(out.split("\n\n")[-1].split())
    assert re.match(f"`--auto` would try .*{expected}", ending)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", 0),
        ("--max-subgraphs 2", 0),
        ("--max-subgraphs 1", 1),
        ("--max-subgraphs 1 --fail-on never", 0),
        ("--max-latency 0.001ms", 1),
        ("--min-offload 0.95", 0),
        ("--min-offload 0.95 -O max_num_subgraphs=1", 1),
        ("--fail-on warning", 1),
        ("--fail-on warning --select op-limit", 0),
    ],
)
def test_the_gates_judge_the_fixed_model(call, flags, expected):
    save("model.onnx", ERF.replace("Erf", "Round"))
    assert call(f"fix model.onnx -t {TIDL} -o out.onnx {flags}")[0] == expected


def test_a_baseline_holds_the_fixed_model(call):
    save("model.onnx", POOL)
    fix = f"fix model.onnx -t {TIDL} -o out.onnx --baseline base.json"
    assert call(fix)[0] == 2
    assert not Path("out.onnx").exists()
    assert call(f"{fix} --update-baseline")[0] == 0
    assert call(f"out.onnx -t {TIDL} --baseline base.json")[0] == 0
    assert call(fix)[0] == 0
    assert call(f"{fix} --without max-pool-steps")[0] == 1


def test_the_reports_describe_the_fixed_model_and_replace_no_model(call):
    save("model.onnx", POOL)
    fix = f"fix model.onnx -t {TIDL} -o out.onnx"
    assert call(f"{fix} --markdown r.md --html r.html --sarif r.sarif")[0] == 0
    assert "out.onnx" in Path("r.md").read_text("utf-8")
    assert "out.onnx" in Path("r.html").read_text("utf-8")
    for name in ("model.onnx", "out.onnx", "other.onnx"):
        assert call(f"{fix} --html {name}")[0] == 2


def chain(convs, op):
    """Make a network of this many Convs, each followed by `op`."""
    pairs = (f"c{i} = Conv (t{i}, w1) t{i + 1} = {op} (c{i})" for i in range(convs))
    body = f"t0 = Relu (f) {' '.join(pairs)} y = Relu (t{convs})"
    return network(body, w1=np.eye(8).reshape(8, 8, 1, 1))


@pytest.mark.parametrize(
    ("op", "target", "subgraphs"),
    [
        ("Relu", TIDL, 1),
        ("Softmax", TIDL, 2),
        ("Relu", "tidl-am69a@11.0", 1),
        ("Relu", "tidl-am69a@10.1", 2),
    ],
    ids=["layers fit", "too many layers", "older release", "limit unknown"],
)
def test_a_large_subgraph_stays_whole_only_if_its_layers_fit(auto, op, target, subgraphs):
    result, options, _ = auto(chain(440, op), "--static", target)
    assert len(result["subgraphs"]) == subgraphs
    assert ("advanced_options:max_num_subgraph_nodes" in options) == (subgraphs == 1)


MIXED_TAIL = """c = Conv (f, w1) s = Sigmoid (c) flat = Reshape (s, shape)
    best, where = TopK (flat, k) scaled = Mul (best, two) low = Less (scaled, two)
    kept = Where (low, scaled, two) y = Relu (kept)"""


@pytest.mark.parametrize("middle", ["c = Conv (f, w1)", "e = Erf (f) c = Conv (e, w1)"])
def test_without_a_deny_list_a_tail_is_enclosed(auto, call, middle):
    body = MIXED_TAIL.replace("c = Conv (f, w1)", middle)
    model = network(body, w1=weights(32, 8, 3, 3), shape=[1, -1], k=[5], two=2.0)
    result, _, report = auto(model, target="apple-ane-m2")
    assert "enclose-ends 1 subgraph in place of" in report
    assert result["eligible"]["compute"] == 1
    onnx.checker.check_model("out.onnx", full_check=True)
    assert "enclose-ends" not in call("fix model.onnx -t apple-ane-m2 -o out.onnx")[1]


def test_without_a_deny_list_a_head_is_enclosed(auto):
    model = MASK_LAST.replace("bool[1,8,8] keep", "float[1,8,8] keep").replace(
        "drop = Not (keep)", "drop = Less (positive, zero)"
    )
    model = model.replace("[negate]", "positive = Relu (keep)")
    result, _, report = auto(model, target="apple-ane-m2")
    assert "enclose-ends" in report
    assert len(result["subgraphs"]) == 1
    onnx.checker.check_model("out.onnx", full_check=True)


def test_an_inexact_rewrite_is_not_chosen_unmeasured(auto):
    _, options, report = auto(ERF, "--static", "apple-ane-m2")
    assert options == {"ModelFormat": "NeuralNetwork"}
    assert "its effect cannot be measured" in report


def test_a_topk_whose_indices_leave_stays_on_the_cpu(auto):
    # Folding is what brings the TopK onto the device, and with it the fault.
    model = """g (float[1,4,16,16] x) => (int64[1,5] y)
        <float[4,4,1,1] w = {...}, int64[2] row = {1, -1}, int64[1] a = {2}, int64[1] b = {3}> {
        [conv] c = Conv (x, w)
        [flatten] f = Reshape (c, row)
        [count] k = Add (a, b)
        [best] v, y = TopK (f, k)
    }"""
    result, options, report = auto(model)
    assert "fold-constants" in report
    assert "best" in options["deny_list:layer_name"].split(",")
    assert "wrong-result" not in {found["rule"] for found in result["findings"]}

import json

import pytest
from msgspec.structs import replace

from onnxlint.cli import run
from onnxlint.diagnose.comparison import compare, record_of, regressions
from onnxlint.results import Finding
from tests.support import lint, profile, save

LIMITS = """
ops.trig = { names = ["Sin", "Cos"], supported = false }
ops.Tan.limits.never = { because = "crashes", effect = "fails" }
"""


def chain(ops, prefix="t"):
    ops = ops.split()
    lines = (f"{prefix}{i + 1} = {op} ({prefix}{i})" for i, op in enumerate(ops))
    return f"g (float[4] {prefix}0) => (float[4] {prefix}{len(ops)}) {{ {' '.join(lines)} }}"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Relu Sin Relu", "Relu Sin Relu", []),
        ("Relu Sin Relu", "Relu Relu Sin", []),
        ("Relu Sin Relu Relu", "Relu Sin Relu", []),
        ("Relu Relu Sin", "Relu Sin Relu", ["subgraphs rose from 1 to 2"]),
        ("Relu Sin", "Relu Sin Sin", ["the nodes that are not offloaded rose from 1 to 2"]),
        ("Relu Sin", "Relu Cos", ["1 new finding: unsupported-op"]),
        ("Relu Tan", "Relu Sin Relu", []),
        ("Relu Sin", "Relu Tan", ["it no longer runs", "1 new finding: op-limit"]),
    ],
)
def test_what_counts_as_a_regression(tmp_path, old, new, expected):
    target = profile(tmp_path, LIMITS)
    results = lint(chain(old), target), lint(chain(new, prefix="renamed"), target)
    assert compare(*results).regressions == expected


@pytest.mark.parametrize(
    ("rule", "severity", "compute", "is_excused"),
    [
        ("wrong-result", "warning", 1.0, True),
        ("wrong-result", "warning", 0.9, False),
        ("wrong-result", "note", 1.0, False),
        ("large-activation", "warning", 1.0, False),
    ],
)
def test_a_right_result_is_worth_a_subgraph(tmp_path, rule, severity, compute, is_excused):
    target = profile(tmp_path, LIMITS)
    old = replace(lint(chain("Relu Relu Sin"), target), compute_offloaded=1.0)
    old.findings.append(Finding(rule, severity, "", "high", []))
    new = replace(lint(chain("Relu Sin Relu"), target), compute_offloaded=compute)
    assert (compare(old, new).regressions == []) == is_excused
    assert regressions(record_of(old), new) != []


@pytest.mark.parametrize(("width", "regressed"), [(1000, False), (1050, True)])
def test_compute_may_move_a_little(tmp_path, width, regressed):
    def result(on_cpu):
        model = f"""g (float[1,2] x) => (float[] a, float[] b)
            <float[2,999] v = {{...}}, float[2,{on_cpu}] w = {{...}}> {{
            a = MatMul (x, v)  b = Gemm (x, w)
        }}"""
        return lint(model, profile(tmp_path, "ops.Gemm.supported = false"), min_offload=0)

    assert bool(compare(result(999), result(width)).regressions) == regressed


@pytest.fixture
def diff(tmp_path, capsys):
    def call(old, new, *flags):
        paths = save(tmp_path / "old.onnx", chain(old)), save(tmp_path / "new.onnx", chain(new))
        code = run(["diff", *paths, "--target", profile(tmp_path, LIMITS), *flags])
        return code, capsys.readouterr().out

    return call


def test_text(diff):
    code, text = diff("Relu Sin", "Relu Cos Relu")
    assert code == 1
    assert "cured: warning[unsupported-op]: SDK does not take Sin" in text
    assert "new:\nwarning[unsupported-op]: SDK does not take Cos" in text
    assert ["Subgraphs", "1", "2"] in [line.split() for line in text.splitlines()]


def test_json(diff):
    code, text = diff("Relu Sin", "Relu", "--format", "json")
    (comparison,) = json.loads(text)["comparisons"]
    assert (code, comparison["regressions"]) == (0, [])
    assert [finding["cause"] for finding in comparison["cured_findings"]] == ["Sin"]


def test_markdown(diff):
    _, text = diff("Relu", "Relu Sin", "--format", "markdown")
    assert "| Nodes offloaded | 1/1 | 1/2 |" in text
    assert "**Regression:" in text


def test_an_unreadable_side_is_no_verdict(tmp_path, capsys):
    new = save(tmp_path / "new.onnx", chain("Relu"))
    assert run(["diff", str(tmp_path / "absent.onnx"), new, "-t", "generic-fp16"]) == 2
    assert "no such file" in capsys.readouterr().err


def test_pinning_a_model_is_no_regression():
    model = """g (float[N,4,8,8] x) => (float[] y) <float[4,4,1,1] w = {...}> {
        t = Transpose <perm = [0, 1, 3, 2]> (x)  c = Conv (t, w)  s = Softsign (c)  y = Conv (s, w)
    }"""
    old, new = lint(model, "tidl-am69a"), lint(model, "tidl-am69a", dims={"N": 1})
    assert (len(old.subgraphs), len(new.subgraphs)) == (1, 2)
    assert compare(old, new).regressions == []


def test_rounding_that_offloading_exposes_is_no_regression():
    model = """g (float[1,4,8,8] x) => (float[] y) <float[4,4,1,1] w = {...}> {
        c = Conv (x, w)  s = Softsign (c)  y = Conv (s, w)
    }"""
    split, whole = lint(model, "tidl-am69a"), lint(model.replace("Softsign", "Relu"), "tidl-am69a")

    def regressions(old, finding):
        return compare(old, replace(whole, findings=[*whole.findings, finding])).regressions

    rounding = Finding("int8-accuracy", "warning", "coarse")
    assert not regressions(split, rounding)
    assert regressions(whole, rounding)
    assert regressions(split, Finding("wrong-result", "warning", "wrong"))

"""`onnxlint targets` and `onnxlint explain`."""

import pytest

from onnxlint.cli import run
from onnxlint.rules import manual, rule_files
from onnxlint.targets.catalogue import built_in_targets
from onnxlint.targets.target import load_target
from tests.cli.project import DEVICE
from tests.support import profile


@pytest.fixture
def output(capsys):
    def call(*arguments, code=0):
        assert run(list(arguments)) == code
        return "".join(capsys.readouterr())

    return call


def test_the_list_has_every_target_with_aliases_and_releases(output):
    listing = output("targets")
    assert all(f"  {name} " in listing for name in built_in_targets())
    assert "tidl-tda4vh" in listing and " (default)" in listing


@pytest.mark.parametrize("name", built_in_targets())
def test_every_target_can_be_shown(output, name):
    shown = output("targets", name)
    assert shown.startswith(f"{name}: ")
    assert shown.count("\nOps: ") == 1 + len(load_target(name).profile.gates)


def test_a_target_shows_its_options_limits_and_sources(output, tmp_path):
    shown = output("targets", profile(tmp_path, DEVICE), "-O", "bits=16")
    assert "  bits=16\n      Width (8 or 16)\n" in shown
    assert "  memory:scratch=4KiB\n" in shown
    assert "  MaxPool\n      kernel: at most 3\n" in shown
    assert "https://example.com/guide" in shown


def test_one_op_shows_the_source_of_each_limit(output, tmp_path):
    path = profile(tmp_path, DEVICE)
    shown = output("targets", path, "--op", "maxpool")
    assert "  - kernel: at most 3\n    Guide (high confidence)" in shown and "Erf" not in shown
    assert "The nearest listed op is MaxPool." in output("targets", path, "--op", "MaxPol")


@pytest.mark.parametrize("rule", rule_files())
def test_explain_keeps_every_word_of_the_manual(output, rule):
    words = [word for word in manual(rule).split() if word.strip("#")]
    assert output("explain", rule).split() == [rule, *words]


def test_explain_lists_rules_and_takes_one_as_pasted(output):
    assert all(f"\n{rule} " in output("explain") for rule in ("op-limit", "fp16-overflow"))
    assert output("explain", "warning[op-limit]:").startswith("op-limit\n")
    assert "did you mean 'op-limit'" in output("explain", "oplimit", code=2)

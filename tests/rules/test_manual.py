from pathlib import Path

import pytest

from onnxlint import rules


@pytest.mark.parametrize("rule", rules.rule_files())
def test_every_rule_has_a_manual(rule):
    summary, _, rest = rules.manual(rule).partition("\n\n")
    assert summary.endswith(".")
    assert "## Why it matters" in rest
    assert "## What to do" in rest


def test_rule_names_are_unique():
    assert len(list(Path(rules.__file__).parent.glob("*/[!_]*.py"))) == len(rules.rule_files())

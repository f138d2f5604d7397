from onnxlint.results import Finding
from onnxlint.rules.selection import select
from onnxlint.settings import Exemption, Settings

GATE = Finding("low-offload", "error", "below the minimum", cause="minimum")
LIMIT = Finding("op-limit", "warning", "kernel", nodes=["/head/a", "blocks[0]"], tensors="of a")
RISK = Finding("large-activation", "warning", "large", confidence="low")


def rules(findings, **settings):
    return [found.rule for found in select(findings, Settings(**settings))]


def test_select_ignore_and_confidence():
    assert rules([LIMIT, RISK], select=("op-limit",)) == ["op-limit"]
    assert rules([LIMIT, RISK], ignore=("op-limit",)) == ["large-activation"]
    assert rules([LIMIT, RISK], min_confidence="medium") == ["op-limit"]
    assert rules([LIMIT, RISK], min_confidence="low") == ["op-limit", "large-activation"]


def test_a_gate_that_was_asked_for_is_never_hidden():
    unasked = Finding("low-offload", "error", "nothing reaches it", cause="nothing")
    for settings in (Settings(select=("op-limit",)), Settings(ignore=("low-offload",))):
        assert select([GATE, unasked], settings) == [GATE]


def test_a_changed_severity_changes_the_order():
    first, second = select([LIMIT, RISK], Settings(severities={"large-activation": "error"}))
    assert (first.rule, first.severity, second) == ("large-activation", "error", LIMIT)


def test_a_finding_goes_only_when_all_its_nodes_are_exempt():
    def without(rule, *patterns):
        return select([LIMIT], Settings(exemptions=(Exemption(rule, patterns),)))

    (left,) = without("op-limit", "/head/*")
    assert (left.nodes, left.tensors) == (["blocks[0]"], "")
    assert without("op-limit", "/head/*", "blocks[0]") == []
    assert without("unchecked", "*") == [LIMIT]

"""Where a limit's help names a change of the graph, `fix` makes it, or the reason is on record."""

import pytest

from onnxlint.diagnose.run import examine
from onnxlint.fix.catalogue import REWRITES
from onnxlint.fix.offers import offer_fixes
from onnxlint.fix.rewriter import Rewriter
from onnxlint.model.model import read_model
from onnxlint.settings import Settings
from onnxlint.targets.target import load_target
from tests.fix.help_exemptions import EXEMPT
from tests.fix.support import fixed
from tests.support import as_proto, save
from tests.vendors.coreml import test_limits as coreml
from tests.vendors.openvino.pairs import PAIRS
from tests.vendors.tidl import test_limits as tidl

NEED_NEIGHBOURS = {"apple": ["DepthToSpace.mode"]}
"""Their cures only move data, so they pay beside other nodes, and not in a row's lone node."""
STATIC = Settings(static=True)
EXACT = [rewrite for rewrite in REWRITES.values() if rewrite.is_exact]


def tidl_rows():
    for row in tidl.ROWS:
        yield row.cause, as_proto(row.outside), load_target(row.target, row.options or {})


def apple_rows():
    for row in coreml.ROWS:
        text, opset = row.side(2)
        model = as_proto(text, opset=opset, domains=["com.microsoft"])
        yield (
            row.cause,
            model,
            load_target(row.target, {"graph_optimization": "disabled"} | row.options),
        )


def intel_rows():
    for pair in PAIRS:
        target = load_target(f"intel-gen9@{pair.release}", pair.options)
        yield pair.cause, as_proto(pair.model("bad")), target


def with_help(result, cause):
    found = result.failing("warning")
    return [one for one in found if one.help and f".{one.cause}".endswith(f".{cause}")]


@pytest.mark.parametrize(
    ("vendor", "rows"), [("tidl", tidl_rows), ("apple", apple_rows), ("intel", intel_rows)]
)
def test_fix_does_what_a_help_line_says_and_what_a_lint_offers(vendor, rows, tmp_path):
    uncured, broken_promises = set(), set()
    for cause, proto, target in rows():
        model = read_model(save(tmp_path / "model.onnx", proto))
        if model.graph.resolved.conflicts:  # `fix` takes no model that cannot run.
            continue
        context, result = examine(model, target, STATIC)
        if not (findings := with_help(result, cause)):
            continue
        _, best = Rewriter(target, STATIC, EXACT, tmp_path).run(model, model)
        if not with_help(best.result, cause):
            continue
        offer_fixes(context, result.findings)
        offers = {found.fix for found in findings} - {None}
        if not offers:
            uncured.add(cause)
        elif not all(offer.startswith("--with") for offer in offers):
            broken_promises.add(cause)
    assert broken_promises == set()
    exempt = " ".join(EXEMPT[vendor].values()).split()
    assert sorted(uncured) == sorted([*exempt, *NEED_NEIGHBOURS.get(vendor, [])])


@pytest.mark.parametrize(
    ("cause", "target", "opset", "text"),
    [
        (
            "Gather.scalar-rank", "apple-ane", 19,
            "g (float[2,2,2,2,2] x) => (y) <int64 i = {1}> { y = Gather (x, i) }",
        ),
        (
            "Gather.scalar", "apple-ane@1.26", 19,
            "g (float[4,4] x) => (y) <int64 i = {1}> { y = Gather (x, i) }",
        ),
        (
            "ReduceMax.type", "intel-gen9@2023.3", 20,
            "g (bool[4] x) => (y) { t = ReduceMax (x)  y = Cast <to = 1> (t) }",
        ),
    ],
)  # fmt: skip
def test_a_limit_that_only_its_row_excuses_is_cured_elsewhere(cause, target, opset, text, tmp_path):
    outcome = fixed(tmp_path, text, target, opset=opset)
    assert with_help(outcome.before, cause)
    assert not with_help(outcome.after, cause)

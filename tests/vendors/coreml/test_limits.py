"""Both sides of every limit, in every gate, format, release and chip."""

from dataclasses import replace

import pytest

from onnxlint.targets import catalogue
from onnxlint.targets.target import load_target
from onnxlint.vendors.coreml.neural_engine import eligibility
from tests.installed import skip_before_opset
from tests.support import read
from tests.vendors.coreml import converter_rows, provider_rows
from tests.vendors.coreml.device_rows import CONVERTED, CONVERTER, NEURAL_ENGINE
from tests.vendors.coreml.rows import case, under
from tests.vendors.coreml.support import ML, NN, causes, place

ADD = "float[2] x", "y = Add(x, x)"
FLOAT32 = CONVERTED | {"compute_precision": "fp32"}
NO_ENGINE = NN | {"MLComputeUnits": "CPUAndGPU"}
ROWS = [*provider_rows.ROWS, *NEURAL_ENGINE, *CONVERTER, *converter_rows.ROWS]
# Every node breaks these limits, so their two sides differ in the options.
OPTION_ROWS = [
    (NN, *under(ML, case("format", *ADD), target="apple-ane@1.17")),
    (CONVERTED, *under(FLOAT32, case("float32", *ADD), gate="ane")),
    (NN, *under(NO_ENGINE, case("units", *ADD), gate="ane")),
]
# The provider refuses a higher rank first, and the converter refuses it or merges its axes.
(RANK_ROW,) = under(NN, case("rank", "float[(|2,)2,2,2,2,2] x", "y = Relu(x)"), gate="ane")


def name_of(row):
    setup = "-".join(map(str, row.options.values()))
    return f"{row.target}-{setup}-{row.gate}-{row.cause}"


def certain_causes(row, reasons):
    return {reason.cause.removeprefix(f"{row.gate}.") for reason in reasons if reason.certain}


@pytest.mark.parametrize("row", ROWS, ids=name_of)
def test_both_sides_of_a_limit(row):
    if row.cause == "version" and "29" in repr(row):
        skip_before_opset(29, "does not know that Gemm changed at opset 29")
    # A window just within the chip's limit is already past that of 2020, which is only a note.
    expected = ["ane.MaxPool.old-window"] if row.cause == "MaxPool.window" else []
    assert [reason.cause for reason in row.within()] == expected
    assert certain_causes(row, row.beyond()) == {row.cause, *row.also}


@pytest.mark.parametrize(("within", "row"), OPTION_ROWS)
def test_both_sides_of_a_limit_on_the_options(within, row):
    assert replace(row, options=within).within() == []
    assert certain_causes(row, row.beyond()) == {row.cause}


@pytest.mark.parametrize(("side", "expected"), [(1, set()), (2, {"ane.rank"})])
def test_both_sides_of_the_neural_engine_s_own_rank(side, expected):
    text, _ = RANK_ROW.side(side)
    assert causes(eligibility(read(text).graph.nodes, load_target("apple-ane"))) == expected


def test_the_neural_engine_changes_eligibility_and_not_the_partition():
    placement = place("g (float16[1,65537,1,1] x) => (y) { y = Relu(x) }", ML)
    assert (len(placement.offloaded), len(placement.on_device)) == (1, 0)


def every_target():
    for release in load_target("apple-ane").releases:
        yield load_target(f"apple-ane@{release}", NN)
        yield load_target(f"apple-ane@{release}", ML)
    for name in catalogue.built_in_targets():
        if name.startswith("apple-"):
            yield load_target(name, ML)
    for options in (FLOAT32, NO_ENGINE, {"RequireStaticInputShapes": 1}):
        yield load_target("apple-ane", options)


def limits_of(target):
    """Yield each limit as its gate, its op (empty for every op), its name and its content."""
    for gate_name, gate in {"": target.profile, **target.profile.gates}.items():
        tables = {kind: op.limits for kind, op in gate.ops.items() if op.supported}
        for kind, limits in {"": gate.every_op, **tables}.items():
            for name, limit in limits.items():
                if not limit.off:
                    yield gate_name, kind, name, repr(limit)


def groups_in(table):
    """Yield each group of ops in a profile's file, with the names of the limits that they share."""
    if "names" in table:
        yield table["names"], table.get("limits", {})
    for value in table.values():
        if isinstance(value, dict):
            yield from groups_in(value)


def test_every_limit_has_a_row():
    """A row stands for the ops that share its limit, but not for the limit with other bounds."""
    files = catalogue.lineage(catalogue.find("apple-ane-m5"))
    groups = [group for file in files for group in groups_in(file)]
    tested = set()
    for row in [*ROWS, RANK_ROW, *(row for _, row in OPTION_ROWS)]:
        kind, _, name = row.cause.rpartition(".")
        kinds = {kind}.union(*(ops for ops, shared in groups if kind in ops and name in shared))
        for *place_in_profile, limit in limits_of(load_target(row.target, row.options)):
            if place_in_profile == [row.gate, kind, name]:
                tested.update((row.gate, other, name, limit) for other in kinds)
    declared = {limit for target in every_target() for limit in limits_of(target)}
    assert len(declared) > 300
    assert sorted(declared - tested) == []


@pytest.mark.parametrize(("shape", "axes"), [("", "-2,-1"), ("", "2,3"), ("1,2,8,8", "-7,3")])
def test_a_resize_whose_axes_cannot_be_found_is_never_a_pass(shape, axes):
    text = f"""g (float[{shape}] x) => (y) <int64[2] s = {{16,16}}> {{
        y = Resize<mode="linear", axes=[{axes}]>(x, "", "", s)
    }}"""
    assert not place(text, ML).offloaded


def test_a_profile_can_change_the_facts_that_checks_read(tmp_path):
    path = tmp_path / "own.toml"
    path.write_text('extends = "apple-ane"\nfacts.neural-network-concat-axis.value = 2')
    text = "g (float[1,2,8,8] x) => (y) { y = Concat<axis=-2>(x, x) }"
    assert not place(text).offloaded
    assert place(text, target=str(path)).offloaded

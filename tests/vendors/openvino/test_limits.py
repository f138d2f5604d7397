import pytest

from onnxlint.targets.target import load_target
from onnxlint.vendors.openvino import place
from tests.support import findings, lint, messages, read
from tests.vendors.openvino.models import convolutions
from tests.vendors.openvino.pairs import PAIRS
from tests.vendors.openvino.pairs.pair import twos

SHUFFLE = """g (float[1,72,360,640] x) => (float[] y)
    <int64[6] six = {1, 8, 3, 3, 360, 640}, int64[4] four = {1, 8, 1080, 1920}> {
    r = Reshape(x, six) t = Transpose<perm=[0,1,4,2,5,3]>(r) y = Reshape(t, four)
}"""


def causes(pair, side):
    """The causes of all that is certain to hold a model back, before root causes absorb any."""
    target = load_target(f"intel-gen9@{pair.release}", pair.options)
    reasons = place(read(pair.model(side)), target).all_reasons()
    return {reason.cause for _, reason in reasons if reason.certain and reason.effect != "note"}


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.cause)
def test_both_sides_of_a_limit(pair):
    assert causes(pair, "good") == set()
    assert causes(pair, "bad") == {pair.cause, pair.also or pair.cause}
    good, bad = (
        lint(pair.model(side), f"intel-gen9@{pair.release}", options=pair.options, static=True)
        for side in ("good", "bad")
    )
    assert (good.runs, good.failing()) == (None if pair.release == "2019.1" else True, [])
    assert bad.runs is not pair.stops
    assert (pair.reported_as or pair.cause) in {found.cause for found in bad.findings}
    if pair.stops:
        assert bad.nodes.offloaded == 0
        assert bad.failing()


def limits_of(release):
    """Every limit of every gate in a release, by the cause that it gives."""
    profile = load_target(f"intel-gen9@{release}").profile
    found = {}
    for gate_name, gate in {"": profile, **profile.gates}.items():
        tables = {"": gate.every_op} | {kind: op.limits for kind, op in gate.ops.items()}
        for kind, limits in tables.items():
            for name, limit in limits.items():
                if not limit.off:
                    cause = ".".join(filter(None, (gate_name, kind, name)))
                    found[cause] = gate_name, name, limit
    return found


def test_every_limit_has_a_row():
    """One row stands for a group of ops, and for the limit's other bounds in old releases."""
    releases = {name: limits_of(name) for name in load_target("intel-gen9").releases}
    tested = [releases[pair.release].get(pair.cause) for pair in PAIRS]
    newest = {}
    for limits in releases.values():  # From the oldest to the newest.
        for cause, entry in limits.items():
            newest[cause, entry[-1].check] = entry
    assert len(newest) > 150
    assert [cause for (cause, _), entry in newest.items() if entry not in tested] == []


@pytest.mark.parametrize(
    ("op", "rank", "release", "runs"),
    [
        ("Where(c, x, x)", 6, "2023.3", True),
        ("Where(c, x, x)", 6, "2024.6", False),
        ("Where(c, x, x)", 5, "2023.3", False),
        ("Where(c, x, x)", 5, "2024.6", True),
        ("LeakyRelu(x)", 1, "2024.6", False),
        ("LeakyRelu(x)", 2, "2024.6", True),
        ("LeakyRelu(x)", 1, "2025.4", True),
        ("Concat<axis=0>(x, x)", 7, "2025.4", False),
        ("Concat<axis=0>(x, x)", 7, "2026.5", True),
        ("Transpose(x)", 7, "2022.3", False),
        ("Transpose(x)", 7, "2023.3", True),
        ("Transpose(x)", 5, "2019.1", False),
        ("Transpose(x)", 5, "2020.3", None),
        ("Transpose(x)", 5, "2022.3", True),
        ("Mish(x)", 4, "2023.3", False),
        ("Mish(x)", 4, "2024.6", True),
    ],
)
def test_limits_follow_the_release(op, rank, release, runs):
    model = f"g (float[{twos(rank)}] x, bool[{twos(rank)}] c) => (float[] y) {{ y = {op} }}"
    assert lint(model, f"intel-gen9@{release}", opset=18, static=True).runs is runs


@pytest.mark.parametrize(
    ("last", "cured", "inputs", "body", "good", "bad"),
    [
        ("2026.4", "2026.5", "int64[2,2,2] x", "t = MatMul(x, $)", "columns", "matrices"),
        ("2026.1", "2026.2", "uint8[4] x", "t = Mod<fmod=$>(x, x)", "0", "1"),
        ("2024.6", "2025.4", "float[$] x", "t, u = Split<num_outputs=2>(x)", "8", "7"),
        ("2023.3", "2024.6", "float[$] x", "t = Conv(x, x)", twos(4), twos(5)),
        ("2023.3", "2024.6", "$[4] x", "t = ReduceMax(x)", "int32", "bool"),
        ("2023.3", "2024.6", "float[$] x", "t = IsNaN(x)", twos(6), twos(7)),
    ],
)
def test_faults_that_a_later_release_cured(last, cured, inputs, body, good, bad):
    model = f"""g ({inputs}) => (float[] y) <int64[2,2,1] columns = {{{twos(4)}}},
        int64[2,2,2] matrices = {{{twos(8)}}}> {{ {body} y = Cast<to=1>(t) }}"""

    def runs(side, release):
        return lint(model.replace("$", side), f"intel-igpu@{release}", opset=20, static=True).runs

    assert (runs(good, last), runs(bad, last), runs(bad, cured)) == (True, False, True)


@pytest.mark.parametrize(("release", "runs"), [("2022.3", False), ("2023.3", True)])
def test_dynamic_inputs_need_2023(release, runs):
    model = "g (float[n,4] x) => (float[n,4] y) { y = Relu(x) }"
    assert lint(model, f"intel-igpu@{release}", static=True).runs is runs


@pytest.mark.parametrize(
    ("release", "runs"), [("2019.1", None), ("2020.3", None), ("2021.4", None), ("2022.3", True)]
)
def test_no_model_is_known_to_run_on_a_release_without_its_own_ops(release, runs):
    result = lint("g (float[4] x) => (float[4] y) { y = Relu(x) }", f"intel-gen9@{release}")
    warnings = [found.message for found in result.failing("warning")]
    assert result.runs is runs
    assert any(f"which ops OpenVINO {release} takes" in text for text in warnings) is (runs is None)


@pytest.mark.parametrize(
    ("release", "options", "runs"),
    [
        ("2026.5", {}, False),
        ("2026.5", {"device": "HETERO"}, False),
        ("2026.5", {"device": "AUTO"}, True),
        ("2026.5", {"precision": "f32"}, True),
        ("2026.4", {}, True),
    ],
)
def test_where_a_later_sin_breaks_an_activation(release, options, runs):
    model = "g (float[2,4] x) => (float[2,4] y) { a = HardSigmoid(x) y = Sin(a) }"
    assert lint(model, f"intel-igpu@{release}", options=options, static=True).runs is runs


def test_a_pixel_shuffle_on_2019_gives_the_reported_counts_once():
    result = lint(SHUFFLE, "intel-gen9@2019.1", static=True)
    [found] = findings(result, "reshape-kernel-risk")
    assert "count 16588800 is not equal to the input layout count 72" in found.message
    assert (result.runs, found.nodes, found.cured_in) == (False, ["r"], "2020.3")


@pytest.mark.parametrize(
    ("count", "release", "noted"), [(12, "2020.3", 1), (11, "2020.3", 0), (12, "2026.5", 0)]
)
def test_a_pool_in_a_blocked_network_needs_a_driver_extension_on_2020(count, release, noted):
    pool = "y = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(last)"
    result = lint(convolutions(count, 16, tail=pool), f"intel-gen9@{release}", static=True)
    assert result.runs is not False
    assert len(messages(result, "pooling-kernel-risk")) == noted


@pytest.mark.parametrize(
    ("op", "value", "warned"),
    [
        ("Add", 2**31 - 1, False),
        ("Add", 2**31, True),
        ("Add", -(2**31), False),
        ("Add", -(2**31) - 1, True),
        ("Min", 2**40, False),
        ("Equal", 2**63 - 1, False),
    ],
)
def test_int64_constants_must_fit_32_bits(op, value, warned):
    model = f"""g (int64[4] x) => (float[] y) <int64 c = {{{value}}}> {{
        a = {op}(x, c) y = Cast<to=1>(a)
    }}"""
    result = lint(model, "intel-igpu", static=True)
    assert (result.runs, bool(findings(result, "int64-narrowing"))) == (True, warned)


def test_a_node_that_no_output_needs_is_never_converted():
    model = "g (float[4,4] x) => (float[4,4] y) { unused = Det(x) y = Relu(x) }"
    assert lint(model, "intel-igpu", static=True).runs


def test_a_fault_inside_a_body_names_the_inner_node():
    model = """g (float[4,4] x, bool k) => (float y) {
        y = If<then_branch = t () => (float a) { a = Det(x) },
               else_branch = e () => (float b) { b = ReduceMax<keepdims=0>(x) }>(k)
    }"""
    [found] = lint(model, "intel-igpu", static=True).failing()
    assert found.nodes == ["y"]
    assert "Det (at a, in a body)" in found.message


@pytest.mark.parametrize(("release", "warned"), [("2023.3", True), ("2024.6", False)])
def test_a_release_older_than_the_gpu(release, warned):
    model = "g (float[4] x) => (float[4] y) { y = Relu(x) }"
    result = lint(model, f"intel-xe2@{release}", static=True)
    assert bool(findings(result, "old-release")) is warned


@pytest.mark.parametrize(
    ("constant", "expected"),
    [
        ("c = Expand(small, size)", set()),
        ("c = Expand(huge, size)", {"int64-narrowing"}),
        ("c = ConstantOfShape<value = int64[1] {7}>(size)", set()),
        ("c = ConstantOfShape<value = int64[1] {4000000000}>(size)", {"int64-narrowing"}),
        ("e = Expand(small, size) c = Mul(e, e)", {"unchecked"}),
    ],
)
def test_a_constant_too_large_to_fold_never_passes_unseen(constant, expected):
    model = f"""g (int64[2000,2000] x) => (int64[] y)
        <int64[2] size = {{2000, 2000}}, int64 small = {{100000}}, int64 huge = {{4000000000}}> {{
        {constant} y = Add(x, c)
    }}"""
    assert {found.rule for found in lint(model, "intel-igpu", static=True).findings} == expected


def test_a_reshape_to_a_constant_that_could_not_be_worked_out_is_unchecked():
    model = """g (float[2,6] x) => (float[3,4] y) <int64[2] v = {3, 7}, int64[2] m = {3, 5}> {
        s = BitwiseAnd(v, m) y = Reshape(x, s)
    }"""
    assert lint(model, "intel-igpu", opset=18, static=True).runs is None


def test_a_profile_may_name_the_measure_that_no_built_in_limit_uses(tmp_path):
    path = tmp_path / "own.toml"
    path.write_text("""extends = "intel-xe-lp"
        [gates.compile.ops.Sign.limits.type]
        where = { stands-alone = true }""")
    model = "g (uint8[3] x) => (uint8[3] y) { y = Sign(x) }"
    assert lint(model, "intel-xe-lp", static=True).runs is True
    assert lint(model, str(path), static=True).runs is False

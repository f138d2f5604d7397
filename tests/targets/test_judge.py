import pytest

from onnxlint.targets.judge import judge_of
from onnxlint.targets.target import load_target
from tests.support import profile, read


@pytest.fixture
def reasons(tmp_path):
    def judge(limits, call, x="float[1,2,8,8]", constants="", **extra):
        target = load_target(profile(tmp_path, limits))
        text = f"g ({x} x, float[2,2,3,3] v) => (float[] y) <{constants}> {{ y = {call} }}"
        return judge_of(target, **extra)(read(text.replace("<>", "")).graph.nodes[0])

    return judge


def texts(reasons):
    return [reason.message for reason in reasons]


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ("max = 5", None),
        ("max = 4", "at most 4"),
        ("min = 3", None),
        ("min = 4", "at least 4"),
        ("min = 1, max = 4", "1 to 4"),
        ("equals = [3, 5]", None),
        ("equals = [3, 3]", "only 3x3"),
        ("one-of = [[3, 5], [1, 1]]", None),
        ("one-of = [[2, 2], [1, 1]]", "only 2x2 or 1x1"),
        ("one-of = [3, 5]", None),
        ("one-of = [1, 3]", "only 1 or 3"),
        ("none-of = [[1, 1]]", None),
        ("none-of = [[3, 5]]", "anything but 3x5"),
    ],
)
def test_the_message_is_made_from_the_limit(reasons, bounds, expected):
    found = reasons(
        f'ops.MaxPool.limits.k = {{ on = "kernel", {bounds} }}',
        "MaxPool <kernel_shape = [3, 5]> (x)",
    )
    assert texts(found) == ([f"MaxPool kernel is 3x5; SDK takes {expected}"] if expected else [])


def test_every_reason_is_given(reasons):
    limits = """
        every-op.rank = { on = "inputs.rank", max = 3 }
        ops.Conv.limits.weights = { on = "W.constant", equals = true }
        ops.Conv.limits.bias = { on = "B.present", equals = true }
        ops.Conv.limits.bias-type = { on = "B.dtype", equals = "int8" }
    """
    assert texts(reasons(limits, "Conv (x, v)")) == [
        "Conv input rank is 4; SDK takes at most 3",
        "Conv W is computed at run time; SDK needs a constant",
        "Conv B is omitted; SDK needs it",
    ]


@pytest.mark.parametrize(("axis", "count"), [(1, 1), (2, 0)])
def test_where_narrows_a_limit(reasons, axis, count):
    limits = 'ops.Softmax.limits.c = { because = "is over channels", where.axis-from-end = -3 }'
    assert len(reasons(limits, f"Softmax <axis = {axis}> (x)")) == count


def test_an_unknown_is_neither_a_pass_nor_a_refusal(reasons):
    limits = 'ops.Relu.limits.size = { on = "X.size", max = 100 }'
    (reason,) = reasons(limits, "Relu (x)", x="float[N,2]")
    assert reason.blocks
    assert not reason.certain


def test_an_ops_own_limit_replaces_the_common_one(reasons):
    limits = """
        every-op.rank = { on = "input0.rank", max = 3 }
        ops.easy = { names = ["Relu", "Neg"], limits.rank.off = true }
    """
    assert [len(reasons(limits, f"{op} (x)")) for op in ("Relu", "Neg", "Abs")] == [0, 0, 1]


def test_a_named_check_reads_its_bounds_from_the_profile(reasons):
    def area(node, limit, target):
        return "is too large" if node.inputs[0].size > limit.max else None

    for most, expected in ((128, []), (127, ["Relu is too large"])):
        limits = f'ops.Relu.limits.a = {{ check = "area", max = {most} }}'
        assert texts(reasons(limits, "Relu (x)", checks={"area": area})) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("input0.channels", 2),
        ("input0.dim0", 1),
        ("input0.dim-1", 9),
        ("batch", 1),
        ("plane-size", 72),
        ("highest-rank", 4),
        ("window-height", 3),
        ("window-width", 5),
        ("largest-window", 5),
        ("largest-stride", 2),
    ],
)
def test_shared_measures(reasons, name, value):
    call = "MaxPool <kernel_shape = [3, 5], strides = [2, 1]> (x)"
    for most, expected in ((value, []), (value - 1, [name])):
        limits = f'ops.MaxPool.limits.a = {{ on = "{name}", max = {most} }}'
        assert [one.measure for one in reasons(limits, call, x="float[1,2,8,9]")] == expected


@pytest.mark.parametrize(
    ("x", "expected"),
    [("float[1,16]", []), ("float[1,12]", [True]), ("float[1,C]", [False]), ("float[3]", [])],
)
def test_a_multiple_of_channels(reasons, x, expected):
    limits = 'ops.Relu.limits.a = { on = "input0.channels", multiple-of = 8 }'
    assert [reason.certain for reason in reasons(limits, "Relu (x)", x=x)] == expected


def test_a_message_may_name_any_measure(reasons):
    limits = """
        [ops.Transpose.limits.a]
        on = "input0.rank"
        max = 3
        message = "{subject} does {op} up to rank {max}; perm {perm} has {value} axes"
    """
    assert texts(reasons(limits, "Transpose <perm = [0, 2, 3, 1]> (x)")) == [
        "SDK does Transpose up to rank 3; perm [0, 2, 3, 1] has 4 axes"
    ]


def test_a_node_that_passed_does_not_vouch_for_one_that_is_nearly_like_it(tmp_path):
    limits = """
        ops.Concat.limits.type = { on = "input0.dtype", equals = "float32" }
        ops.Concat.limits.width = { on = "input1.dim-1", max = 2 }
        ops.Concat.limits.constant = { on = "input1.constant", equals = false }
        ops.Concat.limits.axis = { on = "axis", equals = 1 }
    """
    text = """g (float[2,2] x, int32[2,2] i, float[2,3] wide, float[2,M] p, float[2,N] q) => (a)
    <float[2,2] w = {1, 2, 3, 4}> {
        a = Concat <axis = 1> (x, x)
        b = Concat <axis = 1> (i, i)
        c = Concat <axis = 1> (x, wide)
        d = Concat <axis = 1> (x, w)
        e = Concat <axis = -1> (x, x)
        f = Concat <axis = 1> (x, p)
        h = Concat <axis = 1> (x, q)
    }"""
    judge = judge_of(load_target(profile(tmp_path, limits)))
    found = [judge(node) for node in read(text).graph.nodes]
    causes = [[reason.cause.removeprefix("Concat.") for reason in own] for own in found]
    assert causes == [[], ["type"], ["width"], ["constant"], ["axis"], ["width"], ["width"]]
    assert "'p'" in found[-2][0].message
    assert "'q'" in found[-1][0].message

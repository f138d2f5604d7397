import pytest

from tests.support import findings, lint

RULE = "fp16-precision"
ROW_OF = """<float width = {7}> {
    INDEX
    wide = Cast<to = 1>(index)
    ratio = Div(wide, width)
    whole = Floor(ratio)
    y = Cast<to = 7>(whole)
}"""


def severities(model, target="generic-fp16", **settings):
    return [found.severity for found in findings(lint(model, target, **settings), RULE)]


@pytest.mark.parametrize(
    ("ranges", "expected"),
    [({"index": (0, 2048)}, []), ({"index": (0, 2049)}, ["warning"]), ({}, ["note"])],
)
def test_an_integer_input(ranges, expected):
    model = "g (int64[8] index) => (int64[8] y) " + ROW_OF.replace("INDEX", "")
    assert severities(model, input_ranges=ranges, static=True) == expected


@pytest.mark.parametrize(("length", "expected"), [(2049, []), (2050, ["warning"])])
def test_an_index_is_bounded_by_its_axis(length, expected):
    body = ROW_OF.replace("INDEX", "index = ArgMax(x)")
    assert severities(f"g (float[{length}] x) => (int64[1] y) {body}", static=True) == expected


def test_an_integer_that_stays_a_float_is_only_data():
    model = "g (int64[8] x) => (float[8] y) { y = Cast<to = 1>(x) }"
    assert severities(model, input_ranges={"x": (0, 10_000)}) == []


@pytest.mark.parametrize(("depth", "expected"), [(2048, []), (2049, ["warning"])])
def test_counting_in_an_fp16_accumulator(depth, expected):
    model = f"g (float[1,{depth}] x, float[{depth},1] b) => (float[1,1] y) {{ y = MatMul(x, b) }}"
    assert severities(model, "intel-igpu") == expected
    assert severities(model, "apple-ane") == []

"""Answers are kept between graphs, so two questions that differ must never share one."""

import pytest

from onnxlint.model.shapes.one_node import infer_node
from tests.support import read


def answer(call, inputs="float[2,3,4] x", constants=""):
    graph = read(f"g ({inputs}) => (float[] y) <{constants}> {{ {call} }}").graph
    return infer_node(graph.nodes[0])


@pytest.mark.parametrize(("axis", "shape"), [(1, (2, 12)), (2, (6, 4))])
def test_attributes_decide_the_answer(axis, shape):
    assert answer(f"y = Flatten <axis = {axis}> (x)")[0].shape == shape


@pytest.mark.parametrize("shape", [(4, 6), (6, 4)])
def test_constant_operands_decide_the_answer(shape):
    sizes = f"int64[2] sizes = {{{shape[0]}, {shape[1]}}}"
    assert answer("y = Reshape (x, sizes)", constants=sizes)[0].shape == shape


@pytest.mark.parametrize("name", ["N", "batch"])
def test_a_dynamic_size_keeps_its_own_name(name):
    assert answer("y = Relu (x)", inputs=f"float[{name},3] x")[0].shape == (name, 3)


def test_a_complaint_names_no_node():
    complaint = answer("[mine] y = Gemm (x, x)")
    assert "rank 2" in complaint
    assert "mine" not in complaint

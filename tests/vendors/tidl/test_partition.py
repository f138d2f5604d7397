import random

import networkx
import pytest

from tests.vendors.tidl.models import MEASURED, causes, groups, place

NODES = "advanced_options:max_num_subgraph_nodes"
NEWEST = "tidl-am69a@11.2.17"


def model(body, outputs="y", inputs="x"):
    """Softsign is the op that TIDL refuses."""
    sides = (", ".join(f"float[1,4] {name}" for name in s.split()) for s in (inputs, outputs))
    return "g ({}) => ({}) <int64[2] s = {{1, 4}}> {{ {} }}".format(*sides, body)


def chain(ops):
    """R is offloaded and S is not; nodes are named t0, t1 and so on."""
    kinds = {"R": "Relu", "S": "Softsign"}
    lines = (f"t{i} = {kinds[op]} ({f't{i - 1}' if i else 'x'})" for i, op in enumerate(ops))
    return model(" ".join(lines), f"t{len(ops) - 1}")


def sizes(placement):
    return [len(subgraph) for subgraph in placement.subgraphs]


def test_a_refused_node_on_another_branch_cuts_the_breadth_first_order():
    text = model("a = Relu (x) b = Relu (a) y = Add (b, x) c = Softsign (a)", "y c")
    assert groups(place(text)) == ["a b", "y"]
    assert groups(place(text, "tidl-am69a@9.2")) == ["a b y"]


def test_a_group_joins_the_one_that_makes_all_its_inputs():
    text = model("a = Relu (x) c = Softsign (a) b = Relu (a) y = Relu (b)", "y c")
    assert groups(place(text)) == ["a b y"]


def test_an_input_from_the_cpu_prevents_the_merge():
    assert groups(place(model("a = Relu (x) c = Softsign (a) y = Add (a, c)"))) == ["a", "y"]


def test_a_group_that_only_reshapes_is_dropped():
    placement = place(model("a = Softsign (x) b = Reshape (a, s) y = Softsign (b)"))
    assert groups(placement) == []
    assert [reason.rule for reason in placement.reasons[placement.graph.nodes[1]]] == [
        "stranded-node"
    ]


def test_the_newest_release_evicts_a_reshape_without_neighbours_in_its_group():
    text = model("a = Softsign (x) b = Reshape (a, s) y = Relu (a)", "b y")
    assert groups(place(text)) == ["b y"]
    assert groups(place(text, NEWEST)) == ["y"]


def test_the_newest_release_evicts_a_scalar_for_the_cpu():
    text = """g (float[4] x) => (float y) {
        a = Relu (x) b = ReduceMean <axes=[0], keepdims=0> (a) y = Softsign (b) }"""
    assert groups(place(text)) == ["a b"]
    assert groups(place(text, NEWEST)) == ["a"]


@pytest.mark.parametrize(
    ("count", "expected"), [(864, [864]), (865, [433, 432]), (900, [451, 449])]
)
def test_a_large_group_is_split(count, expected):
    assert sizes(place(chain("R" * count))) == expected


def test_a_prequantised_model_has_a_higher_node_limit():
    options = {"advanced_options:prequantized_model": 1}
    assert sizes(place(chain("R" * 2048), options=options)) == [2048]
    assert sizes(place(chain("R" * 2049), options=options)) == [1025, 1024]


@pytest.mark.parametrize(("count", "expected"), [(32, 1), (33, 2)])
def test_the_newest_release_splits_at_too_many_inputs(count, expected):
    sums = " ".join(f"t{i} = Add ({f't{i - 1}' if i > 1 else 'x0'}, x{i})" for i in range(1, count))
    text = model(sums, f"t{count - 1}", " ".join(f"x{i}" for i in range(count)))
    assert len(place(text, NEWEST).subgraphs) == expected
    assert len(place(text).subgraphs) == 1


@pytest.mark.parametrize(("count", "expected"), [(128, [128]), (129, [128, 1])])
def test_the_newest_release_splits_at_too_many_outputs(count, expected):
    names = [f"y{i}" for i in range(count)]
    text = model(" ".join(f"{name} = Relu (x)" for name in names), " ".join(names))
    assert sizes(place(text, NEWEST)) == expected


@pytest.mark.parametrize(
    ("ops", "target", "expected"),
    [
        pytest.param("RSRRSRRR", MEASURED, [2, 3], id="the-largest-stay"),
        pytest.param("RRSRRSRRR", MEASURED, [2, 2], id="a-tie-pushes-out-a-larger-one"),
        pytest.param("RSRRSRRR", "tidl-am69a@9.2", [1, 2], id="the-first-stay"),
    ],
)
def test_the_cap(ops, target, expected):
    placement = place(chain(ops), target, {"max_num_subgraphs": 2})
    assert sizes(placement) == expected
    assert "count" in causes(placement)


def random_graph(rng):
    tensors, lines = ["x", "z"], []
    for index in range(rng.randint(2, 40)):
        first, second = rng.choice(tensors[-4:]), rng.choice(tensors)
        calls = [f"Relu ({first})", f"Add ({first}, {second})", f"Softsign ({first})"]
        lines.append(f"t{index} = {rng.choice([*calls, *calls[:2], f'Reshape ({first}, s)'])}")
        tensors.append(f"t{index}")
    return model(" ".join(lines), tensors[-1], "x z")


@pytest.mark.parametrize("target", ["tidl-am69a@9.2", MEASURED, NEWEST])
def test_subgraphs_of_random_graphs_are_disjoint_and_acyclic(target):
    rng = random.Random(0)
    for _ in range(60):
        cap = rng.choice([2, 3, 16])
        options = {"max_num_subgraphs": cap, NODES: rng.choice([3, 6, 0])}
        placement = place(random_graph(rng), target, options)
        home = {node: at for at, nodes in enumerate(placement.subgraphs) for node in nodes}
        assert sum(sizes(placement)) == len(home)
        assert 0 not in sizes(placement)
        assert len(placement.subgraphs) <= cap
        assert home.keys().isdisjoint(placement.refused)
        assert all(node in home or placement.reasons[node] for node in placement.graph.nodes)
        nodes = placement.graph.nodes
        edges = [(home.get(a, a), home.get(b, b)) for a in nodes for b in a.consumers]
        quotient = networkx.DiGraph([(a, b) for a, b in edges if a != b])
        assert networkx.is_directed_acyclic_graph(quotient)

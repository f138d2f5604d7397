import random

import networkx as nx
import pytest

from onnxlint.vendors.coreml.partition import by_level
from tests.support import read
from tests.vendors.coreml.support import ML, counts, graph, place

X = "float[2,2] x"


def in_rounds(nodes, refused):
    """The partitioner as ONNX Runtime describes it, one round after another."""
    done, groups, waiting = set(), [], list(nodes)
    while waiting:
        group = set()
        while ready := [
            node
            for node in waiting
            if done.issuperset(node.producers)
            and (node not in refused or group.isdisjoint(node.producers))
        ]:
            done.add(ready[0])
            waiting.remove(ready[0])
            group.update({ready[0]} - refused)
        groups += [group] * bool(group)
    return groups


@pytest.mark.parametrize("seed", range(40))
def test_levels_equal_rounds_and_leave_no_cycle(seed):
    rng = random.Random(seed)
    names, lines = ["x"], []
    for name in [*(f"t{index}" for index in range(24)), "y"]:
        lines.append(f"{name} = Add({rng.choice(names[-4:])}, {rng.choice(names)})")
        names.append(name)
    nodes = read(graph(X, " ".join(lines))).graph.nodes
    refused = {node for node in nodes if rng.random() < 0.3}

    partitions = by_level(nodes, refused)

    assert [set(part) for part in partitions] == in_rounds(nodes, refused)
    home = {node: index for index, part in enumerate(partitions) for node in part}
    edges = {(home.get(p, p), home.get(node, node)) for node in nodes for p in node.producers}
    assert nx.is_directed_acyclic_graph(nx.DiGraph(edge for edge in edges if edge[0] != edge[1]))


def test_a_partition_need_not_be_connected():
    assert counts(place(graph(X, "a = Relu(x) b = Tanh(x) y = Min(a, b)"))) == (1, 3, 2)


@pytest.mark.parametrize(("release", "expected"), [("1.26", (3, 5, 3)), ("1.27", (2, 5, 2))])
def test_trivial_partitions_are_dropped(release, expected):
    text = graph(X, "a = Relu(x) b = Abs(a) c = Transpose(b) d = Abs(c) y = Relu(d)")
    assert counts(place(text, ML, f"apple-ane@{release}")) == expected


def test_what_a_body_reads_is_an_input_of_its_node():
    branch = "b () => (float[2,2] o) { o = Abs(a) }"
    nodes = f"a = Relu(x) i = If<then_branch={branch}, else_branch={branch}>(c) y = Relu(i)"
    assert counts(place(graph(f"{X}, bool c", nodes))) == (2, 3, 2)

import random

import pytest

from onnxlint.analysis.lifetimes import peak
from tests.support import read


def random_graph(rng):
    names, lines = ["x"], []
    for index in range(rng.randint(2, 25)):
        sources = ", ".join(rng.choices(names[-6:], k=rng.randint(1, 2)))
        lines.append(f"t{index} = Concat <axis = 0> ({sources})")
        names.append(f"t{index}")
    outputs = ", ".join(f"float[] {name}" for name in {names[-1], rng.choice(names[1:])})
    return read(f"g (float[3] x) => ({outputs}) {{ {' '.join(lines)} }}").graph


@pytest.mark.parametrize("seed", range(40))
def test_peak_against_a_brute_force_count(seed):
    rng = random.Random(seed)
    graph = random_graph(rng)
    nodes = [node for node in graph.nodes if rng.random() < 0.8] or graph.nodes

    def is_live(tensor, step):
        later = any(tensor in node.inputs for node in nodes[step:])
        if tensor.producer not in nodes:
            return later
        leaves = tensor.is_output or any(node not in nodes for node in tensor.consumers)
        return nodes.index(tensor.producer) <= step and (later or leaves)

    expected = [
        sum(tensor.nbytes for tensor in graph.tensors.values() if is_live(tensor, step))
        for step in range(len(nodes))
    ]
    found = peak(nodes, lambda tensor: tensor.nbytes)
    assert found.live_bytes == expected
    assert found.bytes == max(expected) == sum(tensor.nbytes for tensor in found.tensors)

"""Compare `runs` with what the real ONNX Runtime does, on mutants of small valid graphs.

    python -m tests.fuzz.refusals [MUTANTS [FIRST_SEED]]

mutates ONNX's node cases, with every input but the first made a constant. The target takes no op,
so that the CPU runs every node on both sides.
"""

import importlib
import math
import random
import sys
import warnings
from collections import Counter

import numpy as np
import onnx
from onnx import helper, numpy_helper

from onnxlint.errors import ModelError
from onnxlint.model.ort.session import RuntimeFailedError, onnxruntime, run, session_options
from tests.support import lint

TYPES = ["float64", "float16", "int64", "int32", "int16", "int8", "uint8", "bool"]


def _run(model, feeds):
    ort = onnxruntime()
    session = ort.InferenceSession(model, session_options("."), enable_fallback=False)
    session.run(None, feeds)


def runtime_error(model, feeds):
    """What ONNX Runtime has against loading and running the model, or None."""
    try:
        run(_run, model.SerializeToString(), feeds, seconds=20, memory=2**31)
    except RuntimeFailedError as error:
        return str(error)
    return None


def predicted(model):
    """Whether onnxlint expects the model to run on the CPU, and its errors."""
    op = model.graph.node[0].op_type
    is_qdq = op in ("QuantizeLinear", "DequantizeLinear")
    options = {"deny_list:layer_type": op, "advanced_options:prequantized_model": int(is_qdq)}
    try:
        result = lint(model, "tidl-am69a", options=options, static=True)
    except ModelError as error:
        return False, [str(error)]
    return result.runs, [found.message for found in result.findings if found.severity == "error"]


def build(node, values, opset):
    first, *others = values
    data = values[first]
    kind = helper.np_dtype_to_tensor_dtype(data.dtype)
    graph = helper.make_graph(
        [node],
        "g",
        [helper.make_tensor_value_info(first, kind, data.shape)],
        [onnx.ValueInfoProto(name=name) for name in node.output if name],
        [numpy_helper.from_array(values[name], name) for name in others],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    return model, {first: data}


def mutate(node, values, rng):
    """Change one size, rank, type, integer or attribute."""
    node, values = onnx.NodeProto.FromString(node.SerializeToString()), dict(values)
    name = rng.choice(list(values))
    value, change = values[name], rng.choice(["size", "size", "rank", "type", "value", "attribute"])
    if change == "size" and value.ndim:
        shape = list(value.shape)
        axis = rng.randrange(value.ndim)
        shape[axis] = max(1, shape[axis] + rng.choice([-1, 1, 2]))
        values[name] = np.resize(value, shape)
    elif change == "rank":
        values[name] = value[0, ...] if value.ndim and rng.random() < 0.5 else value[None]
    elif change == "type":
        dtype = rng.choice(TYPES)
        values = {k: v.astype(dtype) if v.dtype == value.dtype else v for k, v in values.items()}
    elif change == "value" and value.dtype.kind == "i" and name != next(iter(values)):
        values[name] = value.copy()
        values[name].flat[rng.randrange(value.size)] = rng.choice([-9, -1, 0, 1, 2, 9])
    elif change == "attribute" and node.attribute:
        attribute = rng.choice(node.attribute)
        if attribute.ints:
            attribute.ints[rng.randrange(len(attribute.ints))] += rng.choice([-1, 1, 3])
        elif attribute.type == attribute.INT:
            attribute.i += rng.choice([-1, 1, 3])
        elif attribute.type == attribute.STRING:
            attribute.s = b"other"
    else:
        return mutate(node, values, rng)
    return node, values


def node_cases():
    """The single-node cases that run at opset 21, the highest that TIDL loads, by op."""
    from onnx.backend.test.case.node import collect_testcases

    by_op = {}
    for case in collect_testcases():
        graph, arrays = case.model.graph, case.data_sets[0][0]
        if len(graph.node) != 1 or graph.node[0].domain or not arrays:
            continue
        if all(isinstance(a, np.ndarray | np.generic) and a.dtype.kind in "fiub" for a in arrays):
            values = {i.name: np.asarray(a) for i, a in zip(graph.input, arrays, strict=False)}
            is_small = all(0 < math.prod(value.shape) < 10_000 for value in values.values())
            opset = min(case.model.opset_import[0].version, 21)
            if is_small and not runtime_error(*build(graph.node[0], values, opset)):
                by_op.setdefault(graph.node[0].op_type, []).append((graph.node[0], values, opset))
    return by_op


def compare(by_op, seeds):
    counts = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        node, values, opset = rng.choice(by_op[rng.choice(sorted(by_op))])
        model, feeds = build(*mutate(node, values, rng), opset)
        error, (runs, messages) = runtime_error(model, feeds), predicted(model)
        if error:
            outcome = "caught" if runs is False else "missed"
        else:
            outcome = "false alarm" if runs is False else "runs"
        counts[outcome] += 1
        if outcome in ("missed", "false alarm"):
            print(outcome, node.op_type, seed, error or messages, sep=": ")
    return counts


def main():
    warnings.simplefilter("ignore")
    count, first = int((sys.argv[1:] or [3000])[0]), int((sys.argv[2:] or [0])[0])
    counts = compare(node_cases(), range(first, first + count))
    print(dict(counts))
    sys.exit(bool(counts["false alarm"]))


if __name__ == "__main__":
    # The child process finds `_run` by the name of its module, which must not be `__main__`.
    importlib.import_module("tests.fuzz.refusals").main()

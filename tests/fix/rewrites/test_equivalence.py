"""Every equivalent that a rewrite of a node yields computes the same, on seeded random models."""

import onnx
import pytest

from onnxlint.fix.apply import apply
from onnxlint.fix.catalogue import NODE_REWRITES
from onnxlint.fix.compare import difference
from onnxlint.fix.cure import equivalents
from onnxlint.fix.patch import Edit, patch_for
from onnxlint.model.model import read_model
from onnxlint.model.ort.execute import execute
from onnxlint.model.ort.session import RuntimeFailedError
from tests.fix.rewrites.support import SEEDS, drawn
from tests.installed import skip_before_runtime
from tests.support import save

# Their draws often make, on purpose, a node that must be left alone. The least share that matches:
SELECTIVE = {
    "average-pool-steps": 0.4,
    "depth-to-space": 0.3,
    "drop-no-op": 0.5,
    "explicit-pads": 0.3,
    "flat-matmul": 0.4,
    "max-pool-steps": 0.25,
    "merge-affine": 0.4,
    "merge-batch-axes": 0.5,
    "resize-as-matmul": 0.6,
    "resize-nearest": 0.3,
    "squeeze-axes": 0.5,
}
NEEDS_NEWER_RUNTIME = {
    "full-norm-parameters": ("1.32", "broadcasts only some scales of LayerNormalization"),
    "spell-activation": ("1.24", "cannot run opset 24"),
}


@pytest.mark.parametrize("name", NODE_REWRITES)
def test_outputs_are_unchanged(name, tmp_path):
    if name in NEEDS_NEWER_RUNTIME:
        skip_before_runtime(*NEEDS_NEWER_RUNTIME[name])
    rewrite, valid, matched = NODE_REWRITES[name], 0, 0
    for seed in range(SEEDS):
        draw = drawn(name, seed)
        proto = draw.model()
        try:
            expected = execute(proto, tmp_path, [draw.feed], seconds=60)
        except RuntimeFailedError:  # Not every draw is a valid model.
            continue
        valid += 1
        model = read_model(save(tmp_path / "model.onnx", proto))
        nodes = [node for node in model.graph.resolved.nodes if node.op in rewrite.ops]
        found = (patch_for(node, form) for node in nodes for form in equivalents(rewrite, node))
        patches = list(filter(None, found))
        matched += bool(patches)
        for patch in patches:
            graph = apply(model, Edit([patch]), tmp_path).graph
            story = f"seed {seed}: {onnx.printer.to_text(proto.graph)[-400:]}"
            try:
                outputs = execute(graph.model, graph.folder, [draw.feed], seconds=60)
            except RuntimeFailedError as error:
                pytest.fail(f"{error}; {story}")
            assert difference(expected, outputs).relative < 1e-4, story
    assert valid >= 0.75 * SEEDS
    assert matched >= SELECTIVE.get(name, 0.8) * valid

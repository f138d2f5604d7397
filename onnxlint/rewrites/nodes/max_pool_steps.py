"""A large MaxPool becomes a chain of 3x3 and 2x2 pools."""

from collections.abc import Iterator

from onnxlint.model import parameters
from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, op
from onnxlint.rewrites.nodes import _windows


def rewrite(node: Node) -> Iterator[Value]:
    kernel, strides = parameters.kernel(node), parameters.strides(node)
    if len(kernel) != 2 or len({*kernel}) + len({*strides}) + max(parameters.dilations(node)) > 3:
        return
    size, stride, pads = kernel[0], strides[0], list(_windows.pads(node))
    if node.get("ceil_mode") and stride > 1:
        for axis in (2, 3):
            reach = (node.outputs[0].dim(axis) - 1) * stride + size
            pads[axis] = max(reach - node.inputs[0].dim(axis) - pads[axis - 2], 0)
    if max(pads) >= size:  # Runtimes disagree on whether a window of nothing but padding counts.
        return
    steps = _steps(size, stride, is_padded=any(pads))
    y: Value = node.inputs[0]
    for index, (window, step) in enumerate(steps):
        # Pads come early, so that no plane is too small, and by one where that is enough.
        room = sum(later - 1 for later, _ in steps[index + 1 :])
        now = [min(pad, max(1, pad - room)) for pad in pads]
        pads = [pad - used for pad, used in zip(pads, now, strict=True)]
        y = op("MaxPool", y, kernel_shape=[window] * 2, strides=[step] * 2, pads=now)
    if len(steps) > 1:
        yield y


def _steps(size: int, stride: int, *, is_padded: bool) -> list[tuple[int, int]]:
    """Windows and strides. After a stride of 2, each further element of a window covers two."""
    steps = []
    while stride % 2 == 0 and stride > 2 and size > 1 and not is_padded:
        steps.append((2 + size % 2, 2))
        size, stride = size // 2, stride // 2
    while size > 3:
        steps.append((3, 1))
        size -= 2
    return [*steps, (size, stride)]

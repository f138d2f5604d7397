"""The model as it would be, pinned and folded: what is then gone was no cause of its own."""

from dataclasses import dataclass

from onnxlint import vendors
from onnxlint.model.graph import Dim, Node, Tensor
from onnxlint.rules.context import Context
from onnxlint.rules.gain import Key, describe_change
from onnxlint.targets.reason import Reason
from onnxlint.vendors.placement import Placement
from onnxlint.wording import plural

_GUESSES = ((256, 64), (224, 512), (48, 16_000), (32, 8))
"""An image's side and a sequence's length, for a model that does not say."""
_CHANNELS = 3


@dataclass
class Preview:
    shapes: dict[str, tuple[int, ...]]
    placement: Placement
    left: set[tuple[str, Key, bool]]

    def cures(self, node: Node, reason: Reason) -> bool:
        return not any((name, reason.key, reason.certain) in self.left for name in node.names)

    def change(self, before: Placement) -> str:
        after = self.placement
        parts = [describe_change(before.table, after.table)]
        if after.eligibility is not None and len(after.on_device) > len(before.on_device):
            parts.append(f"{plural(len(after.on_device), 'node')} eligible")
        return ", ".join(filter(None, parts))


def preview_of(context: Context) -> Preview | None:
    """At the first guess at which the model's shapes work, if any does."""
    model = context.model
    for guess in _GUESSES:
        shapes = {t.name: _assumed(t, guess) for t in model.dynamic_inputs if t.shape is not None}
        if not (changed := model.pinned_and_folded(shapes)).graph.conflicts:
            placement = vendors.place(changed, context.target)
            left = {
                (name, reason.key, reason.certain)
                for node, reason in placement.all_reasons()
                for name in (node.names if node else ())
            }
            return Preview(shapes, placement, left)
    return None


def _assumed(tensor: Tensor, guess: tuple[int, int]) -> tuple[int, ...]:
    def size_of(axis: int, size: Dim) -> int:
        if isinstance(size, int):
            return size
        if not axis or "batch" in str(size).lower():
            return 1
        if tensor.rank < 4:
            return guess[1]
        is_channels_last = isinstance((tensor.shape or ())[-1], int)
        return _CHANNELS if axis == 1 and not is_channels_last else guess[0]

    return tuple(size_of(axis, size) for axis, size in enumerate(tensor.shape or ()))

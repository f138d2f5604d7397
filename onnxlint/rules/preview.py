"""Trace reasons to their root: dynamic inputs, or shape arithmetic that was never folded.

One dynamic batch can put hundreds of nodes on the CPU for dozens of reasons. Placing the model
again, pinned and folded, shows which of those are real causes and which only follow.
"""

import shlex
from dataclasses import dataclass

from onnxlint import vendors
from onnxlint.model.graph import Dim, Node, Tensor
from onnxlint.model.model import Model
from onnxlint.results import Finding, Gain, Severity
from onnxlint.rules.context import Context, finding
from onnxlint.rules.gain import Key, describe_change
from onnxlint.targets.reason import Reason
from onnxlint.vendors.placement import Placement
from onnxlint.wording import listing, plural

_GUESSES = ((256, 64), (224, 512), (48, 16_000), (32, 8))
"""An image's side and a sequence's length, for a model that does not say. The batch is 1."""


@dataclass
class Root:
    finding: Finding
    absorbed: set[tuple[Node | None, Key]]
    """The reasons that the finding stands for."""
    preview: Placement | None


def find_root(context: Context) -> Root | None:
    model, placement = context.model, context.placement
    dynamic = model.dynamic_inputs
    suspects = [node for node, why in placement.all_reasons() if why.blocks or not why.certain]
    if not dynamic:
        resolved = placement.graph.resolved.nodes
        if not any(node and _is_affected(node, resolved[node.index]) for node in suspects):
            return None
    shapes, changed = _pin(model) if suspects else (_assumed(dynamic, _GUESSES[0]), None)
    preview = vendors.place(changed, context.target) if changed else None
    follow = _followers(placement, preview, dynamic=bool(dynamic))
    if not dynamic and not follow:
        return None
    root = _dynamic(context, shapes, follow) if dynamic else _unfolded(placement, follow)
    if not dynamic and preview and preview.idle and root.severity == "error" and placement.runs:
        root.severity = "warning"  # Folding alone would not bring any compute to the device.
    if preview and (change := _change(placement, preview)):
        at = listing((f"{name}={_sizes(shape)}" for name, shape in shapes.items()), most=1)
        how = f"pinned (say, {at}) and folded" if dynamic else "folded"
        root.gain = Gain(preview.table, f"{how}: {change}")
    return Root(root, {(node, reason.key) for node, reason in follow}, preview)


def _change(placement: Placement, preview: Placement) -> str:
    parts = [describe_change(placement.table, preview.table)]
    if preview.eligibility is not None and len(preview.on_device) > len(placement.on_device):
        parts.append(f"{plural(len(preview.on_device), 'node')} eligible")
    return ", ".join(filter(None, parts))


def _is_affected(node: Node, resolved: Node) -> bool:
    return resolved.outputs[0].folds or any(
        after.folds or after.shape != before.shape
        for before, after in zip(node.inputs, resolved.inputs, strict=True)
    )


def _pin(model: Model) -> tuple[dict[str, tuple[int, ...]], Model | None]:
    """The first guess at which the model's shapes work, and the model at it."""
    guesses = [_assumed(model.dynamic_inputs, guess) for guess in _GUESSES]
    for shapes in guesses:
        if not (changed := model.pinned_and_folded(shapes)).graph.conflicts:
            return shapes, changed
    return guesses[0], None


def _assumed(inputs: list[Tensor], guess: tuple[int, int]) -> dict[str, tuple[int, ...]]:
    def size_of(tensor: Tensor, axis: int, size: Dim) -> int:
        if isinstance(size, int):
            return size
        return 1 if not axis or "batch" in str(size).lower() else guess[tensor.rank < 4]

    return {
        tensor.name: tuple(size_of(tensor, axis, size) for axis, size in enumerate(tensor.shape))
        for tensor in inputs
        if tensor.shape is not None
    }


def _followers(
    placement: Placement, preview: Placement | None, *, dynamic: bool
) -> list[tuple[Node | None, Reason]]:
    left: set[tuple[str | None, Key, bool]] = set()
    for node, reason in preview.all_reasons() if preview else ():
        names = (node.origins or (node.name,)) if node else (None,)
        left.update((name, reason.key, reason.certain) for name in names)

    def follows(node: Node | None, reason: Reason) -> bool:
        if dynamic and (reason.rule == "dynamic-shape" or not reason.certain):
            return node is not None or reason.rule == "dynamic-shape"
        if preview is None or node is None:
            return False
        if reason.certain and not reason.blocks and node in placement.offloaded:
            return False
        if reason.rule == "unknown-rank":  # Its own cure keeps the inputs dynamic.
            return False
        names = node.origins or (node.name,)
        return not any((name, reason.key, reason.certain) in left for name in names)

    return [(node, reason) for node, reason in placement.all_reasons() if follows(node, reason)]


def _dynamic(
    context: Context, shapes: dict[str, tuple[int, ...]], follow: list[tuple[Node | None, Reason]]
) -> Finding:
    inputs = context.model.dynamic_inputs
    names = {size for tensor in inputs for size in tensor.shape or [None] if type(size) is not int}
    if None in names or len(names) > 3:
        flags = [f"--shape {tensor.name}={_template(tensor)}" for tensor in inputs]
        what = "dynamic dimensions"
    else:
        sizes = {
            str(name): size
            for tensor in inputs
            for name, size in zip(tensor.shape or (), shapes[tensor.name], strict=True)
            if name in names
        }
        flags = [f"--dim {shlex.quote(f'{name}={size}')}" for name, size in sizes.items()]
        what = f"the dynamic dimension{'s' * (len(sizes) > 1)} {listing(sizes)}"
    described = listing((f"{tensor.name} ({tensor.type})" for tensor in inputs), most=2)
    subject = f"input {described} has" if len(inputs) == 1 else f"inputs {described} have"
    return _root(
        context.placement,
        follow,
        "dynamic-shape",
        f"{subject} {what}",
        f"give the sizes you deploy, as in {' '.join(flags[:4])}; `onnxlint fix` then pins them",
    )


def _unfolded(placement: Placement, follow: list[tuple[Node | None, Reason]]) -> Finding:
    resolved = placement.graph.resolved.nodes
    nodes = (resolved[node.index] for node, _ in follow if node)
    near = (one for node in nodes for one in (*node.producers, node))
    ops = dict.fromkeys(node.op for node in near if node.outputs[0].folds)
    which = f" ({listing(ops, most=4)})" if ops else ""
    message = f"shapes or weights are computed in the graph{which} and were never folded"
    return _root(placement, follow, "unfolded-constants", message, "fold constants")


def _root(
    placement: Placement,
    follow: list[tuple[Node | None, Reason]],
    rule: str,
    message: str,
    help: str,
) -> Finding:
    nodes = list({node: None for node, _ in follow if node})
    certain = [reason for _, reason in follow if reason.certain]
    failing = [reason for reason in certain if reason.effect == "fails"]
    # A vendor's own words, where it has some for the model as a whole.
    remarks = [reason for node, reason in follow if node is None]
    unchecked = sum(node in placement.unchecked for node in nodes)
    refused = sum(node in placement.refused for node in nodes) - unchecked
    second_gate = (placement.eligibility or {}).keys()
    ineligible = sum(node in placement.offloaded and node in second_gate for node in nodes)
    effects = [reason.message for reason in (remarks or failing)[:1]]
    effects += [f"that keeps {plural(refused, 'node')} off the accelerator"] * bool(refused)
    effects += [f"{plural(unchecked, 'node')} could not be checked"] * bool(unchecked)
    effects += [f"{plural(ineligible, 'offloaded node')} cannot be counted as eligible"] * bool(
        ineligible
    )
    severity: Severity = "note"
    if refused or unchecked or any(reason.effect != "note" for reason in certain):
        severity = "error" if failing or ((refused or ineligible) and placement.idle) else "warning"
    sources = (reason.source for reason in (*remarks, *certain) if reason.rule == "dynamic-shape")
    return finding(
        rule,
        severity,
        "; ".join([message, *effects]),
        nodes,
        help=help,
        source=next(sources, None),
        cause="inputs" if rule == "dynamic-shape" else "",
    )


def _template(tensor: Tensor) -> str:
    """As `1x3xHxW`, for the user to fill in."""
    if tensor.shape is None:
        return "AxBxC"
    letters = "NCHW" if tensor.rank == 4 else "N" + "L" * tensor.rank
    pairs = zip(tensor.shape, letters, strict=False)
    return "x".join(str(size) if isinstance(size, int) else letter for size, letter in pairs)


def _sizes(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))

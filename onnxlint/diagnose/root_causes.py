"""Trace reasons to their root, so that what merely follows is not a finding of its own.

One dynamic batch can put hundreds of nodes on the CPU for dozens of reasons. So can shape
arithmetic that was never folded, and one node whose output has no known shape. A pinned and folded
copy of the model, the preview, tells such root causes from their knock-on effects.
"""

import shlex
from collections.abc import Iterator
from itertools import zip_longest

from msgspec import Struct

from onnxlint import vendors
from onnxlint.analysis.assumed_sizes import assumed_shapes, fitting_guess
from onnxlint.analysis.merit import describe_change, describe_saving
from onnxlint.analysis.reach import downstream
from onnxlint.model.graph import Dim, Node, Tensor
from onnxlint.model.shapes.pin import Shapes
from onnxlint.results import Finding, Gain, Severity
from onnxlint.rules import relation_to_shapes
from onnxlint.rules.context import Context, finding
from onnxlint.targets.reason import Key, Reason
from onnxlint.util.format import listing, plural
from onnxlint.vendors.placement import Placement
from onnxlint.vendors.timing import Timing

_Reasons = list[tuple[Node | None, Reason]]


class Preview(Struct):
    """The placement that the model would get, pinned at `shapes` and folded."""

    shapes: dict[str, tuple[int, ...]]
    placement: Placement
    left: set[tuple[str, Key, bool]]
    """The reasons that remain, each as a node's name, a key and whether it is certain."""

    def cures(self, node: Node, reason: Reason) -> bool:
        return not any((name, reason.key, reason.certain) in self.left for name in node.names)

    def change(self, before: Placement) -> str:
        after = self.placement
        parts = [describe_change(before.table, after.table)]
        if after.eligibility is not None and len(after.on_device) > len(before.on_device):
            parts.append(f"{plural(len(after.on_device), 'node')} eligible")
        return ", ".join(filter(None, parts))


def preview_of(context: Context) -> Preview | None:
    """Place a pinned and folded copy of the model. Returns None if no guessed size fits it."""
    model = context.model
    if (guess := fitting_guess(model)) is None:
        return None
    shapes = assumed_shapes(model, guess)
    placement = vendors.place(model.pinned_and_folded(shapes), context.target)
    left = {
        (name, reason.key, reason.certain)
        for node, reason in placement.all_reasons()
        if node
        for name in node.names
    }
    return Preview(shapes, placement, left)


class Root(Struct):
    """A root cause, with the reasons that only follow from it."""

    finding: Finding | None
    """None where another rule reports it."""
    followers: _Reasons
    preview: Preview | None = None


def find_roots(context: Context) -> Iterator[Root]:
    model, reasons = context.model, list(context.placement.all_reasons())
    steps = (_dynamic_inputs,) if model.dynamic_inputs else (_conflict, _unfolded, _lost_shapes)
    for step in steps:
        if root := step(context, reasons):
            yield root
            taken = {(node, reason.key) for node, reason in root.followers}
            reasons = [
                (node, reason) for node, reason in reasons if (node, reason.key) not in taken
            ]


def _dynamic_inputs(context: Context, reasons: _Reasons) -> Root:
    """Blame dynamic inputs, for the reasons that pinning them removes."""
    placement, inputs = context.placement, context.model.dynamic_inputs
    held_back = any(reason.blocks or not reason.certain for _, reason in reasons)
    preview = preview_of(context) if held_back else None
    follow = [
        (node, reason)
        for node, reason in reasons
        if reason.rule == "dynamic-shape"
        or (node and (not reason.certain or _is_cured(node, reason, placement, preview)))
    ]
    what, flags = _dynamic_sizes(inputs, preview.shapes if preview else {})
    described = listing((f"{tensor.name} ({tensor.type})" for tensor in inputs), most=2)
    subject = f"input {described} has" if len(inputs) == 1 else f"inputs {described} have"
    help = f"give the sizes you deploy, as in {' '.join(flags[:4])}; `onnxlint fix` then pins them"
    found = _finding(placement, follow, "dynamic-shape", f"{subject} {what}", help, "inputs")
    if preview and (change := preview.change(placement)):
        at = (f"{name}={'x'.join(map(str, shape))}" for name, shape in preview.shapes.items())
        summary = f"pinned (say, {listing(at, most=1)}) and folded: {change}"
        found.gain = Gain(preview.placement.table, summary)
    return Root(found, follow, preview)


def _dynamic_sizes(inputs: list[Tensor], shapes: Shapes) -> tuple[str, list[str]]:
    """Word the dynamic sizes, and give the flags that pin them: at `shapes`, or with blanks."""
    sizes: dict[Dim, object] = {}
    for tensor in inputs:
        pairs = zip_longest(tensor.shape or [None], shapes.get(tensor.name, ()), fillvalue="SIZE")
        sizes.update((name, size) for name, size in pairs if type(name) is not int)
    if None in sizes or len(sizes) > 3:
        flags = [f"--shape {shlex.quote(f'{t.name}={_template(t)}')}" for t in inputs]
        return "dynamic dimensions", flags
    flags = [f"--dim {shlex.quote(f'{name}={size}')}" for name, size in sizes.items()]
    noun = "dimensions" if len(sizes) > 1 else "dimension"
    return f"the dynamic {noun} {listing(sizes)}", flags


def _conflict(context: Context, reasons: _Reasons) -> Root | None:
    """Set aside the reasons after a node that cannot run, where shapes mean nothing."""
    if not (conflicts := context.model.graph.resolved.conflicts):
        return None
    first = conflicts[0][0]
    after = {node.name for node in downstream([first])}

    def follows(node: Node, reason: Reason) -> bool:
        shapeless = not all(t.static and t.size for t in (*node.inputs, *node.outputs))
        is_about_shapes = relation_to_shapes(reason.rule) == "follows" or not reason.certain
        is_own = first.name in node.names and not is_about_shapes
        return shapeless and not is_own and not after.isdisjoint(node.names)

    return Root(
        None, [(node, reason) for node, reason in reasons if node and follows(node, reason)]
    )


def _unfolded(context: Context, reasons: _Reasons) -> Root | None:
    """Blame shape arithmetic that was never folded, for the reasons that folding removes."""
    placement, true = context.placement, context.placement.graph.resolved.nodes
    suspects = (node for node, why in reasons if node and (why.blocks or not why.certain))
    if not any(_resolves(node, true[node.index]) for node in suspects):
        return None
    preview = preview_of(context)
    follow: _Reasons = [
        (n, why) for n, why in reasons if n and _is_cured(n, why, placement, preview)
    ]
    if not (preview and follow):
        return None
    near = (one for node, _ in follow if node for one in (*node.producers, node))
    if ops := dict.fromkeys(node.op for node in near if true[node.index].outputs[0].folds):
        message = f"shapes or weights are computed in the graph ({listing(ops, most=4)})"
        message, help = f"{message} and were never folded", "fold constants"
        rule = "unfolded-constants"
    else:
        message, help = "the file lacks shapes that ONNX cannot infer", "store them in the model"
        rule = "uninferred-shape"
    found = _finding(placement, follow, rule, message, help)
    if found.severity == "error" and preview.placement.idle and placement.runs:
        found.severity = "warning"  # Folding alone would not bring any compute to the device.
    if change := preview.change(placement):
        now = context.timing.latency
        folded = Timing(preview.placement, context.target).latency if now else None
        saved = now.ms - folded.ms if now and folded else None
        summary = f"folded: {change}{describe_saving(saved)}"
        found.gain = Gain(preview.placement.table, summary, saved_ms=saved)
    return Root(found, follow, preview)


def _lost_shapes(context: Context, reasons: _Reasons) -> Root | None:
    """Blame the first node with a dynamic output, in a model whose inputs are static."""
    placement = context.placement
    follow: _Reasons = [(n, why) for n, why in reasons if n and why.rule == "dynamic-shape"]
    losing = (
        node
        for node in placement.graph.resolved.nodes
        if any(tensor.consumers and not tensor.static for tensor in node.outputs)
    )
    if not follow or not (first := next(losing, None)):
        return None
    if context.model.missing_data:
        why, help = "may depend on the missing data", "put the data beside the model"
    elif first.schema.since is None:
        why, help = "is not stored in the file", "store it in the model's value_info"
    else:
        why, help = "is not known before the model runs", "keep that part at the end of the model"
    follow.sort(key=lambda item: not (item[0] and item[0].index == first.index))
    message = f"the shape after {first.op} {first.names[0]!r} {why}"
    return Root(_finding(placement, follow, "dynamic-shape", message, help, "inner"), follow)


def _is_cured(node: Node, reason: Reason, placement: Placement, preview: Preview | None) -> bool:
    if relation_to_shapes(reason.rule) == "apart":
        return False
    is_side_note = reason.certain and not reason.blocks and node in placement.offloaded
    return preview is not None and not is_side_note and preview.cures(node, reason)


def _resolves(node: Node, true: Node) -> bool:
    """Tell whether evaluating shape arithmetic teaches anything about a node."""
    return true.outputs[0].folds or any(
        after.folds or after.shape != before.shape
        for before, after in zip(node.inputs, true.inputs, strict=True)
    )


def _finding(
    placement: Placement,
    follow: _Reasons,
    rule: str,
    message: str,
    help: str,
    cause: str = "",
) -> Finding:
    """Make the one finding that stands for a root cause and all that follows from it."""
    nodes = list({node: None for node, _ in follow if node})
    certain = [reason for _, reason in follow if reason.certain]
    failing = [reason for reason in certain if reason.effect == "fails"]
    about_the_model = [reason for node, reason in follow if node is None]
    unchecked = sum(node in placement.unchecked for node in nodes)
    refused = sum(node in placement.refused for node in nodes) - unchecked
    second_gate = placement.eligibility or {}
    ineligible = sum(node in placement.offloaded and node in second_gate for node in nodes)

    effects = []
    if vendors_words := about_the_model or failing:
        effects.append(vendors_words[0].message)
    if refused:
        off = sum(node not in placement.offloaded for node in nodes) - unchecked
        effects.append(f"that keeps {plural(off, 'node')} off the accelerator")
    if unchecked:
        effects.append(f"{plural(unchecked, 'node')} could not be checked")
    if ineligible:
        effects.append(f"{plural(ineligible, 'offloaded node')} cannot be counted as eligible")

    severity: Severity = "note"
    if refused or unchecked or any(reason.effect != "note" for reason in certain):
        leaves_device_idle = placement.idle and refused + ineligible > 0
        severity = "error" if failing or leaves_device_idle else "warning"
    sources = (why.source for why in (*about_the_model, *certain) if why.rule == "dynamic-shape")
    return finding(
        rule,
        severity,
        "; ".join([message, *effects]),
        nodes,
        help=help,
        source=next(sources, None),
        cause=cause,
        stops_model=bool(failing),
    )


def _template(tensor: Tensor) -> str:
    """Write a shape for the user to fill in, as `1x3xHxW`."""
    if tensor.shape is None:
        return "AxBxC"
    letters = "NCHW" if tensor.rank == 4 else "N" + "L" * tensor.rank
    pairs = zip(tensor.shape, letters, strict=False)
    return "x".join(str(size) if isinstance(size, int) else letter for size, letter in pairs)

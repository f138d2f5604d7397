"""Predict what goes wrong after TIDL has accepted the nodes. docs/tidl-faults.md lists it all.

The modules here hold the conditions, which name the fault that they find. The profile says what
each fault does, how to avoid it, and which releases have it.
"""

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from onnxlint.errors import UnknownError
from onnxlint.model.graph import Node
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target
from onnxlint.util.format import listing
from onnxlint.vendors.placement import Placement, Reasons
from onnxlint.vendors.tidl.details import details_of
from onnxlint.vendors.tidl.facts import Fault, TidlFacts
from onnxlint.vendors.tidl.faults import (
    failures,
    look_alikes,
    margins,
    thin_operands,
    values,
    windows,
)
from onnxlint.vendors.tidl.faults.batches import of_batches
from onnxlint.vendors.tidl.faults.integers import of_integers
from onnxlint.vendors.tidl.faults.stale_shapes import readers_of_stale_shapes
from onnxlint.vendors.tidl.faults.subgraph import Condition, Hit, Subgraph, may_have
from onnxlint.vendors.tidl.hand_over import imported_nodes

_CONDITIONS: dict[str, list[Condition]] = {}
"""The conditions to try on a node, by its op."""
for _module in (failures, windows, values, look_alikes, margins, thin_operands):
    for _condition, _ops in _module.CONDITIONS.items():
        for _op in _ops:
            _CONDITIONS.setdefault(_op, []).append(_condition)


def find_faults(placement: Placement, target: Target) -> Reasons:
    """Give each node the reasons for the faults that it takes part in on this release."""
    known = _reasons_by_fault(target)
    found: Reasons = {}
    for hit in _hits(placement, target):
        if reason := known.get(hit.fault):
            for node in hit.nodes:
                if reason not in found.setdefault(node, []):
                    found[node].append(reason)
    return found


def _hits(placement: Placement, target: Target) -> Iterator[Hit]:
    details, aborts = details_of(placement), TidlFacts.of(target).layer_norm_aborts
    # These two strike while TIDL still reads the nodes, whatever it would offload.
    yield from failures.concats_of_constants(placement)
    if aborts and aborts.value:
        yield Hit("layernorm-opset18", details.patterns.norms_with_axes_input)
    for nodes in imported_nodes(placement):
        subgraph = Subgraph(nodes, target)
        yield from failures.of_whole_subgraph(subgraph)
        yield from of_integers(subgraph)
        yield from of_batches(subgraph)
        yield from readers_of_stale_shapes(subgraph)
        for node in subgraph.nodes:
            yield from _hits_at(node, subgraph)


def _hits_at(node: Node, subgraph: Subgraph) -> Iterator[Hit]:
    for condition in _CONDITIONS.get(node.op, ()):
        # Only a weight that is missing from the disk is unknown here, and that has its own rule.
        with suppress(UnknownError):
            if hit := condition(node, subgraph):
                yield hit


def _reasons_by_fault(target: Target) -> dict[str, Reason]:
    """Word each fault that this release has, or may have."""
    if "faults" not in target.memo:
        faults = TidlFacts.of(target).faults.value
        target.memo["faults"] = {
            name: _reason(name, fault, target)
            for name, fault in faults.items()
            if may_have(name, target)
        }
    reasons: dict[str, Reason] = target.memo["faults"]
    return reasons


def _reason(name: str, fault: Fault, target: Target) -> Reason:
    source, message = TidlFacts.of(target).faults.source, fault.message
    is_present = target.release in fault.present_in
    if not is_present:
        seen = listing(fault.present_in) or "another release"
        message += f". That was seen on TIDL {seen}; whether {target.release} does it is unknown"
    return Reason(
        "compile-failure" if fault.effect == "fails" else "wrong-result",
        name,
        message,
        fault.effect,
        fault.help,
        replace(source, title=f"{source.title}; the cause is in {fault.code}"),
        severity="error" if is_present and not fault.limited else "warning",
        after_partition=True,
        suspected=not is_present,
        at_border=fault.at_border,
    )

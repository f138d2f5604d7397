"""The model has too many subgraphs, or one has too many tensors or an input of the wrong type.

## Why it matters
Past `max_num_subgraphs`, TIDL leaves whole subgraphs on the CPU, though it accepts their nodes. The
number and the types of a subgraph's tensors are not checked until it is imported, which then fails.
TIDL also splits a subgraph with many nodes; a note names the option that keeps it whole.

## What to do
Remove what splits the model, and export it in float32.
"""

from collections.abc import Callable, Iterator, Sized
from dataclasses import replace

from onnxlint.analysis.merit import describe_change
from onnxlint.analysis.reach import entering, leaving
from onnxlint.model.graph import Node, Tensor
from onnxlint.results import Finding, Gain
from onnxlint.rules.context import Context, finding
from onnxlint.targets.target import Target
from onnxlint.util.format import listing
from onnxlint.vendors.placement import Placement
from onnxlint.vendors.tidl.details import Details, details_of
from onnxlint.vendors.tidl.facts import TidlFacts
from onnxlint.vendors.tidl.layers import layers_of
from onnxlint.vendors.tidl.partition import Partitioner

_MAX_NODES = "advanced_options:max_num_subgraph_nodes"
_MARGIN = 1.25
"""The count of layers is an estimate, and is low for some transformers."""


def check(context: Context) -> Iterator[Finding]:
    facts = TidlFacts.of(context.target)
    yield from _too_many(context, "inputs", entering, facts.max_inputs.value)
    yield from _too_many(context, "outputs", leaving, facts.max_outputs.value)
    yield from _wrong_input_types(context)
    yield from _split_by_size(context)


def _split_by_size(context: Context) -> Iterator[Finding]:
    """Note that only the default number of nodes splits a subgraph, if its layers would fit."""
    target, before = context.target, context.placement.table
    facts = TidlFacts.of(target)
    is_large = before.subgraphs > 1 and before.offloaded > facts.max_nodes.value
    if not (is_large and facts.max_layers) or target.options[_MAX_NODES] > 0:
        return
    unsplit = target.varied(release=None, **{_MAX_NODES: before.total})
    placement = _regrouped(context.placement, unsplit)
    if placement.table.subgraphs >= before.subgraphs:
        return
    layers = max(one.total for one in layers_of(placement, unsplit))
    if layers * _MARGIN <= facts.max_layers.value:
        nodes = max(map(len, placement.subgraphs))
        found = finding(
            "subgraph-limit",
            "note",
            f"TIDL splits a subgraph of {nodes:,} nodes for its size alone; it would have about "
            f"{layers:,} layers, and TIDL has room for {facts.max_layers.value:,}",
            help=f"set {_MAX_NODES}={nodes}",
            source=facts.max_layers.source,
            cause="nodes",
        )
        found.options = {_MAX_NODES: nodes}
        found.gain = Gain(placement.table, describe_change(before, placement.table))
        yield found


def _regrouped(placement: Placement, target: Target) -> Placement:
    """Form the subgraphs again under other options, which must change no node's verdict."""
    old = details_of(placement)
    partitioner = Partitioner(placement.graph, old.patterns.fused, target)
    return replace(placement, partition=partitioner, details=Details(old.patterns, old.replaced))


def _too_many(
    context: Context, side: str, tensors_of: Callable[[list[Node]], Sized], most: int
) -> Iterator[Finding]:
    """Report the first subgraph with more than `most` tensors on this side."""
    for nodes in context.placement.subgraphs:
        count = len(tensors_of(nodes))
        if count > most:
            yield finding(
                "subgraph-limit",
                "warning",
                f"a subgraph has {count} {side}; TIDL has room for {most}",
                [nodes[0]],
                help="split it with advanced_options:max_num_subgraph_nodes",
                source=context.target.source("inferred"),
                cause=side,
            )
            return


def _wrong_input_types(context: Context) -> Iterator[Finding]:
    """Report the nodes that read, from outside their subgraph, a type that TIDL cannot import."""
    types = TidlFacts.of(context.target).input_types
    mistyped: dict[Node, Tensor] = {}
    for nodes in context.placement.subgraphs:
        for tensor, reader in entering(nodes).items():
            if tensor.dtype and tensor.dtype not in types.value:
                mistyped[reader] = tensor
    if mistyped:
        first = next(iter(mistyped.values()))
        yield finding(
            "subgraph-limit",
            "error",
            f"a subgraph reads {first.type}; TIDL imports only {listing(types.value, 'or')}",
            mistyped,
            help="export in float32; TIDL quantises the model itself",
            source=types.source,
            cause="input-type",
            stops_model=True,
        )

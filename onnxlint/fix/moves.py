"""List the changes of options that `fix --auto` tries. The profile's `[auto]` table names them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from onnxlint.analysis import compute
from onnxlint.analysis.ends import find_head, find_tail, head_through, tail_through
from onnxlint.analysis.merit import WORTH_A_SUBGRAPH
from onnxlint.errors import UsageError
from onnxlint.model.graph import Node
from onnxlint.results import Finding, OptionValues
from onnxlint.rules.context import Context
from onnxlint.targets.target import Target
from onnxlint.util.format import listing, plural


class Move(NamedTuple):
    """Some options to set, and what they do, as a phrase such as `keeps 3 nodes on the CPU`."""

    options: OptionValues
    effect: str = ""

    def spelled(self, target: Target) -> str:
        """Write the options as `NAME=VALUE`. A list is long, and so shows only its name."""
        return " ".join(
            name if target.profile.options[name].type == "list" else f"{name}={value}"
            for name, value in self.options.items()
        )


def moved(target: Target, move: Move, given: Iterable[str]) -> Target | None:
    """Return the target after a move, or None if it changes nothing or may not be made.

    The options in `given` are the user's. A list among them may grow, and the others stay.
    """
    try:
        other = target.varied(release=None, **move.options)
    except UsageError:
        return None
    for name in given:
        if target.profile.options[name].type == "list":
            is_kept = set(other.options[name] or ()).issuperset(target.options[name] or ())
        else:
            is_kept = other.options[name] == target.options[name]
        if not is_kept:
            return None
    return other if other.options != target.options else None


def without_stale_names(context: Context, given: Target) -> Target | None:
    """Take the nodes that rewrites have removed off the deny list, unless `given` lists them.

    Return None if there are none.
    """
    option = context.target.profile.auto.deny_option
    if not option:
        return None
    known = {node.name for node in context.placement.graph.nodes}
    known.update(given.options[option] or ())
    listed = context.target.options[option] or ()
    if known.issuperset(listed):
        return None
    kept = ",".join(name for name in listed if name in known)
    return context.target.varied(release=None, **{option: kept})


def cures_for(context: Context, found: Finding) -> Iterator[Move]:
    """Yield the ways to cure a finding by options, the surest first."""
    placement = context.placement
    named = set(found.nodes)
    nodes = [node for node in placement.offloaded if not named.isdisjoint(node.names)]
    if tail := tail_through(placement.graph, placement.macs, nodes):
        yield from _denying(context, tail, "the post-processing")
    if head := head_through(placement.graph, placement.macs, nodes):
        yield from _denying(context, head, "the preparation")
    if found.options:
        yield Move(found.options)
    yield from _denying(context, nodes, "what the finding names")


def ends(context: Context) -> Iterator[Move]:
    """Yield the move that leaves a head and a tail to the CPU, if the device takes only parts."""
    placement = context.placement
    graph, macs = placement.graph, placement.macs
    if not any(macs):
        return
    head = head_through(graph, macs, find_head(graph, macs, placement.blockers))
    tail = find_tail(graph, macs, placement.blockers)
    parts = {"the preparation": head, "the post-processing": tail}
    mixed = [what for what, nodes in parts.items() if not nodes <= placement.refused]
    yield from _denying(context, head | tail, listing(mixed))


def merges(context: Context, findings: list[Finding]) -> Iterator[Move]:
    """Yield the ways to have fewer subgraphs, most of which leave some nodes to the CPU."""
    placement = context.placement
    if len(placement.subgraphs) < 2:
        return

    def weight(nodes: list[Node]) -> tuple[float, int]:
        return compute.share(placement.macs, nodes) or 0, len(nodes)

    yield from (Move(found.options) for found in findings if found.options and found.gain)
    yield from ends(context)
    *lesser, _heaviest = sorted(placement.subgraphs, key=weight)
    light = [nodes for nodes in lesser if weight(nodes)[0] < WORTH_A_SUBGRAPH]
    # A list comes before the cap, which a lint warns of.
    yield from _denying(context, _joined(light), "the subgraphs with almost no compute")
    if cap := context.target.profile.auto.cap_option:
        yield Move({cap: 1}, "leaves the lesser subgraphs to the CPU")
    if len(light) < len(lesser):
        yield from _denying(context, _joined(lesser), "the lesser subgraphs")


def _joined(subgraphs: list[list[Node]]) -> list[Node]:
    return [node for nodes in subgraphs for node in nodes]


def _denying(context: Context, nodes: Iterable[Node], what: str) -> Iterator[Move]:
    """Yield the move that adds nodes to the deny list, if the target has one and takes any of them.

    Those that it refuses are listed too, so that a lint knows that they are meant for the CPU.
    """
    option, placement = context.target.profile.auto.deny_option, context.placement
    wanted = set(nodes)
    if option and not wanted <= placement.refused:
        names = [node.name for node in placement.graph.nodes if node in wanted]
        listed = dict.fromkeys([*(context.target.options[option] or ()), *names])
        effect = f"keeps {what} on the CPU ({plural(len(names), 'node')})"
        yield Move({option: ",".join(listed)}, effect)

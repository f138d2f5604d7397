"""Find the patches with which a rewrite cures what a target holds against some nodes."""

import contextlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from itertools import filterfalse, islice
from typing import NamedTuple

from onnxlint.analysis import compute
from onnxlint.errors import UnknownError
from onnxlint.model.graph import Node, Tensor
from onnxlint.rewrites.catalogue import Rewrite
from onnxlint.rewrites.patch import MALFORMED, Patch, patch_for
from onnxlint.rewrites.trial import cured_by
from onnxlint.rules.context import Context
from onnxlint.rules.gain import Key

_OLDEST_OPSET = 7  # Before it, ops did not broadcast, and ONNX Runtime runs none.
_SHUFFLES = ("Reshape", "Transpose")
_PARAMETER = 16
"""A constant with more elements is taken for weights, whose values decide no verdict."""
WORTH_A_SUBGRAPH = 0.01
"""The share of the compute that pays for one more transfer to the accelerator and back."""


class Cure(NamedTuple):
    rewrite: Rewrite
    patch: Patch
    cured: set[Key]


class Search:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.graph = context.model.graph.resolved

    @cached_property
    def troubles(self) -> dict[Node, set[Key]]:
        """The user's nodes that the target objects to. Those in a body share its node's."""
        by_name: dict[str, set[Key]] = defaultdict(set)
        for node, reason in self.context.placement.all_reasons():
            if node and reason.effect != "note":
                for name in _names(node):
                    by_name[name].add(reason.key)
        return {
            inner: by_name[node.name]
            for node in self.graph.nodes
            if node.name in by_name
            for inner in (node, *(n for body in node.bodies.values() for n in body.walk()))
        }

    @cached_property
    def overridable(self) -> set[Tensor]:
        """What a caller may change by overriding an initializer, though it looks constant."""
        found = {tensor for tensor in self.graph.tensors.values() if tensor.overridable}
        for node in self.graph.walk() if found else ():
            if node.op not in ("Shape", "Size") and not found.isdisjoint(node.inputs):
                found.update(tensor for tensor in node.outputs if tensor.folds)
        return found

    def cures(self, rewrites: Iterable[Rewrite]) -> list[Cure]:
        """No two replace the same node, and none makes a subgraph that is not worth having."""
        cures, taken = [], set[Node]()
        for rewrite in rewrites:
            for node in self._anchors(rewrite):
                cure = None if node in taken else self._best(rewrite, node)
                if cure and taken.isdisjoint(cure.patch.old):
                    cures.append(cure)
                    taken.update(cure.patch.old)
        stranded = self._stranded(cures)
        return [cure for cure in cures if stranded.isdisjoint(n.name for n in cure.patch.old)]

    @cached_property
    def _by_kind(self) -> dict[str, list[Node]]:
        found = dict.fromkeys(self.troubles)
        for kind in ("Transpose", "Reshape"):  # The last node of a shuffle may itself be accepted.
            ends = (n for node in found if node.op in _SHUFFLES for n in node.consumers)
            found |= {node: None for node in ends if node.op == kind}
        by_kind = defaultdict(list)
        for node in found:
            if node.opset >= _OLDEST_OPSET:
                by_kind[node.kind].append(node)
        return by_kind

    def _anchors(self, rewrite: Rewrite) -> list[Node]:
        """From the last to the first, so that a chain is matched before its parts."""
        nodes = [node for kind in rewrite.ops.split() for node in self._by_kind.get(kind, ())]
        return sorted(nodes, key=lambda node: -node.index)

    def _best(self, rewrite: Rewrite, node: Node) -> Cure | None:
        """The first equivalent that cures the most."""
        chain = [node]
        while chain[-1].op in _SHUFFLES and len(chain) < 3 and chain[-1].inputs[0].producer:
            chain.append(chain[-1].inputs[0].producer)
        troubles = [frozenset(self.troubles.get(one, ())) for one in chain]
        key = ("trial", rewrite.name, *troubles, *(signature(one) for one in chain))
        verdicts = self.context.target.memo  # Layers repeat, and so do lints while fixing.
        if key in verdicts:
            index, cured = verdicts[key]
            patch = cured and next(islice(self._candidates(rewrite, node), index, None), None)
            return Cure(rewrite, patch, cured) if patch else None
        best = None
        for index, patch in enumerate(self._candidates(rewrite, node)):
            wanted = {key for one in patch.old for key in self.troubles.get(one, ())}
            cured = wanted and wanted & cured_by(self.context, patch)
            if len(cured) > len(best.cured if best else ()):
                best, verdicts[key] = Cure(rewrite, patch, cured), (index, cured)
            if cured == wanted:
                break
            verdicts.setdefault(key, (0, set()))
        return best

    def _stranded(self, cures: list[Cure]) -> set[str]:
        """Nodes that, once accepted, would only add subgraphs with next to no compute."""
        placement = self.context.placement
        cured = {node.name: cure.cured for cure in cures for node in cure.patch.old}
        if not cured or not placement.offloaded:
            return set()

        def is_cured(node: Node) -> bool:
            keys = {key for name in _names(node) for key in cured.get(name, ())}
            return all(r.key in keys for r in placement.reasons[node] if r.blocks)

        subgraphs = placement.partition(set(filterfalse(is_cured, placement.refused)))
        return {
            name
            for nodes in subgraphs
            if placement.offloaded.isdisjoint(nodes) and len(subgraphs) > len(placement.subgraphs)
            if (compute.share(placement.macs, nodes) or 0) < WORTH_A_SUBGRAPH
            for node in nodes
            if all(reason.effect == "refused" for reason in placement.reasons.get(node, ()))
            for name in _names(node)
        }

    def _candidates(self, rewrite: Rewrite, node: Node) -> Iterator[Patch]:
        for patch in candidates(rewrite, node):
            if self.overridable.isdisjoint(set(patch.old_leaves) - set(patch.leaves)):
                yield patch


def candidates(rewrite: Rewrite, node: Node) -> Iterator[Patch]:
    """The equivalents of a node that its shapes, its constants and its opset allow."""
    with contextlib.suppress(UnknownError, *MALFORMED):
        for value in rewrite.module.rewrite(node):
            with contextlib.suppress(UnknownError):
                yield value if isinstance(value, Patch) else patch_for(node, value)


def _names(node: Node) -> tuple[str, ...]:
    return node.origins or (node.name,)


def signature(node: Node) -> Hashable:
    return (
        node.op,
        node.opset,
        *[attribute.SerializeToString() for attribute in node.proto.attribute if not node.bodies],
        *[tensor and _facts(tensor) for tensor in (*node.operands, *node.results)],
    )


def _facts(tensor: Tensor) -> Hashable:
    value = None
    if tensor.fixed and tensor.static and tensor.size <= _PARAMETER:
        with contextlib.suppress(UnknownError):
            value = tensor.value.tobytes()
    edges = tensor.is_input, tensor.is_output, len(tensor.consumers) > 1
    return tensor.dtype, tensor.shape, tensor.fixed, tensor.overridable, edges, value

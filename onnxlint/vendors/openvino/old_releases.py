"""Report faults that come from the age of a release or a driver, and not from the model."""

from collections.abc import Iterator

from onnxlint.analysis.reach import needed_nodes
from onnxlint.model.graph import Graph, Node
from onnxlint.model.op_sets import POOLS
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target, version_key
from onnxlint.vendors.openvino.facts import OpenVinoFacts
from onnxlint.vendors.openvino.memory.layouts import Blocking, blocked_primitives
from onnxlint.vendors.openvino.memory.primitives import primitives_of


def too_old(target: Target) -> Iterator[Reason]:
    """Warn if the release came out before the first that supports this device."""
    first = OpenVinoFacts.of(target).first_release
    release = target.asked_release or target.release
    if version_key(release) < version_key(first.value):
        device = target.profile.device
        yield Reason(
            "old-release",
            "generation",
            f"{target.profile.toolchain} {release} is older than this {device}, "
            "and may not recognise it",
            "risk",
            f"use OpenVINO {first.value} or later",
            first.source,
        )


def unknown_ops(target: Target) -> Iterator[Reason]:
    """Leave it open whether the model runs, on a release whose own list of ops is not known."""
    later = OpenVinoFacts.of(target).op_list_from
    if later and later.value:
        toolchain, release = target.profile.toolchain, target.asked_release or target.release
        yield Reason(
            "unchecked",
            "op-list",
            f"it is not known which ops {toolchain} {release} takes; "
            f"the model was judged by those of {later.value}, which has more",
            "fails",
            f"compile it once on that release, or use {toolchain} {later.value} or later",
            later.source,
            certain=False,
        )


def driver_notes(graph: Graph, target: Target) -> Iterator[tuple[Node, Reason]]:
    """Note each pool that needs an extension which old drivers lack.

    The release chooses the blocked layout without asking whether the driver can pool it.
    """
    facts = OpenVinoFacts.of(target)
    extension = facts.pool_extension.value
    if not extension:
        return
    primitives = primitives_of(needed_nodes(graph), fused_head_sizes=range(0))
    blocked = blocked_primitives(primitives, Blocking.of(target))
    reason = Reason(
        "pooling-kernel-risk",
        "driver-extension",
        f"this pool gets a blocked layout, whose only kernel in {target.toolchain} needs the "
        f'driver extension {extension}; an old driver fails with "Cannot find a proper kernel"',
        "note",
        f"update the graphics driver, "
        f"or use OpenVINO {facts.pool_extension_cured_in.value} or later",
        facts.pool_extension.source,
    )
    for primitive in primitives:
        if primitive.node and primitive.op in POOLS and primitive in blocked:
            yield primitive.node, reason

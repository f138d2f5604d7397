"""Tell which of two results is better. Gains, `fix`, `diff` and advice on formats all ask here."""

from onnxlint.results import Gain, Table
from onnxlint.util.format import milliseconds, percent, plural

WORTH_A_SUBGRAPH = 0.01
"""The share of the compute that pays for one more transfer to the accelerator and back.

A smaller difference decides nothing: a new export moves the share by changing a layer's width.
"""
CLEARLY_SLOWER = 1.25
"""The ratio from which two estimates put published times in the right order about 9 times in 10."""
NOTICEABLE_MS = 1.0
"""A smaller difference between two partitions is within the error of two hand-overs."""
RULES_OF_HARM = (
    "changed-values",
    "compile-failure",
    "fp16-mask",
    "fp16-overflow",
    "fp16-underflow",
    "int8-accuracy",
    "session-failure",
    "wrong-result",
)
"""These rules warn of a failure or of wrong values, which matter more than any speed."""
_SMALLEST_SAVING_MS = 0.05


def is_clearly_slower(before_ms: float, after_ms: float) -> bool:
    """Tell whether an estimated time rose by more than the estimate's error can explain."""
    return after_ms > CLEARLY_SLOWER * before_ms


def share_gained(before: float | None, after: float | None) -> float:
    """Return by how much a share of the compute rose; 0 if that is unknown or too small."""
    if before is None or after is None or abs(after - before) < WORTH_A_SUBGRAPH:
        return 0
    return after - before


def is_clearly_better(before: Table, after: Table) -> bool:
    """Tell whether clearly more of the compute is offloaded, or as much in fewer subgraphs."""
    if not before.offloaded or not after.offloaded:
        return after.offloaded > 0
    if gained := share_gained(before.compute, after.compute):
        return gained > 0
    return after.subgraphs < before.subgraphs


def worth(before: Table, gain: Gain) -> tuple[float, float, int, float]:
    """Return a key that sorts gains: by the time saved, then by compute, subgraphs and nodes."""
    after, saved_ms = gain.after, max(round(gain.saved_ms or 0, 1), 0)
    nodes = after.offloaded / max(after.total, 1) - before.offloaded / max(before.total, 1)
    if before.compute is None or after.compute is None:
        share = nodes
    else:
        share = after.compute - before.compute
    return saved_ms, round(share, 2), before.subgraphs - after.subgraphs, nodes


def describe_change(before: Table, after: Table) -> str:
    """Word a change, as `3 subgraphs become 2, 4 more nodes offloaded`."""
    parts = []
    if after.subgraphs != before.subgraphs:
        verb = "becomes" if before.subgraphs == 1 else "become"
        parts.append(f"{plural(before.subgraphs, 'subgraph')} {verb} {after.subgraphs}")
    if after.total != before.total:
        parts.append(f"{after.offloaded:,} of {after.total:,} nodes offloaded")
    elif more := after.offloaded - before.offloaded:
        parts.append(f"{plural(abs(more), 'more node' if more > 0 else 'fewer node')} offloaded")
    if after.compute is not None and percent(after.compute) != percent(before.compute or 0):
        parts.append(f"{percent(after.compute)} of the compute")
    return ", ".join(parts)


def describe_saving(saved_ms: float | None) -> str:
    """Word the time that a change saves, as `; about 1.2 ms faster`, if it is worth a mention."""
    if saved_ms is None or abs(saved_ms) < _SMALLEST_SAVING_MS:
        return ""
    return f"; about {milliseconds(abs(saved_ms))} ms {'faster' if saved_ms > 0 else 'slower'}"

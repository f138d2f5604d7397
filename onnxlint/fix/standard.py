"""Say what `fix --auto` aims at, and which of two results is closer to that."""

from onnxlint.analysis.merit import RULES_OF_HARM, share_gained
from onnxlint.results import RUNS, Finding, Result
from onnxlint.util.format import listing, percent, plural

MOST_OF_THE_COMPUTE = 0.95
"""One subgraph with this share of the compute leaves nothing that is worth a second one."""


def harms(result: Result) -> list[Finding]:
    """List the errors, and the warnings of a failure or of wrong values."""
    findings = result.failing("warning")
    return [one for one in findings if one.severity == "error" or one.rule in RULES_OF_HARM]


def device_share(result: Result) -> float:
    """Return the share of the compute on the device or, where that is unknown, of the nodes."""
    compute, nodes = result.compute_offloaded, result.nodes.offloaded
    if result.eligible:
        compute, nodes = result.eligible.compute, result.eligible.nodes
    return nodes / max(result.nodes.total, 1) if compute is None else compute


def is_in_one_piece(result: Result) -> bool:
    return len(result.subgraphs) == 1 and device_share(result) >= MOST_OF_THE_COMPUTE


def is_ready(result: Result) -> bool:
    """Tell whether a result leaves nothing to choose."""
    return result.runs is not False and is_in_one_piece(result) and not harms(result)


def is_better(new: Result, old: Result) -> bool:
    """Tell whether a choice gains enough to be made. A tie keeps the old result."""
    if _rank(new) != _rank(old):
        return _rank(new) > _rank(old)
    if gained := share_gained(device_share(old), device_share(new)):
        return gained > 0
    return 0 < len(new.subgraphs) < len(old.subgraphs)


def describe_gain(old: Result, new: Result) -> str:
    """Word what a choice does, as `it cures int8-accuracy (join); 1 subgraph in place of 3`."""
    parts = []
    if old.runs is False and new.runs is not False:
        parts.append("the model no longer fails")
    left = {label(found) for found in harms(new)}
    if cured := [label(found) for found in harms(old) if label(found) not in left]:
        parts.append(f"it cures {listing(cured, most=3)}")
    if len(new.subgraphs) != len(old.subgraphs):
        parts.append(f"{plural(len(new.subgraphs), 'subgraph')} in place of {len(old.subgraphs)}")
    before, after = percent(device_share(old)), percent(device_share(new))
    if before != after:
        parts.append(f"{after} of the compute for the {new.device} in place of {before}")
    return "; ".join(parts) or "a failure or a wrong result becomes less likely"


def label(found: Finding) -> str:
    return f"{found.rule} ({found.cause})" if found.cause else found.rule


def _rank(result: Result) -> tuple[int, ...]:
    return (
        result.runs is not False,
        device_share(result) > 0,
        -len(result.failing("error")),
        -len(harms(result)),
        RUNS.index(result.runs),
        is_in_one_piece(result),
    )

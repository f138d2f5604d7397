"""Tell what changed between two results for one target, and whether that is a regression.

`diff` and the baseline share this judgement. It needs only a `Record` of the old result.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from onnxlint.analysis.merit import (
    NOTICEABLE_MS,
    RULES_OF_HARM,
    is_clearly_better,
    is_clearly_slower,
    share_gained,
)
from onnxlint.diagnose.score import RULES_OF_SPEED
from onnxlint.results import RUNS, SEVERITIES, Eligible, Finding, Result, Severity, Table
from onnxlint.util.format import listing, milliseconds, percent, plural


class Record(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """What is kept of a result to judge a later one by. A baseline stores it as it is."""

    runs: bool | None
    nodes: int
    offloaded: int
    compute: float | None
    subgraphs: int
    eligible: Eligible | None = None
    findings: dict[str, Severity] = {}
    """By rule and cause. Nodes' names are left out, since they change with every export."""
    ms: float | None = None
    """The estimated time, if there is one."""

    @property
    def table(self) -> Table:
        return Table(self.nodes, self.offloaded, self.subgraphs, self.compute)

    def knows(self, found: Finding) -> bool:
        """Tell whether a finding was there already, and at least as severe."""
        severity = self.findings.get(_key(found))
        if severity is None:
            return False
        return SEVERITIES.index(found.severity) <= SEVERITIES.index(severity)


class Comparison(Struct):
    old: Result
    new: Result
    new_findings: list[Finding]
    """The findings that are new, or that became more severe."""
    cured_findings: list[Finding]
    regressions: list[str]


def record_of(result: Result) -> Record:
    eligible = result.eligible and Eligible(result.eligible.nodes, _short(result.eligible.compute))
    worst_last = sorted(result.findings, key=lambda found: SEVERITIES.index(found.severity))
    return Record(
        result.runs,
        result.nodes.total,
        result.nodes.offloaded,
        _short(result.compute_offloaded),
        len(result.subgraphs),
        eligible,
        {_key(found): found.severity for found in worst_last},
        _short(result.latency.ms) if result.latency else None,
    )


def compare(old: Result, new: Result) -> Comparison:
    before, after = record_of(old), record_of(new)
    added = [found for found in new.findings if not before.knows(found)]
    cured = [found for found in old.findings if _key(found) not in after.findings]
    cures_harm = any(found.rule in RULES_OF_HARM and found.severity != "note" for found in cured)
    return Comparison(old, new, added, cured, regressions(before, new, cures_harm=cures_harm))


def regressions(old: Record, result: Result, *, cures_harm: bool = False) -> list[str]:
    """Word each way in which a result is worse than a record.

    As in `fix`, curing a failure or a wrong result is worth some time, subgraphs and nodes, while
    the device keeps its compute. A baseline makes no such trade: it would last until its update.
    """
    new, setbacks = record_of(result), []
    if RUNS.index(new.runs) < RUNS.index(old.runs):
        setbacks.append(
            "it no longer runs" if new.runs is False else "it is no longer known to run"
        )
    added = (found for found in result.findings if not old.knows(found))
    if rules := [found.rule for found in added if _is_setback(found, old, new)]:
        setbacks.append(f"{plural(len(rules), 'new finding')}: {listing(dict.fromkeys(rules))}")
    is_fair_price = cures_harm and _keeps_its_compute(old, new)
    if _reached_the_device(old) and not is_fair_price:
        setbacks += (change.text for change in _changes(old, new) if change.is_loss)
    return setbacks


def improvements(old: Record, result: Result) -> list[str]:
    """Word each way in which a result is better than a record."""
    new, gains = record_of(result), []
    if RUNS.index(new.runs) > RUNS.index(old.runs):
        gains.append("it now runs" if new.runs else "it is no longer known to fail")
    gains += (change.text for change in _changes(old, new) if not change.is_loss)
    if cured := old.findings.keys() - new.findings.keys():
        gains.append(f"{plural(len(cured), 'finding')} cured")
    return gains


class _Change(NamedTuple):
    text: str
    is_loss: bool


def _changes(old: Record, new: Record) -> Iterator[_Change]:
    """Yield the figures that differ by enough to count."""
    yield from _change_of_reach("offloaded", _offloaded(old), _offloaded(new))
    if old.eligible and new.eligible:
        yield from _change_of_reach("eligible", _on_device(old), _on_device(new))
    # More subgraphs are a fair price for more compute, and fewer are no gain if compute is lost.
    gained = share_gained(old.compute, new.compute)
    if new.subgraphs > old.subgraphs and gained <= 0:
        yield _Change(f"subgraphs rose from {old.subgraphs} to {new.subgraphs}", True)
    elif 0 < new.subgraphs < old.subgraphs and gained >= 0:
        yield _Change(f"subgraphs fell from {old.subgraphs} to {new.subgraphs}", False)
    if old.ms is not None and new.ms is not None:
        times = f"from {milliseconds(old.ms)} to {milliseconds(new.ms)} ms"
        is_slight_price = new.ms - old.ms < NOTICEABLE_MS and _offloads_more(old, new)
        if is_clearly_slower(old.ms, new.ms) and not is_slight_price:
            yield _Change(f"the estimated time rose {times}", True)
        elif is_clearly_slower(new.ms, old.ms):
            yield _Change(f"the estimated time fell {times}", False)


def _is_setback(added: Finding, old: Record, new: Record) -> bool:
    """Tell whether a new finding is a regression.

    Offloading more exposes more nodes to a target's warnings. So they do not count against a model
    that never reached the device, nor does what `fix` accepts as the price of a gain.
    """
    if _is_price_of_offloading(added) and _offloads_more(old, new):
        return False
    if added.severity != "warning":
        return added.severity == "error"
    return _reached_the_device(old)


def _is_price_of_offloading(added: Finding) -> bool:
    """Tell whether a finding is doubtful, is only about time, or is about 8-bit rounding."""
    if added.rule == "wrong-precision":  # It only keeps the offloaded nodes from the second gate.
        return True
    if added.rule == "int8-accuracy":
        return added.severity == "warning" or bool(added.options)
    is_about_time = added.gain is not None or added.rule in RULES_OF_SPEED
    return added.severity == "warning" and (added.confidence == "low" or is_about_time)


def _offloads_more(old: Record, new: Record) -> bool:
    if is_clearly_better(old.table, new.table):
        return True
    return _offloaded(new).left < _offloaded(old).left and new.subgraphs <= old.subgraphs


def _keeps_its_compute(old: Record, new: Record) -> bool:
    before, after = _on_device(old).share, _on_device(new).share
    return before is not None and after is not None and share_gained(before, after) >= 0


def _reached_the_device(record: Record) -> bool:
    reach = _on_device(record)
    return record.runs is not False and reach.left < record.nodes and reach.share != 0


class _Reach(NamedTuple):
    """The share of the compute that passes a gate, and the nodes that are left behind."""

    share: float | None
    left: int


def _offloaded(record: Record) -> _Reach:
    return _Reach(record.compute, record.nodes - record.offloaded)


def _on_device(record: Record) -> _Reach:
    if record.eligible is None:
        return _offloaded(record)
    return _Reach(record.eligible.compute, record.nodes - record.eligible.nodes)


def _change_of_reach(what: str, before: _Reach, after: _Reach) -> Iterator[_Change]:
    """Compare the compute or, where that is unknown or level, the nodes."""
    if gained := share_gained(before.share, after.share):
        verb = "fell" if gained < 0 else "rose"
        shares = f"from {percent(before.share or 0)} to {percent(after.share or 0)}"
        yield _Change(f"the {what} compute {verb} {shares}", gained < 0)
    elif after.left != before.left:
        verb = "rose" if after.left > before.left else "fell"
        counts = f"from {before.left:,} to {after.left:,}"
        yield _Change(f"the nodes that are not {what} {verb} {counts}", after.left > before.left)


def _short(figure: float | None) -> float | None:
    """Keep four digits of a figure, so that a baseline does not change with every export."""
    return None if figure is None else float(f"{figure:.4g}")


def _key(found: Finding) -> str:
    return f"{found.rule}: {found.cause}" if found.cause else found.rule

"""Turn one limit of a profile into a function that tests a node against it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import Struct

from onnxlint.errors import UnknownError, UsageError, unknown_name
from onnxlint.model import dtypes
from onnxlint.model.graph import Node
from onnxlint.results import Source
from onnxlint.targets.limit_text import (
    PLACEHOLDER,
    as_bounds,
    bounds_text,
    fill,
    fixed_placeholders,
    label_of,
    operand_label,
    value_text,
)
from onnxlint.targets.measures import ByTypes, Each, Measure, measure
from onnxlint.targets.reason import Reason
from onnxlint.targets.schema import Bounds, Conditions, Limit
from onnxlint.targets.target import Target

Check = Callable[[Node, Limit, Target], str | None]
"""A vendor's own test. It returns what is wrong, as `has 3 axes; TIDL takes 1`, or None."""
_Seen = dict[str, Any]
"""The measures that were taken of a node so far, since many limits share a condition."""
LimitTest = Callable[[Node, _Seen], Reason | None]
_Breach = Callable[[Node], str | None]
_Guard = tuple[str, Measure, Callable[[Any], Any]]
"""A measure, and the function that returns its value if that is outside the wanted bounds."""

# How a yes-or-no property reads when it does not have the wanted value.
_FAILED = {
    ("constant", True): "is computed at run time; {} needs a constant",
    ("constant", False): "is a constant; {} needs a variable",
    ("static", True): "has a dynamic shape; {} needs a static one",
    ("rank-known", True): "has an unknown rank; {} needs it known",
    ("empty", False): "has no elements; {} does not take that",
    ("present", True): "is omitted; {} needs it",
    ("given", True): "is omitted; {} needs it written out",
    ("present", False): "is given; {} does not take it",
    ("given", False): "is given; {} does not take it",
}
_MOST_REASONS = _MOST_VALUES = 256
"""How many of each a limit remembers."""


class LimitCompiler(Struct, frozen=True):
    """Compiles the limits of one gate. A limit that makes no sense raises a UsageError.

    In each method, `kind` is the op that the limit is for, or empty for a limit on every op.
    """

    target: Target
    gate: str
    subject: str
    measures: Mapping[str, Measure]
    checks: Mapping[str, Check]

    def cause(self, *parts: str) -> str:
        return ".".join(part for part in (self.gate, *parts) if part)

    def compile(self, kind: str, name: str, limit: Limit, source: Source | None) -> LimitTest:
        guards = self._guards(kind, limit.where)
        cures = [(self._guards(kind, cure.where), cure.help) for cure in limit.cures]
        breach, word = self._breach(kind, limit), self._wording(kind, limit)
        label = limit.what or label_of(limit.on or name)

        @lru_cache(maxsize=_MOST_REASONS)  # Layers repeat, and so do the reasons against them.
        def reason(op: str, message: str, advice: str, is_certain: bool) -> Reason:
            return Reason(
                limit.rule,
                self.cause(kind, name),
                message,
                limit.effect,
                advice,
                source,
                certain=is_certain,
                gate=self.gate,
                severity=limit.severity,
                measure=limit.on,
                check=limit.check,
                predicate=message.removeprefix(f"{op} "),
            )

        def test(node: Node, seen: _Seen) -> Reason | None:
            # An unknown matters only if nothing that is known lets the node pass.
            unknown, found = None, ""
            for guard in guards:
                try:
                    if not _meets(node, guard, seen):
                        return None
                except UnknownError as error:
                    unknown = error
            try:
                if (result := breach(node)) is None:
                    return None
                found = result
            except UnknownError as error:
                unknown = error
            if unknown and limit.effect == "note":
                return None
            if unknown:
                message = f"{node.op} {label} was not checked: {unknown}"
            elif limit.consequence:
                message = f"{word(node, found)}: {limit.consequence}"
            else:
                message = word(node, found)
            advice = _cure_for(node, cures) if cures else None
            return reason(node.op, message, advice or limit.help, not unknown)

        is_by_types = all(isinstance(read, ByTypes) for _, read, _ in guards)
        return ByTypes(test) if is_by_types and isinstance(breach, ByTypes) else test

    def _guards(self, kind: str, conditions: Conditions) -> list[_Guard]:
        return [
            (name, self._measure(name, kind), _outside(as_bounds(wanted)))
            for name, wanted in conditions.items()
        ]

    def _breach(self, kind: str, limit: Limit) -> _Breach:
        """Make the function that returns the offending value or the problem, or else None."""
        if limit.message and not (limit.on or limit.check or bounds_text(limit)):
            return ByTypes(lambda _: "")
        if len([form for form in (limit.on, limit.check, limit.because) if form]) != 1:
            raise UsageError("a limit needs exactly one of `on`, `check` and `because`")
        if limit.because:
            return ByTypes(lambda _: limit.because)
        if limit.check:
            if limit.check not in self.checks:
                raise unknown_name("check", limit.check, self.checks)
            check = self.checks[limit.check]
            return lambda node: check(node, limit, self.target)
        if not bounds_text(limit):
            raise UsageError("`on` needs min, max, multiple-of, equals, one-of or none-of")
        read, outside = self._measure(limit.on, kind), _outside(limit)
        check_type_names(limit.on, limit)
        label = limit.what or label_of(limit.on)

        def breach(node: Node) -> str | None:
            if (value := read(node)) is None or (found := outside(value)) is None:
                return None
            return value_text(found, label)

        return ByTypes(breach) if isinstance(read, ByTypes) else breach

    def _wording(self, kind: str, limit: Limit) -> Callable[[Node, str], str]:
        """Make the function that words a message from the node and from what `_breach` found."""
        if limit.message:
            return self._from_template(kind, limit)
        if not limit.on:
            return lambda node, problem: f"{node.op} {problem}"
        aspect = limit.on.partition(".")[2]
        if isinstance(limit.equals, bool) and (failed := _FAILED.get((aspect, limit.equals))):
            what = limit.what or operand_label(limit.on)
            return lambda node, _: f"{node.op} {what} {failed.format(self.subject)}"
        label = limit.what or label_of(limit.on)
        verb = "takes" if limit.effect in ("refused", "fails") else "handles"
        allowed = bounds_text(limit, label)
        return lambda node, value: f"{node.op} {label} is {value}; {self.subject} {verb} {allowed}"

    def _from_template(self, kind: str, limit: Limit) -> Callable[[Node, str], str]:
        fixed = fixed_placeholders(limit, self.subject)
        found_name = "value" if limit.on else "problem"
        known = ["op", *fixed]
        if limit.on or limit.check:
            known.append(found_name)
        measures = {
            name: self._placeholder(name, kind, known)
            for name in PLACEHOLDER.findall(limit.message)
            if name not in known
        }

        def word(node: Node, found: str) -> str:
            values = {**fixed, "op": node.op, found_name: found}
            for name, read in measures.items():
                try:
                    values[name] = value_text(read(node), name)
                except UnknownError:
                    values[name] = "unknown"
            return fill(limit.message, values)

        return word

    def _placeholder(self, name: str, kind: str, known: list[str]) -> Measure:
        """Find the measure that a placeholder names."""
        problem = f"message: {unknown_name('placeholder', name, known)}"
        # `value` and `max` are also parameters of some ops, but here they are surely a mistake.
        if name in ("value", "problem", "bound", "min", "max"):
            raise UsageError(problem)
        try:
            return self._measure(name, kind)
        except UsageError as error:
            raise UsageError(f"{problem} (as a measure: {error})") from None

    def _measure(self, name: str, kind: str) -> Measure:
        return measure(name, kind, self.measures, self.target.options)


def _meets(node: Node, guard: _Guard, seen: _Seen) -> bool:
    name, read, outside = guard
    if name not in seen:
        seen[name] = read(node)
    value = seen[name]
    return value is not None and outside(value) is None


def _cure_for(node: Node, cures: list[tuple[list[_Guard], str]]) -> str | None:
    """Return the first advice whose conditions the node is known to meet."""
    for guards, advice in cures:
        with suppress(UnknownError):
            if all(_meets(node, guard, {}) for guard in guards):
                return advice
    return None


def check_type_names(measure_name: str, bounds: Bounds) -> None:
    """Raise if a tensor's type is compared with a name that no type has."""
    if measure_name.endswith(".dtype"):
        for dtype in listed_values(bounds):
            if dtype not in dtypes.CODES:
                raise unknown_name("type", str(dtype), dtypes.CODES)


def listed_values(bounds: Bounds) -> list[Any]:
    """List the values that `equals`, `one-of` and `none-of` name."""
    values = [*(bounds.one_of or ()), *(bounds.none_of or ())]
    if bounds.equals is not None:
        values.insert(0, bounds.equals)
    return [_hashable(value) for value in values]


def _outside(bounds: Bounds) -> Callable[[Any], Any]:
    """Make the function that returns a value if it breaks the bounds, and None if not."""
    listed = bounds.one_of if bounds.equals is None else [bounds.equals]
    allowed = None if listed is None else {_hashable(item) for item in listed}
    barred = {_hashable(item) for item in bounds.none_of or ()}
    by_element = not any(isinstance(item, tuple) for item in listed_values(bounds))
    has_range = (bounds.min, bounds.max, bounds.multiple_of) != (None, None, None)

    @lru_cache(maxsize=_MOST_VALUES, typed=True)  # Few values occur: some types, ranks and sizes.
    def breaks(value: Any) -> bool:
        if by_element and type(value) is tuple:
            return any(map(breaks, value))
        if (allowed is not None and value not in allowed) or value in barred:
            return True
        items = value if isinstance(value, tuple) else (value,)
        return has_range and not all(_in_range(item, bounds) for item in items)

    def outside(value: Any) -> Any:
        try:
            if type(value) is not Each:
                return value if breaks(value) else None
            for item in value:
                if item is not None and breaks(item):
                    return item
            return None
        except TypeError:
            raise UnknownError(f"{value_text(value)[:40]} cannot be compared with it") from None

    return outside


def _in_range(value: Any, bounds: Bounds) -> bool:
    if bounds.min is not None and value < bounds.min:
        return False
    if bounds.max is not None and value > bounds.max:
        return False
    return bounds.multiple_of is None or divmod(value, bounds.multiple_of)[1] == 0


def _hashable(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value

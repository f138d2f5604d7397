"""Judge a node at one gate: give every reason against it, and say what could not be checked."""

from collections.abc import Hashable, Mapping

from onnxlint.errors import UsageError, unknown_name
from onnxlint.model.graph import Node
from onnxlint.targets import catalogue
from onnxlint.targets.limits import Check, LimitCompiler, LimitTest
from onnxlint.targets.measures import ByTypes, Measure, types_of
from onnxlint.targets.reason import Reason
from onnxlint.targets.schema import Gate, Limit, OpEntry
from onnxlint.targets.target import Target

__all__ = ["Check", "Judge", "judge_of"]


def judge_of(
    target: Target,
    gate: str = "",
    measures: Mapping[str, Measure] = {},
    checks: Mapping[str, Check] = {},
) -> "Judge":
    """Return the judge of a gate, by default the first. `measures` and `checks` are a vendor's."""
    if (key := ("judge", gate)) not in target.memo:
        target.memo[key] = Judge(target, gate, measures, checks)
    judge: Judge = target.memo[key]
    return judge


class Judge:
    """Gives the reasons against a node. It compiles an op's limits when it first meets the op."""

    def __init__(
        self,
        target: Target,
        gate: str,
        measures: Mapping[str, Measure],
        checks: Mapping[str, Check],
    ) -> None:
        if gate and gate not in target.profile.gates:
            raise UsageError(f"{target.label}: gates.{gate} is missing")
        self._target = target
        self._gate: Gate = target.profile.gates[gate] if gate else target.profile
        self._location = f"{target.label}: gates.{gate}." if gate else f"{target.label}: "
        subject = self._gate.subject or target.profile.toolchain
        self._compiler = LimitCompiler(target, gate, subject, measures, checks)
        self._tests: dict[str, list[LimitTest]] = {}
        self._open_tests: dict[Hashable, list[LimitTest]] = {}
        """Layers repeat. By `types_of`, these are the tests that such a node may still fail."""
        self._common = self._compile_all("", self._gate.every_op, self._gate.source)
        if not catalogue.is_built_in(target.path):
            self.validate()

    def __call__(self, node: Node) -> list[Reason]:
        types = types_of(node)
        seen: dict[str, object] = {}
        if (tests := self._open_tests.get(types)) is not None:
            return [reason for test in tests if (reason := test(node, seen))]
        if (tests := self._tests.get(node.kind)) is None:
            tests = self._tests[node.kind] = self._tests_of(node.kind)
        failed = {test: reason for test in tests if (reason := test(node, seen))}
        self._open_tests[types] = [
            test for test in tests if test in failed or not isinstance(test, ByTypes)
        ]
        return list(failed.values())

    def validate(self) -> None:
        """Compile every limit, so that a mistake is found even if the model has no such op."""
        for kind, op in self._gate.ops.items():
            for name, limit in op.limits.items():
                is_defined = limit.on or limit.check or limit.because or limit.message
                if limit.off and not is_defined and name not in self._gate.every_op:
                    others = [*op.limits.keys() - {name}, *self._gate.every_op]
                    problem = unknown_name("limit to turn off", name, sorted(others))
                    raise UsageError(f"{self._location}ops.{kind}.limits: {problem}")
            self._tests[kind] = self._tests_of(kind)

    def _tests_of(self, kind: str) -> list[LimitTest]:
        op = self._gate.ops.get(kind)
        if op and op.supported:
            common = [test for name, test in self._common.items() if name not in op.limits]
            own = self._compile_all(kind, op.limits, op.source or self._gate.source)
            return [*common, *own.values()]
        if not op and self._gate.unlisted == "accepted":
            return list(self._common.values())
        reason = self._unsupported(kind, op)
        return [lambda _node, _seen: reason]

    def _unsupported(self, kind: str, op: OpEntry | None) -> Reason:
        """Give the reason for an op that the gate does not list, or lists as unsupported."""
        gate, subject = self._gate, self._compiler.subject
        certain = op is not None or gate.unlisted != "unknown"
        if certain:
            message = f"{subject} does not take {kind}"
        else:
            message = f"it is not known whether {subject} takes {kind}"
        return Reason(
            "unsupported-op",
            self._compiler.cause(kind),
            message,
            "fails" if gate.unlisted == "fails" else "refused",
            op.help if op else "",
            self._target.source(op.source if op and op.source else gate.source),
            certain,
            self._compiler.gate,
        )

    def _compile_all(
        self, kind: str, limits: dict[str, Limit], default_source: str
    ) -> dict[str, LimitTest]:
        tests = {}
        for name, limit in limits.items():
            if limit.off:
                continue
            source = self._target.source(limit.source or default_source)
            try:
                tests[name] = self._compiler.compile(kind, name, limit, source)
            except UsageError as error:
                table = f"ops.{kind}.limits" if kind else "every-op"
                raise UsageError(f"{self._location}{table}.{name}: {error}") from None
        return tests

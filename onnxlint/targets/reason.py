"""Why a node, or a whole model, does not simply run on the accelerator."""

from collections.abc import Iterable

from msgspec import Struct

from onnxlint.results import Severity, Source
from onnxlint.targets.schema import Effect

Key = tuple[str, str]


class Reason(Struct, frozen=True):
    """One thing that a toolchain holds against a node or a model."""

    rule: str
    cause: str
    """Reasons with one rule and cause make one finding, as `MaxPool.window`. No node names."""
    message: str
    effect: Effect = "refused"
    help: str = ""
    source: Source | None = None
    certain: bool = True
    """False where the check was impossible; `effect` is then what it might have found."""
    gate: str = ""
    """The profile's gate that gave it; empty for the first."""
    severity: Severity | None = None
    """The severity of the finding, where that of the effect does not fit."""
    measure: str = ""
    """The `on` of the limit that gave it, as `W.constant`."""
    check: str = ""
    """The `check` of the limit that gave it."""
    predicate: str = ""
    """The message without the op's name, if it begins with that, as `has 3 axes`."""
    after_partition: bool = False
    """Whether it strikes only once the subgraphs are made, so that it changes no count."""
    suspected: bool = False
    """Whether it is known only from another release, so that a failure may not happen."""
    at_border: bool = False
    """Whether it comes only from where a subgraph ends, and not from how the nodes are written."""

    @property
    def key(self) -> tuple[str, str]:
        return self.rule, self.cause

    @property
    def blocks(self) -> bool:
        """Whether it keeps the node off the accelerator, or may."""
        return self.effect in ("refused", "fails") and not self.after_partition

    @property
    def stops_model(self) -> bool:
        """Whether the model surely does not run because of it."""
        return self.effect == "fails" and self.certain and not self.suspected


def is_denied(reasons: Iterable[Reason]) -> bool:
    """Tell whether one of the user's lists keeps the node with these reasons on the CPU."""
    return any(reason.rule == "denied" for reason in reasons)

"""What TIDL's placement found out, for its memory model and its rules."""

from typing import Any

from msgspec import Struct, field

from onnxlint.model.graph import Node
from onnxlint.vendors.placement import Placement
from onnxlint.vendors.tidl.patterns import Matches


class Details(Struct):
    patterns: Matches
    replaced: set[Node]
    """A detector's post-processing, for which TIDL runs a layer of its own."""
    memo: dict[str, Any] = field(default_factory=dict)
    """What later steps have worked out from the placement, by name."""


def details_of(placement: Placement) -> Details:
    """Return the details of a placement that TIDL made."""
    assert isinstance(placement.details, Details)
    return placement.details

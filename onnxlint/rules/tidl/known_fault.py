"""The model has a feature that is known to go wrong at times on this release or this SoC.

## Why it matters
TIDL accepts the nodes, so its table looks fine. The fault comes later, in the compiler or on the
board. Each finding rests on few observations, or turns on the exact scales that a compile finds,
and is a warning for that reason. A Clip's fault is only a note at 8 bits, where it is rare and
rounding costs more.

## What to do
Try a model that has the feature on the board early, and compare its outputs with the float
model's. Or avoid the feature as the finding says.
"""

from collections.abc import Iterator

from onnxlint.results import Finding
from onnxlint.rules.context import Context, finding
from onnxlint.vendors.tidl.facts import TidlFacts
from onnxlint.vendors.tidl.layers import is_asymmetric, layers_of

_WIDE_BITS, _FLOAT_BITS = 16, 32


def check(context: Context) -> Iterator[Finding]:
    facts, placement = TidlFacts.of(context.target), context.placement
    if facts.hang and placement.subgraphs:
        yield finding(
            "known-fault",
            "warning",
            facts.hang.value,
            help="try it on the board early",
            source=facts.hang.source,
            cause="hang",
        )
    yield from _faults_of_scales(context)


def _faults_of_scales(context: Context) -> Iterator[Finding]:
    """Report the layers that TI's reference gets wrong at some scales and right at others."""
    target, bits = context.target, context.target.options["tensor_bits"]
    if bits == _FLOAT_BITS or is_asymmetric(target):
        return
    nodes = [
        node
        for layers in layers_of(context.placement, target)
        for layer in layers
        if layer.role not in ("conv", "deconv")
        for node in layer.nodes
    ]
    source = TidlFacts.of(target).faults.source
    if clips := [node for node in nodes if node.op == "Clip"]:
        yield finding(
            "known-fault",
            "warning" if bits == _WIDE_BITS else "note",
            "at some scales, TIDL 11.2.4 lets values up to twice the bound through a Clip that "
            "is not fused to a convolution",
            clips,
            help="compare the compiled model with the float one; Min and Max always hold",
            source=source,
            cause="lone-clip",
        )
    hard_sigmoids = [node for node in nodes if node.op == "HardSigmoid"]
    if hard_sigmoids and bits == _WIDE_BITS:
        yield finding(
            "known-fault",
            "warning",
            "at some scales, TIDL 11.2.4 turns a 16-bit HardSigmoid's result of 1 into -1",
            hard_sigmoids,
            help="compare the compiled model with the float one, or keep these layers at 8 bits",
            source=source,
            cause="wide-hard-sigmoid",
        )

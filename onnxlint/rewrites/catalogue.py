"""Every rewrite, in the order that `fix` tries them. A module is imported only when needed.

One in `nodes` has `rewrite(node)`, which yields equivalents of that node, best first. Whether one
helps is not its concern: `trial` asks the target. One in `whole` has `edit(context)` and
`cures(context, finding)`, which every lint may call and so must be cheap.
"""

import importlib
from dataclasses import dataclass
from types import ModuleType

_MOVES = "GatherND Gather Expand Reshape Flatten Squeeze Unsqueeze Transpose Slice"
_REDUCTIONS = "ReduceMean ReduceSum ReduceMax ReduceMin"


@dataclass(frozen=True)
class Rewrite:
    name: str
    ops: str = ""
    """The ops that it replaces, with spaces between; none if it works on the whole model."""
    rules: str = ""
    """The findings that one on the whole model answers."""
    changes: str = ""
    """What it changes, if it is not exact. Such a rewrite runs only on request."""
    tolerance: float | None = None
    """The relative difference in the outputs that such a one may cause."""
    always: bool = False
    """Whether it is tried even without those findings, since it may open the way for others."""

    @property
    def is_numeric(self) -> bool:
        """Whether it is judged by the FP16 probes."""
        return "fp16" in self.rules or self.tolerance is not None

    @property
    def module(self) -> ModuleType:
        folder = "nodes" if self.ops else "whole"
        return importlib.import_module(f"{__package__}.{folder}.{self.name.replace('-', '_')}")

    @property
    def request(self) -> str:
        """How a finding names it."""
        return f"--with {self.name}" if self.changes else self.name

    @property
    def summary(self) -> str:
        return str(self.module.__doc__).partition("\n")[0].removesuffix(".")


_ALL = (
    Rewrite("name-nodes", rules="duplicate-name"),
    Rewrite("lower-opset", rules="model-version"),
    Rewrite("lower-ir-version", rules="model-version"),
    Rewrite(
        "freeze-initializers",
        rules="op-limit",
        changes="a caller can no longer override them",
    ),
    Rewrite("fold-constants", rules="unfolded-constants", always=True),
    Rewrite("drop-no-op", "Identity Dropout Cast Resize Expand Concat"),
    Rewrite("explicit-pads", "Conv ConvTranspose MaxPool AveragePool"),
    Rewrite("max-pool-steps", "MaxPool"),
    Rewrite("global-pool-steps", "GlobalAveragePool GlobalMaxPool AveragePool MaxPool"),
    Rewrite("average-pool-steps", "AveragePool"),
    Rewrite("reduce-steps", _REDUCTIONS),
    Rewrite("slice-steps", "Slice"),
    Rewrite("softmax-last-axis", "Softmax LogSoftmax"),
    Rewrite("argmax-on-channels", "ArgMax ArgMin"),
    Rewrite("plain-gemm", "Gemm"),
    Rewrite("flat-matmul", "MatMul"),
    Rewrite("einsum-as-matmul", "Einsum"),
    Rewrite("gather-as-slices", "Gather"),
    Rewrite("split-as-slices", "Split"),
    Rewrite("tile-as-concat", "Tile"),
    Rewrite("concat-on-channels", "Concat"),
    Rewrite("conv-2d", "Conv MaxPool"),
    Rewrite("conv-square-kernel", "Conv"),
    Rewrite("conv-then-subsample", "Conv"),
    Rewrite("conv-tiles", "Conv"),
    Rewrite("sub-pixel-conv", "ConvTranspose"),
    Rewrite("resize-higher-rank", "Resize"),
    Rewrite("resize-nearest", "Resize Upsample"),
    Rewrite("resize-as-matmul", "Resize"),
    Rewrite("explicit-pad-value", "Pad"),
    Rewrite("pad-as-concat", "Pad"),
    Rewrite("as-reshape", "Flatten Squeeze Unsqueeze"),
    Rewrite("squeeze-axes", "Squeeze"),
    Rewrite("squeeze-static-axes", "Squeeze", changes="a dynamic axis of size 1 is kept"),
    Rewrite("depth-to-space", "Reshape"),
    Rewrite("low-rank-transpose", "Reshape Transpose DepthToSpace SpaceToDepth"),
    # Not MatMul: OpenVINO removes the Reshapes around one, and fails as before.
    Rewrite("merge-broadcast-axes", "Where Add Sub Mul Div Expand"),
    Rewrite(
        "merge-idle-axes",
        "ArgMax ArgMin TopK CumSum Softmax LogSoftmax Slice Split Gather GatherND Trilu Pad Tile",
    ),
    Rewrite("widen-data", f"ScatterElements Where Sign MaxPool {_MOVES}"),
    Rewrite("integer-arithmetic", "BitwiseNot BitShift Pow"),
    Rewrite("hard-swish", "HardSwish"),
    Rewrite("arithmetic", "Neg Abs Reciprocal Clip Min Max Sum Mean Expand"),
    Rewrite("spell-activation", "Gelu Mish Swish Softsign HardSigmoid"),
    Rewrite("spell-norm", "ReduceL2 ReduceSumSquare RMSNormalization BatchNormalization"),
    Rewrite("widen-crossings", rules="subgraph-limit"),
    Rewrite("rescale-stream", rules="fp16-overflow"),
    Rewrite("rescale-norms", rules="fp16-overflow fp16-underflow"),
    Rewrite(
        "soften-masks",
        rules="fp16-mask",
        changes="a row with every position masked, or with scores near 1e4, gives other values",
    ),
    Rewrite(
        "float16",
        rules="wrong-precision",
        changes="every value is rounded to float16",
        tolerance=0.1,
    ),
)
REWRITES = {rewrite.name: rewrite for rewrite in _ALL}

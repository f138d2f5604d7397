"""List every rewrite, in the order that `fix` tries them.

A rewrite is the function of its name in a module of `rewrites`, which is imported only when it is
needed. Its docstring is its manual, and users see the first line in the report of `fix`.
"""

import importlib
import inspect
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:  # They load onnx, which `fix --help` does not need.
    from onnxlint.fix.patch import Edit, Form
    from onnxlint.model.graph import Node
    from onnxlint.results import Finding
    from onnxlint.rules.context import Context

PIN_SHAPES = "pin-shapes"
REFRESH_SHAPES = "refresh-shapes"
ON_READING = {
    PIN_SHAPES: "The inputs take the sizes that were given",
    REFRESH_SHAPES: "Stored shapes and types that were wrong are inferred again",
}
"""What `fix` changes as it reads a model. The rewrites rely on these, so they are always on."""


@dataclass(frozen=True, eq=False, repr=False)
class Rewrite:
    """What the two kinds of rewrite have in common."""

    name: str
    topic: str
    """The name of its module in `rewrites`."""
    _: KW_ONLY
    caveat: str = ""
    """What it changes, if it is not exact. Such a rewrite runs only on request."""
    tolerance: float | None = None
    """The relative difference in the outputs that an inexact rewrite may cause."""
    needs_probes: bool = False
    """Whether only the FP16 probes can tell if it helps."""

    @property
    def is_exact(self) -> bool:
        return not self.caveat

    @property
    def request(self) -> str:
        """Return what a finding calls this rewrite."""
        return self.name if self.is_exact else f"--with {self.name}"

    @property
    def manual(self) -> str:
        return inspect.getdoc(self._load()) or ""

    @property
    def summary(self) -> str:
        return self.manual.partition("\n")[0].removesuffix(".")

    def _load(self, suffix: str = "") -> object:
        module = importlib.import_module(f"{__package__}.rewrites.{self.topic}")
        return getattr(module, self.name.replace("-", "_") + suffix)


@dataclass(frozen=True, eq=False, repr=False)
class NodeRewrite(Rewrite):
    """A rewrite that states equivalents of one node. `trial` asks the target whether they help."""

    ops: tuple[str, ...]
    """The ops that it can replace."""
    _: KW_ONLY
    for_faults: bool = False
    """Whether it serves only faults (see `faults`). For those it is tried before the others."""
    sees_neighbours: bool = False
    """Whether it also looks at the nodes around the one that it is given, or replaces them."""

    @property
    def function(self) -> "Callable[[Node], Iterator[Form]]":
        """Return the function that yields a node's equivalents, best first."""
        return cast("Callable[[Node], Iterator[Form]]", self._load())


@dataclass(frozen=True, eq=False, repr=False)
class ModelRewrite(Rewrite):
    """A rewrite that looks at the whole model, and makes one `Edit` of it."""

    rules: tuple[str, ...]
    """The rules whose findings it answers."""
    _: KW_ONLY
    always: bool = False
    """Whether it is tried even without such a finding, since it may open the way for others."""
    is_only_cure: bool = False
    """Whether no other form of a single node can cure such a finding, so that none is tried."""

    @property
    def function(self) -> "Callable[[Context], Edit | None]":
        """Return the function that makes the edit, or gives None if there is nothing to change."""
        return cast("Callable[[Context], Edit | None]", self._load())

    @property
    def cures(self) -> "Callable[[Context, Finding], bool]":
        """Return the function `NAME_cures`, which tells whether the rewrite cures a finding.

        Every lint may call it, so it must be cheap.
        """
        return cast("Callable[[Context, Finding], bool]", self._load("_cures"))


# fmt: off
_ALL: tuple[NodeRewrite | ModelRewrite, ...] = (
    ModelRewrite("name-nodes", "versions", ("duplicate-name",)),
    ModelRewrite("shorten-names", "versions", ("op-limit",)),
    ModelRewrite("one-file", "sessions", ("session-failure", "op-limit")),
    ModelRewrite("lower-opset", "versions", ("model-version",)),
    ModelRewrite("lower-ir-version", "versions", ("model-version",)),
    ModelRewrite(
        "freeze-initializers", "constants", ("op-limit",),
        caveat="a caller can no longer override them",
    ),
    ModelRewrite(
        "fold-constants", "constants", ("unfolded-constants", "compile-failure", "wrong-result"),
        always=True,
    ),
    NodeRewrite(
        "drop-no-op", "elementwise",
        ("Identity", "Dropout", "Cast", "Resize", "Expand", "Concat", "Flatten", "ReduceSum",
         "ReduceMean"),
    ),
    NodeRewrite("merge-affine", "merging", ("Conv",), for_faults=True),
    NodeRewrite("merge-pad", "merging", ("Conv", "MaxPool"), for_faults=True),
    NodeRewrite("equal-pads", "conv", ("Conv",), for_faults=True),
    NodeRewrite("repeat-edges", "padding", ("MaxPool",), for_faults=True),
    NodeRewrite("whole-strides", "deconv", ("ConvTranspose",)),
    NodeRewrite("plain-layer-norm", "norms", ("Div",), for_faults=True),
    NodeRewrite("zero-bias", "norms", ("LayerNormalization", "Conv"), for_faults=True),
    NodeRewrite(
        "norm-apart", "norms", ("LayerNormalization", "InstanceNormalization", "Div"),
        for_faults=True,
    ),
    NodeRewrite(
        "negate-norm", "norms", ("LayerNormalization", "InstanceNormalization", "Div"),
        for_faults=True,
    ),
    NodeRewrite("constant-last", "elementwise", ("Sub", "Div", "Pow"), for_faults=True),
    NodeRewrite("float-exponent", "elementwise", ("Pow",)),
    NodeRewrite("nest-concat", "slicing", ("Concat",)),
    NodeRewrite("concat-constants-apart", "operands", ("Concat",)),
    NodeRewrite("drop-idle-nan-guard", "guards", ("Where",), sees_neighbours=True),
    NodeRewrite(
        "drop-nan-guard", "guards", ("Where",), sees_neighbours=True,
        caveat="a row with every position masked gives NaN, and not 0",
    ),
    NodeRewrite("gather-rows", "picking", ("GatherElements",), sees_neighbours=True),
    NodeRewrite("sigmoid-of-log", "logits", ("Sigmoid",), sees_neighbours=True),
    NodeRewrite("drop-batch-axis", "batch", ("Gather", "Reshape"), sees_neighbours=True),
    NodeRewrite("drop-neutral-operand", "operands", ("Add", "Sub", "Mul", "Div")),
    NodeRewrite("write-defaults", "optional", ("GridSample", "LayerNormalization")),
    NodeRewrite("write-zero-point", "optional", ("QuantizeLinear",)),
    NodeRewrite("drop-idle-attributes", "optional", ("Cast", "Mod", "Resize")),
    NodeRewrite("drop-unread-outputs", "optional", ("MaxPool", "LayerNormalization")),
    NodeRewrite(
        "column-from-row", "separating", ("Reshape", "ReduceMean", "ReduceSum"), for_faults=True
    ),
    NodeRewrite("identity-after", "separating", ("ScatterElements",), for_faults=True),
    NodeRewrite("own-copy", "separating", ("Mul", "Slice"), for_faults=True),
    ModelRewrite("narrow-sentinels", "sessions", ("session-failure",)),
    NodeRewrite("clear-ceil-mode", "sessions", ("MaxPool", "AveragePool")),
    NodeRewrite("norm-lower-rank", "sessions", ("InstanceNormalization", "GroupNormalization")),
    NodeRewrite("full-norm-parameters", "sessions", ("LayerNormalization",)),
    NodeRewrite(
        "drop-blank-names", "sessions",
        ("Conv", "ConvTranspose", "Gemm", "MaxPool", "BatchNormalization", "LayerNormalization"),
    ),
    NodeRewrite("drop-noop-flag", "sessions", ("ReduceSum", "ReduceMean")),
    NodeRewrite("explicit-pads", "conv", ("Conv", "ConvTranspose", "MaxPool", "AveragePool")),
    NodeRewrite("max-pool-steps", "pooling", ("MaxPool",)),
    NodeRewrite("long-pool-steps", "pooling", ("MaxPool",)),
    NodeRewrite("max-of-shifts", "padding", ("MaxPool",)),
    NodeRewrite(
        "global-pool-steps", "pooling",
        ("GlobalAveragePool", "GlobalMaxPool", "AveragePool", "MaxPool"),
    ),
    NodeRewrite("average-pool-steps", "pooling", ("AveragePool",)),
    NodeRewrite("reduce-steps", "pooling", ("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin")),
    NodeRewrite("slice-steps", "slicing", ("Slice",)),
    NodeRewrite("reverse-as-gather", "picking", ("Slice",)),
    NodeRewrite("topk-other-axis", "picking", ("TopK",), sees_neighbours=True),
    NodeRewrite("norm-last-axis", "operands", ("LayerNormalization",)),
    NodeRewrite("separate-scale", "operands", ("InstanceNormalization",)),
    NodeRewrite("softmax-last-axis", "axes", ("Softmax", "LogSoftmax")),
    NodeRewrite("argmax-on-channels", "axes", ("ArgMax", "ArgMin")),
    NodeRewrite("plain-gemm", "matmul", ("Gemm",)),
    NodeRewrite("product-as-sum", "matmul", ("MatMul",), for_faults=True),
    NodeRewrite("flat-matmul", "matmul", ("MatMul",)),
    NodeRewrite("vector-as-matrix", "matmul", ("MatMul", "QLinearMatMul")),
    NodeRewrite("merge-batch-axes", "matmul", ("MatMul", "QLinearMatMul")),
    NodeRewrite("einsum-as-matmul", "matmul", ("Einsum",)),
    NodeRewrite("gather-as-slices", "slicing", ("Gather",)),
    NodeRewrite("plain-gather", "picking", ("Gather",)),
    NodeRewrite("variable-table", "picking", ("Gather",), sees_neighbours=True),
    NodeRewrite("crop-picked-data", "picking", ("GatherElements",)),
    NodeRewrite("flat-scatter", "scattering", ("ScatterND",)),
    NodeRewrite("scatter-rows", "scattering", ("ScatterND",)),
    NodeRewrite("split-as-slices", "slicing", ("Split",)),
    NodeRewrite("tile-as-concat", "slicing", ("Tile",)),
    NodeRewrite("tile-as-gather", "picking", ("Tile",)),
    NodeRewrite("expand-as-concat", "picking", ("Expand",)),
    NodeRewrite("concat-on-channels", "axes", ("Concat",)),
    NodeRewrite("concat-at-rank-3", "axes", ("Concat",), for_faults=True),
    NodeRewrite("conv-2d", "conv", ("Conv", "MaxPool")),
    NodeRewrite("drop-idle-taps", "padding", ("Conv",)),
    NodeRewrite("pad-before-conv", "padding", ("Conv",)),
    NodeRewrite("whole-patches", "padding", ("Conv",)),
    NodeRewrite("conv-square-kernel", "conv", ("Conv",)),
    NodeRewrite("conv-then-subsample", "conv", ("Conv",)),
    NodeRewrite("conv-tiles", "conv", ("Conv",)),
    NodeRewrite("crop-after-deconv", "deconv", ("ConvTranspose",)),
    NodeRewrite("sub-pixel-conv", "deconv", ("ConvTranspose",)),
    NodeRewrite("separate-bias", "operands", ("ConvTranspose",)),
    NodeRewrite("resize-higher-rank", "resize", ("Resize",)),
    NodeRewrite("resize-nearest", "resize", ("Resize", "Upsample")),
    NodeRewrite("resize-as-matmul", "resize", ("Resize",)),
    NodeRewrite("explicit-pad-value", "slicing", ("Pad",)),
    NodeRewrite("pad-as-concat", "slicing", ("Pad",)),
    NodeRewrite("crop-as-slice", "padding", ("Pad",)),
    NodeRewrite("as-reshape", "axes", ("Flatten", "Squeeze", "Unsqueeze")),
    NodeRewrite("reshape-as-squeeze", "axes", ("Reshape",)),
    NodeRewrite("squeeze-axes", "axes", ("Squeeze",)),
    NodeRewrite(
        "squeeze-static-axes", "axes", ("Squeeze",), caveat="a dynamic axis of size 1 is kept"
    ),
    NodeRewrite("depth-to-space", "rank", ("Reshape",)),
    NodeRewrite(
        "low-rank-transpose", "rank", ("Reshape", "Transpose", "DepthToSpace", "SpaceToDepth")
    ),
    NodeRewrite("merge-broadcast-axes", "rank", ("Where", "Add", "Sub", "Mul", "Div", "Expand")),
    NodeRewrite(
        "merge-idle-axes", "rank",
        ("ArgMax", "ArgMin", "TopK", "CumSum", "Softmax", "LogSoftmax", "Slice", "Split",
         "Gather", "GatherND", "Trilu", "Pad", "Tile", "LpNormalization", "Hardmax", "OneHot"),
    ),
    NodeRewrite(
        "higher-rank", "axes",
        ("PRelu", "LeakyRelu", "GlobalMaxPool", "GlobalAveragePool", "MatMul"),
    ),
    NodeRewrite(
        "widen-data", "widening",
        ("ScatterElements", "Where", "Sign", "MaxPool", "GatherND", "Gather", "Expand",
         "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Abs", "Relu", "Clip",
         "Mod", "ArgMax", "ArgMin", "ReduceMax", "ReduceMin"),
    ),
    NodeRewrite("integer-arithmetic", "elementwise", ("BitwiseNot", "BitShift", "Pow")),
    NodeRewrite("hard-swish", "elementwise", ("HardSwish",)),
    NodeRewrite("sub-as-add", "operands", ("Sub",)),
    NodeRewrite("scalar-as-vector", "operands", ("Add", "Sub", "Mul", "Div", "Pow", "Min", "Max")),
    NodeRewrite("repeat-channel", "operands", ("Add", "Sub", "Mul", "Div", "Min", "Max")),
    NodeRewrite(
        "arithmetic", "elementwise",
        ("Neg", "Abs", "Reciprocal", "Clip", "Min", "Max", "Sum", "Mean", "Expand"),
    ),
    NodeRewrite(
        "spell-activation", "elementwise",
        ("Gelu", "Mish", "Swish", "Softsign", "HardSigmoid", "PRelu"),
    ),
    NodeRewrite(
        "spell-norm", "elementwise",
        ("ReduceL2", "ReduceSumSquare", "RMSNormalization", "BatchNormalization"),
    ),
    # These add a node and remove none, so the other cures of faults come first.
    NodeRewrite(
        "reshape-before", "separating",
        ("Relu", "Clip", "Conv", "MaxPool", "AveragePool", "ReduceMean", "ReduceSum", "Add", "Sub",
         "Mul", "Div", "BatchNormalization", "Softmax"),
        for_faults=True,
    ),
    NodeRewrite(
        "reshape-after", "separating", ("ReduceMean", "ReduceSum", "Conv", "Relu", "Softmax"),
        for_faults=True,
    ),
    NodeRewrite("cast-in-steps", "separating", ("Cast",), for_faults=True),
    ModelRewrite("complete-contrib-ops", "optional", ("op-limit",)),
    ModelRewrite("plain-bodies", "bodies", ("op-limit",)),
    ModelRewrite("respell-in-context", "surroundings", ("op-limit",)),
    ModelRewrite("side-inputs-first", "order", ("unsupported-op", "op-limit", "denied")),
    ModelRewrite("enclose-ends", "ends", ("cpu-head", "cpu-tail")),
    ModelRewrite("widen-crossings", "precision", ("subgraph-limit",), is_only_cure=True),
    ModelRewrite("rescale-stream", "rescale", ("fp16-overflow",), needs_probes=True),
    ModelRewrite(
        "rescale-norms", "rescale", ("fp16-overflow", "fp16-underflow"), needs_probes=True
    ),
    ModelRewrite(
        "shallow-masks", "masks", ("int8-accuracy",), tolerance=0.02,
        caveat="a masked position counts if its score is about 10 above the others",
    ),
    ModelRewrite(
        "soften-masks", "precision", ("fp16-mask",), needs_probes=True,
        caveat="a row with every position masked, or with scores near 1e4, gives other values",
    ),
    ModelRewrite(
        "float16", "precision", ("wrong-precision",), needs_probes=True, is_only_cure=True,
        caveat="every value is rounded to float16", tolerance=0.1,
    ),
)
# fmt: on
REWRITES: dict[str, Rewrite] = {rewrite.name: rewrite for rewrite in _ALL}
NODE_REWRITES = {one.name: one for one in _ALL if isinstance(one, NodeRewrite)}
MODEL_REWRITES = {one.name: one for one in _ALL if isinstance(one, ModelRewrite)}

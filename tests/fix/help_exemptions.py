"""The limits whose test row `fix` does not cure though they have a help line, with the reason."""

NO_CHANGE_OF_GRAPH = "the help names an option, another export, other inputs or a trial"
NOT_EXACT = "the change can give other values, as a narrower type does"
AT_THE_INTERFACE = "in the row, the tensor at fault is an input or an output, which must stay"
NOT_CONSTANT = "in the row, the operand is an input, and the cure needs a constant"
NOT_VALID = "the row breaks ONNX's specification, so there is nothing to compare a cure with"

EXEMPT = {
    "tidl": {
        NO_CHANGE_OF_GRAPH: """
            BatchNormalization.training Cast.tensor-type Conv.weight-type ConvTranspose.saturation
            DepthToSpace.hang Gather.data QuantizeLinear.axis Sigmoid.initialisation tensor-type
        """,
        NOT_EXACT: """
            ArgMax.wide-integers Equal.type Gather.wide-integers Mul.scalar-type wide-integers
        """,
        AT_THE_INTERFACE: """
            GatherND.output-rank Identity.model-input IsNaN.type Reshape.output-rank Reshape.rank
            rank scalar
        """,
        NOT_CONSTANT: "Conv.constants",
    },
    "apple": {
        NO_CHANGE_OF_GRAPH: """
            Add.old BatchNormalization.outputs Conv.dimension Erf LSTM.state Relu.old Reshape.old
            Slice.old checker com.microsoft::FusedConv.sum float16
        """,
        NOT_EXACT: "MaxPool.output-shape Pow.same-types Relu.integers Relu.type",
        AT_THE_INTERFACE: "Concat.data Gather.scalar channels extent rank",
        NOT_CONSTANT: "Conv.dilated-weight Gather.scalar-rank Gemm.weight Resize.request",
    },
    "intel": {
        NO_CHANGE_OF_GRAPH: """
            BatchNormalization.training DequantizeLinear.per-axis Dropout.constant-mode
            Dropout.training GridSample.mode GroupNormalization.opset MaxPool.window
            QLinearConv.per-channel QLinearConv.scaled-axis QLinearMatMul.per-column Reshape.count
            com.microsoft::QLinearAveragePool.window compile.LayerNormalization.type
            compile.com.microsoft::QLinearConcat.zero-points
            compile.HardSigmoid.before-periodic compile.OneHot.before-periodic
            compile.Selu.before-periodic compile.IsNaN.rank
            input largest-buffer ranks.If.branches static-model.If.outputs
        """,
        NOT_EXACT: """
            AffineGrid.type AveragePool.padding compile.Erf.type compile.int64
            compile.MatMul.batched-constant
            com.microsoft::QLinearAveragePool.padding compile.Pow.integers
            compile.Resize.cubic-type compile.Resize.type
        """,
        AT_THE_INTERFACE: """
            com.microsoft::Attention.mask compile.Cast.int4 compile.Cast.int4-in-f32
            compile.MaxPool.only-indices compile.rank provider.scalar compile.Exp.to-integers
            compile.Round.to-integers compile.Tanh.to-integers dynamic-model.Equal.static-bool
        """,
        NOT_CONSTANT: "compile.BitShift.power ranks.Reshape.length ranks.Unsqueeze.axes",
        NOT_VALID: "ReduceMax.type ReduceSum.type ScatterElements.mean",
    },
}

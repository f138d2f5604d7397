"""The limits whose test row `fix` does not cure though they have a help line, with the reason."""

NO_CHANGE_OF_GRAPH = "the help names an option, another export, other inputs or a trial"
NOT_EXACT = "the change can give other values, as a narrower type does"
AT_THE_INTERFACE = "in the row, the tensor at fault is an input or an output, which must stay"
NOT_CONSTANT = "in the row, the operand is an input, and the cure needs a constant"
NOT_WRITTEN = "the cure is exact, but no rewrite makes it for this row; the user must"

EXEMPT = {
    "tidl": {
        NO_CHANGE_OF_GRAPH: """
            BatchNormalization.training Cast.tensor-type Conv.weight-type ConvTranspose.saturation
            DepthToSpace.hang Gather.data QuantizeLinear.axis Sigmoid.initialisation tensor-type
        """,
        NOT_EXACT: """
            ArgMax.wide-integers Equal.type Gather.wide-integers IsNaN.type Mod.wide-integers
            wide-integers
        """,
        AT_THE_INTERFACE: """
            GatherND.output-rank Identity.model-input Reshape.output-rank Reshape.rank rank scalar
        """,
        NOT_CONSTANT: "Conv.constants",
        NOT_WRITTEN: """
            Add.channels Cast.round-mode Cast.saturate Conv.stride Gather.axis
            LayerNormalization.axis Mul.scalar-type Pad.axes Resize.axes ScatterND.indices name
        """,
    },
    "apple": {
        NO_CHANGE_OF_GRAPH: """
            Add.old BatchNormalization.outputs Conv.dimension Erf LSTM.state Relu.old Reshape.old
            Slice.old checker com.microsoft::FusedConv.sum float16
        """,
        NOT_EXACT: "Concat.data Pow.same-types ReduceMax.type Relu.integers Relu.type",
        AT_THE_INTERFACE: """
            Concat.inputs LayerNormalization.outputs MaxPool.outputs channels extent rank
        """,
        NOT_CONSTANT: "Conv.dilated-weight Gemm.weight Resize.request",
        NOT_WRITTEN: """
            ConvTranspose.equal-pads Gather.scalar Gather.scalar-rank GatherElements.shape
            GlobalMaxPool.input-rank InstanceNormalization.parameters MatMul.depth
            MaxPool.dilations MaxPool.output-shape MaxPool.window PRelu.channel-axis Pad.negative
            ReduceSum.noop ReduceSum.raw-axes Reshape.scalar Resize.output-shape
        """,
    },
    "intel": {
        NO_CHANGE_OF_GRAPH: """
            BatchNormalization.training DequantizeLinear.per-axis Dropout.constant-mode
            Dropout.training GridSample.mode GroupNormalization.opset MaxPool.window
            QLinearConv.per-channel QLinearConv.scaled-axis QLinearMatMul.per-column Reshape.count
            com.microsoft::QLinearAveragePool.window compile.LayerNormalization.type
            compile.com.microsoft::QLinearConcat.zero-points dynamic-model.Conv.static-depthwise
            compile.HardSigmoid.before-periodic compile.OneHot.before-periodic
            compile.Selu.before-periodic
            input largest-buffer ranks.If.branches static-model.If.outputs
        """,
        NOT_EXACT: """
            AffineGrid.type AveragePool.padding Resize.coordinates compile.Erf.type compile.int64
            com.microsoft::QLinearAveragePool.padding compile.Pow.integers
            compile.Resize.cubic-type compile.Resize.type
        """,
        AT_THE_INTERFACE: """
            com.microsoft::Attention.mask compile.Cast.int4 compile.Cast.int4-in-f32
            compile.MaxPool.only-indices compile.rank provider.scalar compile.Exp.to-integers
            compile.Round.to-integers compile.Tanh.to-integers dynamic-model.Equal.static-bool
        """,
        NOT_CONSTANT: "compile.BitShift.power ranks.Reshape.length ranks.Unsqueeze.axes",
        NOT_WRITTEN: """
            If.condition Loop.condition Loop.passed-through Loop.shadowed QLinearMatMul.vector
            QuantizeLinear.zero-point ReduceMax.type ReduceSum.type Scan.outer
            ScatterElements.mean com.microsoft::Attention.bias
            com.microsoft::QLinearLeakyRelu.alpha com.microsoft::QLinearSigmoid.zero-point
            com.microsoft::RotaryEmbedding.interleaved compile.Abs.type compile.ArgMax.type
            compile.Clip.fused-type compile.Relu.fused-type
            compile.IsNaN.rank compile.LeakyRelu.vector compile.LpNormalization.rank
            compile.MatMul.batched-constant compile.MatMul.rank compile.MatMul.unmerged
            compile.MaxPool.indices compile.Mod.type compile.OneHot.rank compile.PRelu.slope
            compile.QLinearMatMul.rank compile.Sign.integers query.ScatterND.reduction
            static-model.Add.after-resize static-model.Conv.after-resize static-model.Hardmax.axis
            static-model.MatMul.constant-factor static-model.Max.after-resize
        """,
    },
}

"""Both sides of the provider's limits: in `(A|B)`, it takes A and refuses B."""
# ruff: noqa: E501 (one case to a line)

import re

import pytest

from tests.vendors.coreml.support import ML, NN, causes, graph, place

X = "float[1,2,8,8] x"
W = "float[2,2,1,1] w = {...}"
PADS = "pads=[0,0,0,0]"
NEAREST = 'nearest_mode="floor", coordinate_transformation_mode="asymmetric"'
DOUBLE = "float[4] s = {1,1,2,2}"
MS = "com.microsoft"


def case(cause, inputs, nodes, constants="", opset=19):
    return pytest.param(cause, graph(inputs, nodes, constants), opset, id=cause)


def either(cause, inputs, nodes, constants, opset=19):
    """`c` is a constant, and then `v`, an input of the same type."""
    declaration = constants.rpartition(" c = ")[0].rpartition("}, ")[2]
    return case(cause, f"{inputs}, {declaration} v", nodes.replace("$", "(c|v)"), constants, opset)


def sides(text):
    return [re.sub(r"\(([^()|]*)\|([^()|]*)\)", rf"\{side}", text) for side in (1, 2)]


BOTH = [
    case("rank", "float[(1,1,1,1,2|1,1,1,1,1,2)] x", "y = Relu(x)"),
    case("rank", X, "y = Reshape(x, s)", "int64[(5|6)] s = {(|1,)1,1,2,8,8}"),
    case("rank", "float[2,2,2,2] x, int64[(1,1|1,1,1)] i", "y = Gather(x, i)"),
    case("rank-known", "float[(N|)] x", "y = Relu(x)"),
    case("empty", "float[(1|0)] x", "y = Relu(x)"),
    case("type", "(float|double)[2] x", "y = Relu(x)"),
    case("type", "(float|int32)[2] x", "y = Add(x, x)"),
    case("overridable", f"{X}(|, float[2] b)", f"y = Conv<{PADS}>(x, w, b)", f"{W}, float[2] b = {{...}}"),
    case("Pow.same-types", f"{X}, (float|int64) e", "y = Pow(x, e)"),
    case("PRelu.input-rank", "float[(2,2,2|2,2)] x", "y = PRelu(x, s)", "float[1] s = {2}"),
    case("PRelu.slope-shape", X, "y = PRelu(x, s)", "float[(|1,)2,1,1] s = {1,2}"),
    case("PRelu.slope-shape", "float[(2|1),4,4] x", "y = PRelu(x, s)", "float[1] s = {2}"),
    case("PRelu.slope-shape", "float[(2|C),4,4] x", "y = PRelu(x, s)", "float[1] s = {2}"),
    either("PRelu.slope", X, "y = PRelu(x, $)", "float[1] c = {2}"),
    either("Clip.min", X, "y = Clip(x, $)", "float c = {2}"),
    either("Clip.max", X, 'y = Clip(x, "", $)', "float c = {2}"),
    case("Clip.bounds", X, "y = Clip(x, a, b)", "float a = {0}, float b = {(6|0)}"),
    either("Conv.bias", X, f"y = Conv<{PADS}>(x, w, $)", f"{W}, float[2] c = {{1,2}}"),
    case("Conv.kernel-shape", X, f"y = Conv<{PADS}, kernel_shape=[(1|2),1]>(x, w)", W),
    case("Conv.dimension", "float[1,2,1,(16384|16385)] x", f"y = Conv<{PADS}>(x, w)", W),
    case("Conv.weight-rank", "float[1,1,4,4(|,4)] x", "y = Conv(x, w)", "float[1,1,1,1(|,1)] w = {1}"),
    either("Gemm.weight", "float[1,1] x", "y = Gemm(x, $)", "float[1,1] c = {2}"),
    either("Gemm.bias", "float[1,1] x", "y = Gemm(x, w, $)", "float[1,1] w = {1}, float[1] c = {2}"),
    case("Gemm.bias-shape", "float[2,2] x", "y = Gemm(x, w, c)", "float[2,2] w = {...}, float[(1,2|2,1)] c = {1,2}"),
    *(
        case(f"Gemm.{name}", "float[2,2] x", f"y = Gemm<{name}={values}>(x, w)", "float[2,2] w = {...}")
        for name, values in (("transA", "(0|1)"), ("alpha", "(1.0|2.0)"), ("beta", "(1.0|0.5)"))
    ),
    case("GlobalMaxPool.input-rank", "float[1,2,(1,|)8] x", "y = GlobalMaxPool(x)"),
    case("MaxPool.dilation", X, "y = MaxPool<kernel_shape=[2,2], dilations=[1,(1|2)]>(x)"),
    case("MaxPool.storage-order", X, "y = MaxPool<kernel_shape=[2,2], storage_order=(0|1)>(x)"),
    case("MaxPool.indices", X, "y(|, i) = MaxPool<kernel_shape=[2,2]>(x)"),
    case("BatchNormalization.input-rank", "float[1,1,(1,|)8] x", "y = BatchNormalization(x, c, c, c, c)", "float[1] c = {1}"),
    either("BatchNormalization.parameters", "float[1,1,4,4] x", "y = BatchNormalization(x, c, c, c, $)", "float[1] c = {1}"),
    case("Softmax.static", "float[(1|N),8] x", "y = Softmax(x)", opset=11),
    either("ReduceSum.axes", X, "y = ReduceSum(x, $)", "int64[1] c = {1}"),
    case("ArgMax.last-index", X, "y = ArgMax<select_last_index=(0|1)>(x)"),
    case("Concat.inputs", X, "y = Concat<axis=1>(x(, x|))"),
    either("Split.sizes", "float[4] x", "y, z = Split(x, $)", "int64[2] c = {1,3}"),
    case("Split.parts", "float[4] x", "y, z = Split<split=[(1,3|0,4)]>(x)", opset=11),
    case("Split.parts", "float[(4|N)] x", "y, z = Split<num_outputs=2>(x)"),
    case("Split.parts", "float[4] x", "y(, z|) = Split<split=[(1,3|4)]>(x)", opset=11),
    case("Split.even", "float[(4|N)] x", "y, z = Split(x)", opset=13),
    case("Slice.static", "float[(4|N),4] x", "y = Slice(x, a, b)", "int64[1] a = {0}, int64[1] b = {2}"),
    case("Slice.result", "float[4] x", "y = Slice(x, a, b)", "int64[1] a = {(1|2)}, int64[1] b = {2}"),
    case("Slice.type", "(int64|int32)[4] x", "y = Slice(x, a, b)", "int64[1] a = {1}, int64[1] b = {2}"),
    either("Slice.ends", "float[4] x", "y = Slice(x, a, $)", "int64[1] a = {0}, int64[1] c = {2}"),
    case("Gather.scalar-static", "float[(2|N),4] x, int64 i", "y = Gather(x, i)"),
    case("Gather.scalar-rank", "float[2,2,2,2(|,2)] x, int64 i", "y = Gather(x, i)"),
    either("Reshape.target", X, "y = Reshape(x, $)", "int64[1] c = {-1}"),
    case("Reshape.static", "float[(1|N),4] x", "y = Reshape(x, s)", "int64[1] s = {-1}"),
    case("Reshape.scalar", "float([1]|) x", "y = Reshape(x, s)", "int64[1] s = {1}"),
    case("Reshape.zero", "float[2,2] x", "y = Reshape<allowzero=(0|1)>(x, s)", "int64[2] s = {0,2}"),
    case("Tile.positive", "float[2] x", "y = Tile(x, r)", "int64[1] r = {(1|0)}"),
    case("Pad.negative", "float[4,4] x", "y = Pad(x, p, z)", "int64[4] p = {0,0,0,(1|-1)}, float z = {0}"),
    either("Pad.pads", "float[4,4] x", "y = Pad(x, $, z)", "float z = {0}, int64[4] c = {0,0,0,1}"),
    case("Resize.mode", X, f'y = Resize<{NEAREST}, mode="(nearest|cubic)">(x, "", s)', DOUBLE),
    case("Resize.nearest-mode", X, f'y = Resize<{NEAREST.replace("floor", "(floor|ceil)")}>(x, "", s)', DOUBLE),
    case("Resize.coordinates", X, f'y = Resize<{NEAREST.replace("asymmetric", "(asymmetric|half_pixel)")}>(x, "", s)', DOUBLE),
    case("Resize.antialias", X, f'y = Resize<{NEAREST}, antialias=(0|1)>(x, "", s)', DOUBLE),
    case("Resize.axes", X, f'y = Resize<{NEAREST}>(x, "", s)', "float[4] s = {1,(1|2),2,2}"),
    case("Resize.axes", "float[(1|N),2,8,8] x", f'y = Resize<{NEAREST}>(x, "", "", s)', "int64[4] s = {1,2,16,16}"),
    case("Resize.factors", X, f'y = Resize<{NEAREST}>(x, "", s)', "float[4] s = {1,1,2,(3|1.5)}"),
    case("Resize.plane", "float[N,2,(8|H),8] x", f'y = Resize<{NEAREST}>(x, r, s)', f"float[0] r = {{}}, {DOUBLE}"),
    either("Resize.scales", X, f'y = Resize<{NEAREST}>(x, "", $)', "float[4] c = {1,1,2,2}"),
]  # fmt: skip

NEURAL_NETWORK = [
    case("float16", "(float|float16)[2] x", "y = Relu(x)"),
    case("type", "(float|int64)[2] x", "y = Add(x, x)"),
    case("Erf", X, "y = (Tanh|Erf)(x)"),
    either("Conv.weight", X, "y = Conv(x, $)", "float[1,2,1,1] c = {1,2}"),
    case("MatMul.ranks", "float[(|1,)2,2] x", "y = MatMul(x, w)", "float[2,2] w = {...}"),
    either("MatMul.weight", "float[1,1] x", "y = MatMul(x, $)", "float[1,1] c = {2}"),
    case("MaxPool.ceil-mode", X, "y = MaxPool<kernel_shape=[2,2], ceil_mode=(0|1)>(x)"),
    case("LRN.input-rank", "float[(1,|)2,8] x", "y = LRN<size=3>(x)"),
    case("ReduceSum.noop", X, "y = ReduceSum<noop_with_empty_axes=(0|1)>(x)"),
    case("Cast.after-argmax", X, "i = ArgMax(x) y = Cast<to=(6|1)>(i)"),
    case("Concat.channels", X, "y = Concat<axis=(-3|2)>(x, x)"),
    case("Shape.start", X, "y = Shape<start=(0|1)>(x)"),
    case("Shape.end", X, "y = Shape(|<end=2>)(x)"),
    case("Pad.value-given", "float[4,4] x", "y = Pad(x, p(, z|))", "int64[4] p = {0,0,0,1}, float z = {0}"),
    case("Pad.mode", "float[4,4] x", 'y = Pad<mode="(constant|reflect)">(x, p, z)', "int64[4] p = {0,0,0,1}, float z = {0}"),
    case("Pad.outer-axes", "float[4,4,4] x", "y = Pad(x, p, z)", "int64[6] p = {(0|1),1,1,0,0,0}, float z = {0}"),
    case("DepthToSpace.mode", "float[1,4,2,2] x", 'y = DepthToSpace<blocksize=2, mode="(DCR|CRD)">(x)'),
    case("Resize.factors", X, f'y = Resize<{NEAREST}>(x, "", s)', "float[4] s = {1,1,1,(1|0.5)}"),
    case("Resize.factors", X, f'y = Resize<{NEAREST}>(x, "", "", s)', "int64[4] s = {1,2,16,(16|12)}"),
]  # fmt: skip

LINEAR = 'mode="linear", coordinate_transformation_mode='
TRANSPOSED = "y = ConvTranspose<{}>(x, w)"
PROGRAM = [
    case("Flatten", X, "y = (Relu|Flatten)(x)"),
    case("HardSwish", X, "y = (HardSigmoid|HardSwish)(x)"),
    case("MatMul.vectors", "float[2] x, float[(2|2,2)] w", "y = MatMul(x, w)"),
    case("Cast.result-type", X, "y = Cast<to=(9|2)>(x)"),
    case("Clip.bounds", "int64[2] x", "y = Clip(x(|, c))", "int64 c = {0}"),
    case("Where.type", "bool[2] c, (float16|int64)[2] x", "y = Where(c, x, x)"),
    case("ConvTranspose.equal-pads", X, TRANSPOSED.format("pads=[1,1,1,(1|0)]"), W),
    case("ConvTranspose.auto-pad", X, TRANSPOSED.format('auto_pad="(VALID|SAME_UPPER)"'), W),
    case("ConvTranspose.output-padding", X, TRANSPOSED.format("strides=[2,2], output_padding=[0,(0|1)]"), W),
    case("ConvTranspose.output-shape", X, TRANSPOSED.format(f"{PADS}(|, output_shape=[8,8])"), W),
    case(f"{MS}::FusedConv.sum", X, f'y = {MS}.FusedConv<activation="Relu">(x, w(|, "", x))', W),
    case(f"{MS}::FusedConv.activation", X, f'y = {MS}.FusedConv<activation="(Tanh|Elu)">(x, w)', W),
    case(f"{MS}::FusedConv.activation", X, f'y = {MS}.FusedConv<activation="(Tanh|Clip)">(x, w)', W),
    either("LayerNormalization.scale", X, "y = LayerNormalization(x, $)", "float[8] c = {...}"),
    case("LayerNormalization.outputs", X, "y(|, m) = LayerNormalization(x, c)", "float[8] c = {...}"),
    case("LayerNormalization.stash-type", X, "y = LayerNormalization<stash_type=(1|0)>(x, c)", "float[8] c = {...}"),
    either("GatherND.indices", X, "y = GatherND(x, $)", "int64[1,1] c = {0}"),
    case("GatherND.static", "float[(2,N|N,2)] x", "y = GatherND(x, c)", "int64[1,1] c = {0}"),
    case("GatherND.batch-dims", X, "y = GatherND<batch_dims=(0|1)>(x, c)", "int64[1,1] c = {0}"),
    case("GridSample.mode", f"{X}, float[1,4,4,2] g", 'y = GridSample<mode="(bilinear|nearest)">(x, g)'),
    case("GridSample.reflection", f"{X}, float[1,4,4,2] g", 'y = GridSample<padding_mode="reflection", align_corners=(1|0)>(x, g)'),
    case("Shape.result", X, "y = Shape<start=1, end=(2|1)>(x)"),
    case("Pad.mode", "float[4,4] x", 'y = Pad<mode="(reflect|edge)">(x, p)', "int64[4] p = {0,0,0,1}"),
    case("Pad.reflection", "float[4,4] x", 'y = Pad<mode="reflect">(x, p)', "int64[4] p = {0,0,0,(3|4)}"),
    case("Pad.outer-axes", "float[4,4,4] x", 'y = Pad<mode="(constant|reflect)">(x, p)', "int64[6] p = {1,0,0,0,0,0}"),
    case("DepthToSpace.static", "float[(1|N),4,2,2] x", 'y = DepthToSpace<blocksize=2, mode="CRD">(x)'),
    case("Resize.factors", X, f'y = Resize<{NEAREST}>(x, "", s)', "float[4] s = {1,1,0.5,(0.25|0.33333334)}"),
    case("Resize.linear-coordinates", X, f'y = Resize<{LINEAR}"(align_corners|asymmetric)">(x, "", s)', DOUBLE),
    case("Resize.linear-coordinates", X, f'y = Resize<{LINEAR}"pytorch_half_pixel">(x, "", "", s)', "int64[4] s = {1,2,4,(2|1)}"),
]  # fmt: skip


def check(cause, text, opset, options):
    taken, refused = (causes(place(side, options, opset=opset).reasons) for side in sides(text))
    assert taken == set()
    assert cause in refused


@pytest.mark.parametrize("options", [NN, ML], ids=["nn", "ml"])
@pytest.mark.parametrize(("cause", "text", "opset"), BOTH)
def test_both_formats(cause, text, opset, options):
    check(cause, text, opset, options)


@pytest.mark.parametrize(("cause", "text", "opset"), NEURAL_NETWORK)
def test_neural_network(cause, text, opset):
    check(cause, text, opset, NN)


@pytest.mark.parametrize(("cause", "text", "opset"), PROGRAM)
def test_ml_program(cause, text, opset):
    check(cause, text, opset, ML)


def test_argmax_must_not_feed_a_cast_and_another_node():
    text = graph(X, "i = ArgMax(x) y = Cast<to=6>(i) z = Abs(i)")
    assert causes(place(text).reasons) == {"ArgMax.shared", "Cast.after-argmax", "Abs"}


@pytest.mark.parametrize(("opset", "expected"), [(7, set()), (6, {"Add.old"})])
def test_the_version_of_the_op_counts(opset, expected):
    assert causes(place(graph(X, "y = Add(x, x)"), opset=opset).reasons) == expected


def test_static_shapes_on_request():
    text = graph("float[N,4] x", "y = Relu(x)")
    assert causes(place(text).reasons) == set()
    assert causes(place(text, {"RequireStaticInputShapes": 1}).reasons) == {"static"}

"""Rows for the limits of each chip's Neural Engine, and for those of the converter."""
# ruff: noqa: E501 (one case to a line)

from tests.vendors.coreml.rows import case, either, under
from tests.vendors.coreml.support import ML

X = "float16[1,1,64,64] x"
PADS = "pads=[0,0,0,0]"
CONVERTED = {"route": "onnx2coreml"}


def conv(cause, window):
    return case(cause, X, f"y = Conv<{PADS}>(x, w)", f"float16[1,1,{window}] w = {{...}}")


def pool(cause, size, stride=1):
    return case(cause, X, f"y = MaxPool<kernel_shape=[{size},2], strides=[{stride},1], {PADS}>(x)")


def relu(cause, shape):
    return case(cause, f"float16[{shape}] x", "y = Relu(x)")


def on(chip, *rows, options=ML):
    return under(options, *rows, target=f"apple-ane-{chip}", gate="ane")


NEURAL_ENGINE = [
    *on(
        "m1",
        conv("Conv.unsettled-width", "1,(13|14)"),
        conv("Conv.kernel-height", "(29|30),1"),
        case("Conv.batch", "float16[(1|2),1,8,8] x, float16[1,1,1,1] w", f"y = Conv<{PADS}>(x, w)"),
        pool("MaxPool.window", "(29|30)"),
        pool("MaxPool.old-window", "(13|14)"),
        pool("MaxPool.old-stride", 2, stride="(2|3)"),
        relu("channels", "1,(65536|65537),1,1"),
        either("Gather.chip", X, "y = Gather(x, $)", "int64[1] c = {0}"),
        case("Gather.lookup", "float16[4,4] x, int64[1] i", "y = Gather((x, k|t, i))", "float16[4,4] t = {...}, int64[1] k = {0}"),
        case("Pad.chip", X, 'y = Pad<mode="(constant|reflect)">(x, p)', "int64[8] p = {0,0,1,1,0,0,0,0}"),
        case("GatherND.chip", X, "y = (Gather|GatherND)(x, i)", "int64[1,1] i = {0}"),
    ),
    *on(
        "m2",
        conv("Conv.kernel-width", "1,(16|17)"),
        pool("MaxPool.window", "(31|32)"),
        pool("MaxPool.old-window", "(13|31)"),
        case("Sin.chip", X, "y = (Tanh|Sin)(x)"),
    ),
    *on("m3", relu("extent", "1,1,1,(16384|16385)")),
    *on("m4", relu("extent", "1,1,(65536|65537),1")),
    *on(
        "m5",
        conv("Conv.kernel-height", "(32|33),1"),
        relu("static", "(1|N),4"),
        case("ArgMax.axis", "float16[1,(2048|2049)] x", "y = ArgMax<axis=1>(x)"),
        case("Pad.axes", X, "y = Pad(x, p)", "int64[8] p = {0,(0|1),1,1,0,0,0,0}"),
        case("MatMul.depth", "float16[2,2,(1|2),4,4] x", "y = MatMul(x, x)"),
        case("integers", "(float16|int64)[2] x", "y = Add(x, x)"),
        case("ReduceProd.native", X, "y = (ReduceMax|ReduceProd)(x)"),
        case("float32", "(float16|float)[2] x", "y = Relu(x)"),
        case("Cast.float32", "(float16|float)[2] x", "y = Cast<to=10>(x) z = Relu(y)"),
    ),
    # The provider refuses these first, so they reach the Neural Engine only through the converter.
    *on(
        "m5",
        case("Conv.kernel-depth", "float16[1,1,32,4,4] x", "y = Conv(x, w)", "float16[1,1,(16|17),1,1] w = {...}"),
        case("TopK.plan", "float[2,4] x", "y(|, i) = (Gather|TopK)(x, k)", "int64[1] k = {1}"),
        options=CONVERTED,
    ),
]  # fmt: skip


def lstm(cause, attributes="", inputs="w, r"):
    weights = (
        "float[1,4,1] w = {...}, float[1,4,1] r = {...}, float[1,3] p = {...}, int32[1] n = {1}"
    )
    node = f"y = LSTM<hidden_size=1{attributes}>(x, {inputs})"
    return case(f"LSTM.{cause}", "float[1,1,1] x, float[1,4,1] v", node, weights)


CONVERTER = under(
    CONVERTED,
    either("Reshape.constant", X, "y = Reshape(x, $)", "int64[1] c = {-1}"),
    either("Slice.ends", X, "y = Slice(x, a, $)", "int64[1] a = {0}, int64[1] c = {1}"),
    either("ConstantOfShape.constant", X, "y = ConstantOfShape($)", "int64[1] c = {2}"),
    case("Cast.type", X, "y = Cast<to=(1|16)>(x)"),
    case("Resize.mode", X, 'y = Resize<mode="(linear|cubic)">(x, "", s)', "float[4] s = {1,1,2,2}"),
    case("GridSample.mode", "float[1,1,4,4] x, float[1,4,4,2] g", 'y = GridSample<mode="(nearest|bicubic)">(x, g)'),
    lstm("weights", inputs="(w|v), r"),
    lstm("recurrence", inputs="w, (r|v)"),
    lstm("lengths", inputs='w, r(|, "", n)'),
    lstm("peepholes", inputs='w, r(|, "", "", "", "", p)'),
    lstm("input-forget", ", input_forget=(0|1)"),
    lstm("layout", ", layout=(0|1)"),
    lstm("activations", ', activations=["Sigmoid", "Tanh", "(Tanh|Relu)"]'),
    gate="onnx2coreml",
)  # fmt: skip

"""Pairs for the faults that depend on the nodes around an op, or on the rest of the model."""

from tests.vendors.openvino.pairs.pair import IMAGE, SIGNAL, TWO_OUTPUTS, Pair, branches, twos

BYTES = "uint8[1,4,8,8] x, uint8[1,4,8,8] u | int64[1] one = {1}, int64[2] flat = {16, 16}"

# fmt: off
KERNELS = [
    *(Pair("compile.Sign.type", "uint8[$] x", "y = Sign(x)", good, bad, "uint8[] y")
      for good, bad in [("6", "8"), (twos(6), twos(5)), ("n,4", "3,4")]),
    *(Pair("compile.Sign.type", BYTES, "$ y = Sign(a)", good, bad, "uint8[] y") for good, bad in [
        ("a = Transpose(x)", "a = Identity(x)"),
        ("a = Transpose<perm=[0,1,3,2]>(x)", "a = Transpose<perm=[1,0,2,3]>(x)"),
        ("b = Add(x, u) a = Reshape(b, flat)", "a = Reshape(x, flat)"),
        ("b = Add(x, u) a = Abs(b)", "a = Abs(x)"),
        ("a = ReduceMin(x, one)", "a = ReduceMin<keepdims=0>(x, one)"),
        ("a = Max(x, u)", "k = Less(x, u) a = Where(k, x, u)"),
    ]),
    Pair("compile.Sign.type", BYTES, "a = Add(x, u) b = Sign(a) y = Mul($, b)", "x", "a",
         "uint8[] y"),
    *(Pair("compile.Relu.fused-type", "int8[2,4] x, int8[2,4] u | int8 c = {3}, int64[1] s = {8}",
           "$ y = Relu(a)", good, bad, "int8[] y") for good, bad in [
        ("a = Abs(x)", "a = Add(x, u)"),
        ("a = Sub(x, u)", "a = Sub(x, c)"),
        ("a = Reshape(x, s)", "b = Max(x, u) a = Reshape(b, s)"),
    ]),
    Pair("compile.Clip.fused-type", "$[2,4] x | $ low = {1}, $ high = {6}",
         "a = Mul(x, x) y = Clip(a, low, high)", "int32", "uint8", "$[] y"),
    Pair("compile.Round.to-integers", "$[3,4] x", "a = Round(x) y = Cast<to=7>(a)", "float16",
         "float", "int64[] y"),
    Pair("compile.Exp.to-integers", "float[3,4] x", "b = $(x) a = Exp(b) y = Cast<to=6>(a)", "Relu",
         "Identity", "int32[] y"),
    Pair("compile.Tanh.to-integers", "float[3,4] x | int64 d = {3}, float[2] v = {0, 1}",
         "a = $(x) y = OneHot(a, d, v)", "Relu", "Tanh"),
    Pair("compile.Where.own-condition", "bool[2,4] k, bool[2,4] u", "y = Where(k, k, $)", "k", "u",
         "bool[] y"),
    Pair("compile.Where.own-condition", "float[2,4] x, bool[2,4] k | float z = {0}",
         "a = Greater(x, z) b = Less(x, z) y = Where($, b, a)", "k", "a", "bool[] y"),
    Pair("compile.HardSigmoid.before-periodic", "float[2,4] x | float[4,4] w = {...}",
         "a = HardSigmoid(x) b = MatMul(a, w) y = $(b)", "Tan", "Cos"),
    Pair("compile.Selu.before-periodic", "$[2,4] x", "a = Selu(x) y = Sin(a)", "float16", "float",
         "$[] y"),
    Pair("compile.Selu.before-periodic", "float[2,4] x",
         "a = Selu(x) b = $(a) c = Cast<to=1>(b) y = Sin(c)", "ArgMax", "Relu"),
    Pair("compile.OneHot.before-periodic", "int64[3,4] x | int64 d = {3}, float[2] v = {0, 1}",
         "a = OneHot(x, d, v) y = $(a)", "Abs", "Sin"),
    Pair("compile.Cast.int4", "float[16] x", "a = $(x) y = Cast<to=22>(a)", "Relu", "Identity",
         "int4[] y"),
    Pair("compile.Cast.int4", "$[16] x", "y = Cast<to=21>(x)", "float16", "double", "uint4[] y"),
    Pair("compile.Cast.int4-in-f32", "$[16] x", "y = Cast<to=22>(x)", "float", "float16",
         "int4[] y", options={"precision": "f32"}),
    Pair("compile.Cast.float4", "float[15] x", "a = Cast<to=23>(x) y = $(a)", "Cast<to=1>",
         "Identity", "", 23, also="compile.Cast.float4-kernel"),
    Pair("compile.Cast.float4-kernel", "float[16] x", "a = Cast<to=23>(x) y = $(a)", "Cast<to=1>",
         "Identity", "", 23),
    Pair("compile.Cast.float4-kernel", "float[16] x",
         "r = Relu(x) a = Cast<to=23>($) b = Cast<to=1>(a) y = Sin(b)", "x", "r", opset=23),
]

SHAPE_INFERENCE = [
    Pair("static-model.If.outputs", "float[2,8] x, bool k, float[$] u",
         f"y, t = If<{branches('2,8')}>(k) v = Relu(u) z = Add(t, v)", "n", "8", TWO_OUTPUTS),
    Pair("static-model.Conv.after-resize", SIGNAL.replace("8]", "$]"),
         'r = Resize(x, "", s) a = Relu(r) y = Conv(a, w)', "n", "8"),
    Pair("static-model.Add.after-resize", SIGNAL.replace(" |", ", float[1,4,16] u |"),
         'r = Resize(x, "", s) y = Add($)', "u, r", "r, u"),
    Pair("static-model.Unsqueeze.empty", "float[3,$] x | int64[1] a = {0}", "y = Unsqueeze(x, a)",
         "1", "0"),
    Pair("dynamic-model.Conv.static-depthwise",
         "float[1,8,16] x, float[$] u | float[8,1,3] w = {...}",
         "r = Relu(x) y = Conv<group=8>(r, w) z = Relu(u)", "4", "n", TWO_OUTPUTS,
         reported_as="inputs"),
    Pair("dynamic-model.Conv.static-depthwise",
         "float[1,8,16] x, float[$,1,8] u | float[8,1,3] w = {...}, float[1,16,8] a = {...}, "
         "float[1,16,4] b = {...}",
         "r = Relu(x) y = Conv<group=8>(r, w) z = LSTM<hidden_size=4>(u, a, b)", "1", "5",
         TWO_OUTPUTS),
    Pair("dynamic-model.Conv.static-depthwise",
         "float[1,8,64] x | float[8,1,3] w = {...}, float[64] g = {...}, float two = {2}, "
         "float eps = {0.000001}, int64[1] last = {-1}",
         "u = ReduceMean(x, last) d = $ p = Pow(d, two) m = ReduceMean(p, last) a = Add(m, eps) "
         "s = Sqrt(a) n = Div(d, s) r = Mul(n, g) y = Conv<group=8>(r, w)", "Sub(x, u)", "Relu(x)"),
    Pair("dynamic-model.ConvTranspose.static-signal",
         "float[1,4,8] x, float[$] u | float[4,4,3] w = {...}",
         "y = ConvTranspose(x, w) z = Relu(u)", "4", "n", TWO_OUTPUTS,
         reported_as="inputs"),
    Pair("dynamic-model.Less.static-bool", "float[n,4] x, float[$,4] u", "y = Less(x, u)", "n", "2",
         "bool[] y", infer_at=2, reported_as="inputs"),
    Pair("dynamic-model.Gather.static-bool", "bool[n,4] x | int64[1] i = {0}",
         "a = Gather(x, i) y = $(a)", "Cast<to=2>", "Identity", "", infer_at=2,
         reported_as="inputs"),
    Pair("static-model.Hardmax.axis", IMAGE, "y = Hardmax<axis=$>(x)", "2", "3"),
    *(Pair("static-model.Add.after-resize",
           f"float[{data}] x, float[$] u | float[3] s = {{1, 1, 2}}",
           'r = Resize(x, "", s) y = Add(r, u)', good, bad)
      for data, good, bad in [("1,4,8", "1,4,1", "1,1,16"), ("2,4,8", "2,1,1", "2,4,1"),
                              ("2,1,8", "2,1,16", "2,3,1")]),
    Pair("static-model.Max.after-resize", SIGNAL.replace(" |", ", float[1,4,16] u |"),
         'r = Resize(x, "", s) y = Max($)', "u, r", "r, u"),
]
# fmt: on

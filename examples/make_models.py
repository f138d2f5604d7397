"""Write the example models: `python examples/make_models.py [FOLDER]`.

Each is a small, untrained version of a pattern that real exports have.
"""

import sys
from pathlib import Path

import numpy as np
import onnx

# A YOLO-style pyramid of 5x5 pools, and a squeeze-and-excite block on a large plane.
# TIDL splits at both.
DETECTOR = """detector (float[1,3,160,160] images) => (float[1,8,40,40] boxes) {
    ["/stem/Conv"] a = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (images, stem)
    ["/stem/Relu"] b = Relu (a)
    ["/se/GlobalAveragePool"] mean = GlobalAveragePool (b)
    ["/se/Conv"] excited = Conv <pads = [0, 0, 0, 0]> (mean, excite)
    ["/se/Sigmoid"] gate = Sigmoid (excited)
    ["/se/Mul"] c = Mul (b, gate)
    ["/down/Conv"] d = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (c, down)
    ["/down/Relu"] e = Relu (d)
    ["/sppf/MaxPool"] p1 = MaxPool <kernel_shape = [5, 5], pads = [2, 2, 2, 2]> (e)
    ["/sppf/MaxPool_1"] p2 = MaxPool <kernel_shape = [5, 5], pads = [2, 2, 2, 2]> (p1)
    ["/sppf/MaxPool_2"] p3 = MaxPool <kernel_shape = [5, 5], pads = [2, 2, 2, 2]> (p2)
    ["/sppf/Concat"] pyramid = Concat <axis = 1> (e, p1, p2, p3)
    ["/head/Conv"] boxes = Conv <pads = [1, 1, 1, 1]> (pyramid, head)
}"""

# A dynamic batch, which TIDL does not take, and HardSwish, at which Core ML splits.
CLASSIFIER = """classifier (float[batch,3,64,64] image) => (float[batch,10] scores) {
    ["/features.0/Conv"] a = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (image, first)
    ["/features.0/HardSwish"] b = HardSwish (a)
    ["/features.1/Conv"] c = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (b, second)
    ["/features.1/HardSwish"] d = HardSwish (c)
    ["/pool/GlobalAveragePool"] e = GlobalAveragePool (d)
    ["/Flatten"] f = Flatten (e)
    ["/classifier/Gemm"] scores = Gemm <transB = 1> (f, classes)
}"""

# An L2 norm over large features. It hides their scale in FP32, and overflows in FP16.
EMBEDDING = """embedding (float[1,3,32,32] face) => (float[1,64] unit)
    <int64[1] last = {1}, float epsilon = {1e-6}> {
    ["/backbone/Conv"] a = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (face, backbone)
    ["/backbone/Relu"] b = Relu (a)
    ["/pool/GlobalAveragePool"] c = GlobalAveragePool (b)
    ["/Flatten"] d = Flatten (c)
    ["/project/Gemm"] e = Gemm <transB = 1> (d, project)
    ["/norm/Mul"] squares = Mul (e, e)
    ["/norm/ReduceSum"] sum = ReduceSum (squares, last)
    ["/norm/Add"] guarded = Add (sum, epsilon)
    ["/norm/Sqrt"] length = Sqrt (guarded)
    ["/norm/Div"] unit = Div (e, length)
}"""

# Linear upsampling of audio, at rank 3. OpenVINO's GPU plugin has no kernel for it.
VOCODER = """vocoder (float[1,16,100] frames) => (float[1,1,400] audio)
    <float[3] scales = {1, 1, 4}> {
    ["/pre/Conv"] a = Conv <pads = [1, 1]> (frames, pre)
    ["/pre/LeakyRelu"] b = LeakyRelu (a)
    ["/upsample/Resize"] c = Resize <mode = "linear"> (b, "", scales)
    ["/post/Conv"] d = Conv <pads = [1, 1]> (c, post)
    ["/post/Tanh"] audio = Tanh (d)
}"""

WEIGHTS = {
    "stem": (16, 3, 3, 3), "excite": (16, 16, 1, 1), "down": (16, 16, 3, 3), "head": (8, 64, 3, 3),
    "first": (8, 3, 3, 3), "second": (16, 8, 3, 3), "classes": (10, 16),
    "backbone": (16, 3, 3, 3), "project": (64, 16),
    "pre": (16, 16, 3), "post": (1, 16, 3),
}  # fmt: skip
GAINS = {"project": 1000}


def make(text: str) -> onnx.ModelProto:
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + text)
    random = np.random.RandomState(0)  # The one generator whose stream NumPy promises to keep.
    for name in (name for node in model.graph.node for name in node.input if name in WEIGHTS):
        shape = WEIGHTS[name]
        values = random.normal(0, GAINS.get(name, 1) / np.prod(shape[1:]) ** 0.5, shape)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype("f"), name))
    onnx.checker.check_model(model, full_check=True)
    return model


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    for model in map(make, (DETECTOR, CLASSIFIER, EMBEDDING, VOCODER)):
        onnx.save(model, folder / f"{model.graph.name}.onnx")

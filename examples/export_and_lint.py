"""Export a PyTorch model, and keep the file only if it suits the board. Needs torch."""

import io
import sys

import onnx
import torch

import onnxlint

network = torch.nn.Sequential(
    torch.nn.Conv2d(3, 16, 3, stride=2, padding=1),
    torch.nn.ReLU(),
    torch.nn.MaxPool2d(3, stride=2, padding=1),  # Make this 5, and the export is stopped.
    torch.nn.Conv2d(16, 32, 3, padding=1),
).eval()

exported = io.BytesIO()
example = torch.zeros(1, 3, 224, 224)
torch.onnx.export(network, (example,), exported, input_names=["images"], dynamo=False)
model = onnx.load_from_string(exported.getvalue())

result = onnxlint.lint(model, "tidl-am69a", min_offload=0.95, max_subgraphs=1)
print(onnxlint.render(result))
if result.failing():
    sys.exit("not saved")
onnx.save(model, "network.onnx")

"""Export from PyTorch, and save only a model that suits the board. Needs torch and onnxscript."""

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

example = torch.zeros(1, 3, 224, 224)
model = torch.onnx.export(network, (example,), input_names=["images"], dynamo=True).model_proto

result = onnxlint.lint(model, "tidl-am69a", min_offload=0.95, max_subgraphs=1)
print(onnxlint.render(result))
if result.failing():
    sys.exit("not saved")
onnx.save(model, "network.onnx")

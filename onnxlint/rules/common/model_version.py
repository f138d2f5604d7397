"""The model's IR version or opset is newer than the toolchain loads.

## Why it matters
Nothing runs, not even on the CPU. Exporters write the newest versions by default, and vendors'
toolchains lag them by years. As a note, it means that only the newest release loads the model.

## What to do
Export at a lower opset and set `model.ir_version`, or let `onnxlint fix` convert it.
"""

"""The OpenVINO release is older than the GPU.

## Why it matters
A release that does not know a generation may not list the device at all, or may pick kernels for
another one. The rest of the result assumes that it works.

## What to do
Use the release that the finding names, or a later one.
"""

"""Nodes that only move data stay on the CPU, because they would be a partition by themselves.

## Why it matters
From ONNX Runtime 1.27, such a partition is not worth a call into Core ML and is dropped. That
costs nothing, but the nodes count as unsupported in the log though the provider has their ops.

## What to do
Nothing. They join a partition once the nodes around them are offloaded.
"""

"""The target has the op, but not with these attributes, shapes or types.

## Why it matters
The node falls back to the CPU or fails to compile, though the op is on the vendor's list.

## What to do
The message gives the value and the limit. Most limits have an exact equivalent within them, such
as several small steps for one large one; the finding says when `onnxlint fix` knows it.
"""

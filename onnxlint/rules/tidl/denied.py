"""A node stays on the CPU because of the allow list or a deny list.

## Why it matters
It splits the model like any refused node. TIDL fuses its patterns first, so a list has no effect on
their members.

## What to do
If the list is meant, pass `--ignore denied`.
"""

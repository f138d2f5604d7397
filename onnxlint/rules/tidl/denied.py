"""A node stays on the CPU because of the allow list or a deny list.

## Why it matters
It splits the model like any refused node. TIDL fuses its patterns first, so a list has no effect on
their members. You chose the list, so this is a note, as is anything else that TIDL would refuse
only in such nodes.

## What to do
Nothing, if the list is meant. `--max-subgraphs` and `--min-offload` limit what it may cost.
"""

"""A check could not be made, so there is no verdict.

## Why it matters
An unchecked node is not counted as offloaded. Where the check could have shown that the model does
not run, `runs` is null.

## What to do
The message says what was missing: usually a shape after a custom op, or an operand that exists
only at run time. Store shapes in the model, or make the operand a constant.
"""

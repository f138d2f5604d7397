"""Nodes that TIDL could take stay on the CPU, because offloading them would gain nothing.

## Why it matters
TIDL makes no subgraph of nodes that only change a shape or a type, and from 11.2.17 it also keeps
back a node that hands a scalar to the CPU. They cost little, but count as CPU nodes in its table.

## What to do
Nothing: they follow their neighbours once those are offloaded.
"""

"""Equivalents of one node, or of a short chain that ends in it."""

"""Rewrites that cure findings, one to a file."""

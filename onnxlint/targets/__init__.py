"""Profiles: find, validate and resolve them, and evaluate their limits on nodes."""

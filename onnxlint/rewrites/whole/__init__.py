"""Rewrites of a model as a whole: its versions, its constants and its precision."""

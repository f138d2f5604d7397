"""Commands that write a model: `fix` and `extract`."""

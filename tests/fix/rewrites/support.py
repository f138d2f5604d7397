"""Draw the random models of a rewrite."""

import os

from tests.fix.rewrites import fault_forms, forms, limit_forms, more_forms

SEEDS = int(os.environ.get("ONNXLINT_TEST_SEEDS", "24"))


def drawn(rewrite, seed):
    """Return the `forms.Draw` that holds one random model for the rewrite of this name."""
    name, draw = rewrite.replace("-", "_"), forms.Draw(seed)
    modules = fault_forms, limit_forms, more_forms, forms
    module = next(one for one in modules if hasattr(one, name))
    getattr(module, name)(draw)
    return draw

"""The pipeline: a model and a target in, a Result out."""

from onnxlint import vendors
from onnxlint.errors import ModelError, OnnxlintError
from onnxlint.model.model import Model
from onnxlint.results import Result
from onnxlint.rewrites.offers import offer_fixes
from onnxlint.rules.context import Context
from onnxlint.rules.profile_names import check_names
from onnxlint.rules.run import run_rules
from onnxlint.rules.selection import select
from onnxlint.settings import Settings
from onnxlint.summary import summarise
from onnxlint.targets.target import Target


def lint_model(model: Model, target: Target, settings: Settings) -> Result:
    try:
        return examine(model, target, settings)[1]
    except (OnnxlintError, MemoryError):
        raise
    except Exception:
        # Rules rely on ONNX's guarantees, such as a Conv's weight having its input's rank.
        if defect := model.defect():
            raise ModelError(f"invalid model: {defect}") from None
        raise


def examine(model: Model, target: Target, settings: Settings) -> tuple[Context, Result]:
    check_names(target)
    placement = vendors.place(model, target)
    context = Context(model, target, settings, placement, placement.runs)
    findings = run_rules(context)
    offer_fixes(context, findings)
    shown = select(findings, settings)
    return context, summarise(context, shown, hidden=len(findings) - len(shown))

"""Fix a model in a test's folder."""

from onnxlint.fix.catalogue import REWRITES
from onnxlint.fix.fix import fix
from onnxlint.model.model import read_model
from onnxlint.pipeline import lint_model
from onnxlint.settings import Settings
from onnxlint.targets.target import load_target
from tests.support import save

TIDL = "tidl-am69a@11.2.4"
ML_PROGRAM = {"ModelFormat": "MLProgram"}
POOL = """g (float[1,4,16,16] x) => (float[1,4,16,16] y) <float[4,4,1,1] w = {...}> {
    [first] a = Conv (x, w)
    [pool] b = MaxPool <kernel_shape = [5, 5], pads = [2, 2, 2, 2]> (a)
    [last] y = Conv (b, w)
}"""


def fixed(folder, model, target=TIDL, *, options={}, requested=(), settings=Settings(), **header):  # noqa: B006, B008
    """`model` is text, a ModelProto, or a Path. The new one is `folder / "fixed.onnx"`."""
    path = str(model) if hasattr(model, "is_file") else save(folder / "model.onnx", model, **header)
    rewrites = [one for one in REWRITES.values() if one.is_exact or one.name in requested]
    loaded = read_model(path, *settings.sizes)
    target = load_target(target, options)
    outcome = fix(loaded, target, settings, folder / "fixed.onnx", rewrites)
    outcome.before = lint_model(loaded, target, settings)  # Tests also ask what a lint offers.
    return outcome


def allow_only(monkeypatch, *names):
    """Let `fixed` use only these rewrites."""
    monkeypatch.setitem(globals(), "REWRITES", {name: REWRITES[name] for name in names})


def applied(outcome):
    return [name for name, _, _ in outcome.applied]


def offered(outcome):
    return {finding.fix for finding in outcome.before.findings} - {None}

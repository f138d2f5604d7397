"""Run unusual nodes alone on made-up data, to find operands that their CPU kernels refuse.

Kernels check much that ONNX's inference does not, such as the shape of MaxUnpool's indices. A node
keeps its real constants, and is tried only if the values of its other operands cannot be the
reason for a refusal.
"""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from msgspec import Struct

from onnxlint.errors import UnknownError
from onnxlint.model import dtypes
from onnxlint.model.cpu_kernels import SECONDS, alone, is_usual
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.model import Model
from onnxlint.model.ort import installed, session
from onnxlint.model.shapes.infer import EXACT_INFERENCE

MOST_ELEMENTS = 2**20
"""The most elements in the inputs and outputs of a node that is tried."""
_ELEMENTS_FOR_ALL_NODES = 2**22
_SESSION_COST = 2**14
"""What creating one session counts as, in elements. It bounds the number of trials."""
_MEMORY = 2**31

_CHECKED_STATICALLY = EXACT_INFERENCE | {
    "Cast", "ConstantOfShape", "Equal", "Gelu", "GreaterOrEqual", "LessOrEqual", "Mod", "Xor",
}  # fmt: skip
_NEVER_TRIED = _CHECKED_STATICALLY | {"NonMaxSuppression"}
"""NonMaxSuppression takes quadratic time on made-up boxes."""
_PARAMETER_OPS = frozenset({"Dropout", "MelWeightMatrix", "OneHot", "Range", "Resize", "Upsample"})
"""These have float operands that are sizes or ratios, and not data."""
_INDEX_OPERANDS = ("I", "batch_indices", "indices", "labels", "target")
"""ONNX's names for the operands that hold positions, of which 0 is always a valid one."""
_DATA_TYPES = dtypes.NUMPY_FLOATS | {"bool", "int8", "uint8"}
"""No op takes a size or an axis in these types."""


class _Filled(Struct, frozen=True):
    """An input that has one value throughout. The array is made only for its trial."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    value: int


class _Trial(Struct, frozen=True):
    model: bytes
    inputs: list[_Filled]


def refused_operands(model: Model, nodes: Iterable[Node]) -> list[tuple[Node, str]]:
    """Try the nodes, and list those that fail, each with why. Raises RuntimeFailedError."""
    trials: dict[Node, _Trial] = {}
    elements_left = _ELEMENTS_FOR_ALL_NODES
    for node in sorted(filter(_is_worth_trying, nodes), key=_elements):
        cost = max(_elements(node), _SESSION_COST)
        if cost > min(MOST_ELEMENTS, elements_left):
            break
        with contextlib.suppress(UnknownError):  # Then only the static checks apply to it.
            trials[node] = _trial_of(node, model)
            elements_left -= cost
    if not trials:
        return []
    answers = session.ask(_run_all, list(trials.values()), seconds=SECONDS, memory=_MEMORY)
    refused = [(node, why) for node, why in zip(trials, answers, strict=True) if why]
    return sorted(refused, key=lambda entry: entry[0].index)


def _is_worth_trying(node: Node) -> bool:
    if node.domain not in ("", "com.microsoft") or node.bodies or node.op in _NEVER_TRIED:
        return False
    is_plain_function = len(node.inputs) == 1 and not node.attributes
    if is_plain_function or is_usual(node):
        return False
    if any(attribute.t.external_data for attribute in node.proto.attribute):
        return False
    return all(tensor.sized and tensor.container == "tensor" for tensor in node.inputs)


def _elements(node: Node) -> int:
    return sum(tensor.size for tensor in (*node.inputs, *node.outputs) if tensor.static)


def _trial_of(node: Node, model: Model) -> _Trial:
    """Prepare one node's run. Raises UnknownError if it depends on values that are not known."""
    constants, inputs = [], []
    for tensor in dict.fromkeys(node.inputs):
        if tensor.constant or tensor.known is not None:
            constants.append(onnx.numpy_helper.from_array(tensor.value, tensor.name))
        else:
            value = _harmless_value(tensor, node)
            inputs.append(_Filled(tensor.name, tensor.dtype or "", tensor.dims, value))
    return _Trial(alone(node, model, constants), inputs)


def _harmless_value(tensor: Tensor, node: Node) -> int:
    """Choose a value that the node is sure to take in this operand, or raise UnknownError."""
    if tensor.dtype in _DATA_TYPES and (node.op not in _PARAMETER_OPS or tensor.rank > 1):
        # A zero point is often required to be 0, and a scale must not be.
        return 0 if tensor.dtype in ("int8", "uint8") else 1
    if any(node.operand(name) is tensor for name in _INDEX_OPERANDS):
        return 0
    # ONNX's first operand holds the data, unless it is a count or a shape, which is no matrix.
    is_integer_data = tensor.dtype in dtypes.INTEGERS and tensor.rank > 1
    if is_integer_data and not node.domain and tensor is node.inputs[0]:
        return 1
    raise UnknownError(f"{node.op} may refuse made-up values in {tensor.name!r}")


def _run_all(trials: list[_Trial]) -> list[str]:
    return [_refusal(trial) for trial in trials]


def _refusal(trial: _Trial) -> str:
    """Say why ONNX Runtime cannot run a trial. The text is empty if it can."""
    ort = session.onnxruntime()
    options = session.session_options(Path())
    # Outputs stay in ONNX Runtime's own form, since NumPy lacks some of their types.
    feeds = {
        item.name: ort.OrtValue.ortvalue_from_numpy(np.full(item.shape, item.value, item.dtype))
        for item in trial.inputs
    }

    def run(data: bytes) -> None:
        lone = ort.InferenceSession(data, options, ["CPUExecutionProvider"], enable_fallback=False)
        lone.run_with_ort_values(None, feeds)

    try:
        installed.at_known_versions(run, trial.model)
    except Exception as error:
        is_no_verdict = installed.too_old(error) or "alloc" in str(error)
        if is_no_verdict or not session.is_runtime_error(error):
            raise
        return session.explain(error)
    return ""

"""Work with a model whose external data is missing, cut short or a Git LFS pointer."""

import tempfile
from pathlib import Path

import onnx
from msgspec.structs import replace

from onnxlint.model.data_files import is_lfs_pointer
from onnxlint.model.graph import Graph, Tensor
from onnxlint.model.limits import MAX_RANK
from onnxlint.model.model import Model
from onnxlint.model.ort.session import RuntimeFailedError, expendable
from onnxlint.model.walk import all_tensors, copied
from onnxlint.model.weights import extent

_ZEROS = "zeros"


def unusable_files(model: Model) -> list[str]:
    """Say what is wrong with each data file that cannot be used."""
    # A pointer can be longer than the tensors that it stands for.
    problems = {f: f"{f.name} is a Git LFS pointer" for f in model.files if is_lfs_pointer(f)}
    for name in model.missing_data:
        file = (Path(model.name).parent / name).resolve()
        problems.setdefault(file, f"{name} is {'cut short' if file.is_file() else 'missing'}")
    return sorted(problems.values())


def optimised(model: Model, disabled: tuple[str, ...]) -> Graph:
    """Run ONNX Runtime's optimiser, with zeros for the weights if some are missing.

    What it fuses does not depend on the values of weights. Raises RuntimeFailedError.
    """
    if not model.missing_data:
        return model.optimised(disabled)
    return model.once(("optimised on zeros", disabled), lambda: _on_zeros(model, disabled))


def _on_zeros(model: Model, disabled: tuple[str, ...]) -> Graph:
    from onnxlint.model.ort.optimise import optimise

    for node in model.graph.walk():
        for tensor in node.inputs:
            if _is_on_disk(tensor) and _may_be_parameter(tensor, node.op):
                raise RuntimeFailedError(
                    f"ONNX Runtime's optimiser needs the missing value of {tensor.name!r}"
                )
    source, longest = copied(model.source), 0
    for stored in all_tensors(source):
        if stored.data_location == onnx.TensorProto.EXTERNAL:
            length = extent(stored).length
            longest = max(longest, length)
            stored.ClearField("external_data")
            stored.external_data.add(key="location", value=_ZEROS)
            stored.external_data.add(key="length", value=str(length))
    with tempfile.TemporaryDirectory(prefix="onnxlint-") as folder:
        try:
            with Path(folder, _ZEROS).open("wb") as file:
                file.truncate(longest)  # A sparse file, which takes no space.
        except (OSError, OverflowError) as error:
            raise RuntimeFailedError(f"ONNX Runtime's optimiser was not run: {error}") from None
        graph = replace(model.graph, folder=Path(folder))
        graph.resolved = model.graph.resolved
        with expendable(False):  # A process that died would leave the folder behind.
            return optimise(graph, disabled, source)


def _is_on_disk(tensor: Tensor) -> bool:
    return tensor.stored is not None and tensor.stored[0].data_location == onnx.TensorProto.EXTERNAL


def _may_be_parameter(tensor: Tensor, reader: str) -> bool:
    """Tell whether a tensor could be a shape, a bound or a scale, which steer the optimiser."""
    if tensor.size > 2 * MAX_RANK:
        return False
    is_float = "float" in (tensor.dtype or "")
    return not is_float or tensor.size == 1 or reader in ("Resize", "Upsample")

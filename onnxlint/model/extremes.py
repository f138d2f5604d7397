"""Find the extreme values of a constant, reading it one block at a time and only once."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from onnxlint.errors import UnknownError
from onnxlint.model import weights
from onnxlint.model.graph import Graph, Node, Tensor
from onnxlint.model.weights import Array

_BLOCK_ELEMENTS = 2**17


class Extremes(NamedTuple):
    low: float
    high: float
    """`low` and `high` leave out NaN. If there is no other value, `low` is above `high`."""
    peak: float
    """The largest finite magnitude."""
    has_nan: bool
    row_peaks: Array | None = None
    """For a table that a Gather takes rows from, the largest magnitude in each row."""


def extremes_of(tensor: Tensor) -> Extremes:
    """Measure a float constant. Raises UnknownError if its values cannot be read."""
    width = _row_width(tensor)
    if tensor.sparse:
        return _of_sparse(tensor, *tensor.sparse, width)
    if tensor.stored:
        return _of_stored(*tensor.stored, width)
    return _of_array(tensor.value, width)


def is_surely_finite(tensor: Tensor) -> bool:
    """Tell that a constant has no infinity or NaN, in half the time of `extremes_of`.

    False says only that `extremes_of` must be asked.
    """
    if tensor.dtype != "float32" or not tensor.stored:
        return False
    proto, folder = tensor.stored
    if proto.data_location != proto.EXTERNAL:
        return bool(np.isfinite(tensor.value).all())
    if not weights.stamp_in(proto):  # A cached result could be that of an earlier file.
        return False
    return _has_finite_squares(proto.SerializeToString(), folder)


@lru_cache(maxsize=2**13)
def _has_finite_squares(reference: bytes, folder: Path) -> bool:
    # Each block is passed over only once, so it need not fit the processor's cache.
    blocks = weights.blocks(onnx.TensorProto.FromString(reference), folder, 4 * _BLOCK_ELEMENTS)
    with np.errstate(all="ignore"):
        return math.isfinite(sum(float(block @ block) for block in blocks))


def blocks_of(tensor: Tensor, length: int) -> Generator[Array, None, None]:
    """Yield a constant's values, `length` at a time. A block may overwrite the one before it."""
    if tensor.stored and tensor.stored[0].data_location == onnx.TensorProto.EXTERNAL:
        yield from weights.blocks(*tensor.stored, length)
    else:
        yield from _split(tensor.value.ravel(), length)


def fill_of(tensor: Tensor, graph: Graph) -> Tensor | None:
    """Return the value that a ConstantOfShape fills a tensor with, as a constant of its own."""
    source = tensor.producer
    if source and source.kind == "ConstantOfShape" and "value" in source.attributes:
        return Tensor(tensor.name, stored=(source.attributes["value"], graph.folder))
    return None


def looks_up(node: Node, table: Tensor) -> bool:
    """Tell whether a node takes rows from this table, as an embedding does."""
    return node.op == "Gather" and node.inputs[0] is table and node.get("axis") == 0


def widened(value: Array) -> Array:
    """Convert a type narrower than 32 bits to float32, in which NumPy computes quickly."""
    return value if value.itemsize >= 4 else value.astype(np.float32)


def _row_width(tensor: Tensor) -> int | None:
    """Return the length of a row if the tensor is an embedding table."""
    is_matrix = tensor.static and tensor.rank == 2 and tensor.size > 0
    if is_matrix and any(looks_up(node, tensor) for node in tensor.consumers):
        return tensor.dim(1)
    return None


def _of_sparse(
    tensor: Tensor, sparse: onnx.SparseTensorProto, folder: Path, width: int | None
) -> Extremes:
    if width:
        with suppress(UnknownError):  # A table too large to expand goes without its rows.
            return _of_array(tensor.value, width)
    found = _of_stored(sparse.values, folder, None)
    if math.prod(sparse.values.dims) < tensor.size:
        return found._replace(low=min(found.low, 0.0), high=max(found.high, 0.0))
    return found


def _of_stored(proto: onnx.TensorProto, folder: Path, width: int | None) -> Extremes:
    if proto.data_location != proto.EXTERNAL:
        return _of_array(weights.read(proto, folder), width)
    # Without a stamp, a cached result could be that of an earlier file.
    measure = _of_file if weights.stamp_in(proto) else _of_file.__wrapped__
    return measure(proto.SerializeToString(), folder, width)


@lru_cache(maxsize=2**13)
def _of_file(reference: bytes, folder: Path, width: int | None) -> Extremes:
    """Measure a tensor on disk, once for all graphs. `reference` includes its file's stamp."""
    proto = onnx.TensorProto.FromString(reference)
    return _of_blocks(weights.blocks(proto, folder, _block_length(width)), width)


def _of_array(value: Array, width: int | None) -> Extremes:
    return _of_blocks(_split(value.ravel(), _block_length(width)), width)


def _split(flat: Array, length: int) -> Iterator[Array]:
    return (flat[start : start + length] for start in range(0, flat.size, length))


def _block_length(width: int | None) -> int:
    """Choose how many elements a block has. A block of a table holds whole rows."""
    return max(_BLOCK_ELEMENTS // width, 1) * width if width else _BLOCK_ELEMENTS


def _of_blocks(blocks: Iterable[Array], width: int | None) -> Extremes:
    low, high, peak, has_nan = math.inf, -math.inf, 0.0, False
    rows = []
    with np.errstate(invalid="ignore"):
        for block in blocks:
            candidates = _candidates(block)
            least, most = float(candidates.min()), float(candidates.max())
            if math.isfinite(least) and math.isfinite(most):
                peak = max(peak, -least, most)
            else:
                values = widened(block)
                numbers = values[~np.isnan(values)]
                has_nan = has_nan or numbers.size < values.size
                least = float(numbers.min(initial=math.inf))
                most = float(numbers.max(initial=-math.inf))
                peak = max(peak, float(np.abs(numbers[np.isfinite(numbers)]).max(initial=0)))
            low, high = min(low, least), max(high, most)
            if width:
                rows.append(_row_peaks(block.reshape(-1, width)))
    return Extremes(low, high, peak, has_nan, np.concatenate(rows) if rows else None)


def _candidates(block: Array) -> Array:
    """Return values of a block that include its least, its greatest, and a NaN if it has one.

    NumPy is slow at 16-bit floats and fast at integers. A float is a sign and a magnitude, so
    its bits, read as signed and as unsigned integers, put each of those at one end.
    """
    if block.itemsize != 2:
        return widened(block)
    signed, unsigned = block.view(np.int16), block.view(np.uint16)
    ends = np.array([signed.min(), signed.max(), unsigned.min(), unsigned.max()])
    return widened(ends.astype(np.uint16).view(block.dtype))


def _row_peaks(rows: Array) -> Array:
    peaks: Array
    if rows.itemsize == 2:
        without_sign = rows.view(np.uint16) & 0x7FFF
        peaks = without_sign.max(axis=1).view(rows.dtype)
    else:
        peaks = np.abs(widened(rows)).max(axis=1)
    return widened(peaks)

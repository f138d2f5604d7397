"""Name the families of ONNX ops that several packages ask about. Types are in `dtypes`."""

RESHAPES = frozenset({"Reshape", "Flatten", "Squeeze", "Unsqueeze"})
"""These change a tensor's shape, and leave its values in the same order."""

COPIES = RESHAPES | {"Identity", "Cast", "CastLike", "Transpose", "Expand", "Tile"}
"""These give every value of their first input, and no other value."""

MOVES = COPIES | {"Slice", "Split", "Concat", "Gather", "GatherElements", "GatherND", "Pad"}
"""These compute nothing: every value of their output comes from one of their inputs."""

SHAPE_READERS = frozenset({"Shape", "Size"})
"""These read the shape of their input, and none of its values."""

POOLS = frozenset({"MaxPool", "AveragePool"})
"""These take the maximum or the mean of a sliding window."""

REDUCTIONS = frozenset(
    {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean"}
    | {"ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"}
)
"""These combine all the values along their `axes` into one."""

RANDOM_OPS = frozenset(
    {
        "Bernoulli",
        "Multinomial",
        "RandomNormal",
        "RandomNormalLike",
        "RandomUniform",
        "RandomUniformLike",
    }
)
"""These always draw random numbers. `constancy.is_random` also knows when Dropout does."""

SIZE_OPERANDS = {
    "AffineGrid": (1,), "BlackmanWindow": (0,), "CenterCropPad": (1,), "Col2Im": (1, 2),
    "Compress": (1,), "ConstantOfShape": (0,), "DFT": (1, 2), "Expand": (1,),
    "HammingWindow": (0,), "HannWindow": (0,), "ImageDecoder": (0,), "MaxUnpool": (2,),
    "MelWeightMatrix": (0, 1), "NonMaxSuppression": (0, 1, 2, 3, 4), "NonZero": (0,),
    "OneHot": (1,), "Pad": (1, 3), "Range": (0, 1, 2), "Reshape": (1,), "Resize": (1, 2, 3),
    "STFT": (1, 3), "SequenceAt": (1,), "SequenceErase": (1,), "SequenceInsert": (2,),
    "Slice": (1, 2, 3, 4), "Split": (1,), "SplitToSequence": (1,), "Squeeze": (1,),
    "StringNormalizer": (0,), "StringSplit": (0,), "Tile": (1,), "TopK": (1,), "Unique": (0,),
    "Unpack": (1,), "Unsqueeze": (1,), "Upsample": (1,), "If": (0,),
    **dict.fromkeys(REDUCTIONS, (1,)),
}  # fmt: skip
"""By op, the operands whose values decide the size of its outputs."""

"""The `[fp16]` table of a profile."""

from msgspec import Struct


class Fp16Rules(Struct, forbid_unknown_fields=True, rename="kebab"):
    source: str

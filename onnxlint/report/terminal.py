"""Colour, wrap and tabulate text for a terminal, with nothing in it that a terminal obeys."""

import os
import shutil
import textwrap
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest
from typing import TextIO

from msgspec import Struct

from onnxlint.util.progress import understands_escapes

_STYLES = {
    "bold": "1",
    "dim": "2",
    "good": "1;32",
    "error": "1;31",
    "warning": "1;33",
    "note": "1;36",
}
_READABLE_WIDTH = 120
_NARROWEST = 30


def safe(text: object) -> str:
    """Put text from a model on one line, and escape all that a terminal would act on."""
    text = str(text)
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    # CI runners obey `::command` at the start of a line, and `##[command]` anywhere in it.
    if text.lstrip().startswith("::"):
        text = text.replace("::", "\\::", 1)
    return text.replace("##[", "##\\[")


class Terminal(Struct, frozen=True):
    """A place to print to. It makes all text `safe`. The default is plain, as for a file."""

    colour: bool = False
    width: int | None = None

    @classmethod
    def of(cls, stream: TextIO) -> "Terminal":
        colour = understands_escapes(stream) and not os.environ.get("NO_COLOR")
        if not stream.isatty():
            return cls(colour)
        return cls(
            colour, max(min(shutil.get_terminal_size().columns, _READABLE_WIDTH), _NARROWEST)
        )

    def paint(self, text: object, style: str) -> str:
        """Colour a text. `style` is bold, dim, good, a severity, or empty."""
        plain = safe(text)
        return f"\x1b[{_STYLES[style]}m{plain}\x1b[0m" if self.colour and style and plain else plain

    def wrap(
        self,
        text: object,
        label: str = "",
        *,
        style: str = "",
        label_style: str = "",
        hang: int = -1,
    ) -> list[str]:
        """Wrap `text` after `label`. Further lines are indented by `hang`, or as the label."""
        indent = " " * (len(label) if hang < 0 else hang)
        whole = safe(label) + safe(text)
        lines = [whole]
        if self.width and len(whole) > self.width:
            lines = textwrap.wrap(
                whole,
                self.width,
                subsequent_indent=indent[: self.width // 2],
                break_long_words=False,
                break_on_hyphens=False,
            )
        cut = len(safe(label))
        first = self.paint(lines[0][:cut], label_style) + self.paint(lines[0][cut:], style)
        return [first, *(self.paint(line, style) for line in lines[1:])]

    def table(
        self,
        rows: Sequence[Sequence[object]],
        align: str = "",
        indent: int = 2,
        heading: bool = True,
    ) -> list[str]:
        """Lay out rows, the first as a heading. `align` has `>` for each column set right.

        The last column wraps. Where even that does not fit, each row becomes a paragraph.
        """
        cells = [[safe(cell) for cell in row] for row in rows]
        widths = [max(map(_width, column)) for column in zip_longest(*cells, fillvalue="")]
        start = indent + sum(widths[:-1]) + 2 * (len(widths) - 1)
        if self.width and start + min(widths[-1], 20) > self.width:
            keys = cells[0] if heading else [""] * len(widths)
            body = cells[1:] if heading else cells
            records = (zip(keys, row, strict=False) for row in body)
            texts = ("; ".join(f"{k} {v}".strip() for k, v in record if v) for record in records)
            return [line for t in texts for line in self.wrap(t, " " * indent, hang=indent + 2)]
        lines = []
        for index, row in enumerate(cells):
            padded = [
                _pad(cell, width, right=side == ">")
                for cell, width, side in zip_longest(row, widths, align, fillvalue="")
            ]
            text = "  ".join(padded).rstrip()
            style = "bold" if heading and index == 0 else ""
            lines += self.wrap(text, " " * indent, style=style, hang=start)
        return lines


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(bool(unicodedata.combining(c)) for c in text)


def _pad(text: str, width: int | str, *, right: bool) -> str:
    space = " " * (int(width) - _width(text))
    return space + text if right else text + space

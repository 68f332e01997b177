"""Prints coloured lines and tables. Control characters in users' text are escaped."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, TextIO

Style = Literal["bold", "dim", "red", "green", "yellow", "blue"]
CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34}

Span = str | tuple[Style, str]


class Terminal:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.coloured = (
            stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        )
        self._started = False

    def line(self, *spans: Span) -> None:
        text = "".join(map(self._styled, spans)).rstrip(" ")
        encoding = self.stream.encoding or "utf-8"
        with suppress(BrokenPipeError):  # a closed pipe must not abort an apply
            print(text.encode(encoding, "replace").decode(encoding), file=self.stream, flush=True)
        self._started = True

    def gap(self) -> None:
        if self._started:
            self.line()

    def heading(self, text: str) -> None:
        self.gap()
        self.line(("bold", text))

    def table(self, head: Sequence[str], rows: Sequence[Sequence[str]], numbers: int = 0) -> None:
        """The last `numbers` columns are aligned right."""
        cells = [[_escaped(cell) for cell in row] for row in (head, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for index, row in enumerate(cells):
            text = "  ".join(
                cell.rjust(width) if column >= len(head) - numbers else cell.ljust(width)
                for column, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            self.line("  ", text if index else ("dim", text.rstrip()))

    def _styled(self, span: Span) -> str:
        if isinstance(span, str):
            return _escaped(span)
        style, text = span[0], _escaped(span[1])
        return f"\x1b[{CODES[style]}m{text}\x1b[0m" if self.coloured and text else text


def _escaped(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)

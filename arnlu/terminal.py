"""Plain-text tables for the terminal."""

import unicodedata
from collections.abc import Sequence


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a transcript or label cannot steer the terminal."""
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) == "Cc" else char for char in text)


def display_width(text: str) -> int:
    return sum(map(_char_width, text))


def _char_width(char: str) -> int:
    if unicodedata.category(char) in ("Mn", "Me", "Cf"):  # combining marks and joiners
        return 0
    return 2 if unicodedata.east_asian_width(char) in ("W", "F") else 1


def format_table(rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """Columns padded to line up: the first `text_columns` to the left, the rest to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(display_width, column)) for column in zip(*cells, strict=True)]

    def pad(column: int, cell: str) -> str:
        padding = " " * (widths[column] - display_width(cell))
        return cell + padding if column < text_columns else padding + cell

    return "\n".join("  ".join(pad(*item) for item in enumerate(row)).rstrip() for row in cells)

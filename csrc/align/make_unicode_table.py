"""Writes the table behind unicode.h from Python's own Unicode database. CMake runs it: make_unicode_table.py OUT."""

import sys
import unicodedata
from pathlib import Path

SPACE, PUNCTUATION, LETTER, DIGIT, SIGN, UNSPACED, MARK, EMOJI = range(8)  # as `Kind` in unicode.h
PAGE = 128
END = 0x32400  # above this there are only tags, selectors and private use

# Marks that writers and recognisers leave out at will: accents, Hebrew and Arabic vowel points, variation selectors.
OPTIONAL_MARKS = [(0x300, 0x36F), (0x591, 0x5C7), (0x610, 0x61A), (0x64B, 0x65F), (0x670, 0x670), (0x6D6, 0x6ED)]
OPTIONAL_MARKS += [(0x1AB0, 0x1AFF), (0x1DC0, 0x1DFF), (0x20D0, 0x20FF), (0xFE00, 0xFE0F), (0xFE20, 0xFE2F)]
# Scripts with no spaces between words: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
UNSPACED_SCRIPTS = [(0xE00, 0x109F), (0x1780, 0x17FF), (0x3005, 0x3007), (0x3040, 0x312F), (0x31F0, 0x31FF)]
UNSPACED_SCRIPTS += [(0x3400, 0x9FFF), (0xF900, 0xFAFF), (0xFF66, 0xFF9F), (0x20000, END)]
# Letters that do not decompose, though they are typed as these where the keyboard lacks them.
PLAIN = str.maketrans({"ø": "o", "đ": "d", "ł": "l", "ı": "i", "æ": "ae", "œ": "oe", "ـ": "", "’": "'", "ʼ": "'"})
DASHES = str.maketrans(dict.fromkeys("\u2010\u2012\u2013\u2212", "-"))  # hyphen, figure dash, en dash, minus sign
HIRAGANA = {code: code - 0x60 for code in range(0x30A1, 0x30F7)}


def within(char: str, ranges: list[tuple[int, int]]) -> bool:
    return any(low <= ord(char) <= high for low, high in ranges)


def fold(char: str) -> str:
    category = unicodedata.category(char)
    if category == "Cf":
        return ""
    if category == "Nd":
        return str(unicodedata.digit(char))
    bare = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", char).casefold())
    kept = (part for part in bare if not (unicodedata.category(part)[0] == "M" and within(part, OPTIONAL_MARKS)))
    return "".join(kept).translate(PLAIN).translate(DASHES).translate(HIRAGANA)


def kind(char: str, folded: str) -> int:
    category = unicodedata.category(char)
    if char.isspace():
        return SPACE
    if char == "\u200b" or folded == "'":  # the zero-width space divides words
        return PUNCTUATION
    if category[0] == "M" or category == "Cf" or within(char, [(0x1F3FB, 0x1F3FF), (0xFF9E, 0xFF9F)]):
        return MARK
    if category == "Nd":
        return DIGIT
    if category == "Sc" or folded in ("%", "&", "+", "@"):
        return SIGN
    if category[0] in "LN":
        return UNSPACED if within(char, UNSPACED_SCRIPTS) else LETTER
    return EMOJI if category == "So" or (category == "Cn" and 0x1F000 <= ord(char) < 0x20000) else PUNCTUATION


def main(output: str) -> None:
    folds: list[int] = []
    pages: dict[tuple[int, ...], int] = {}
    page_of = []
    for start in range(0, END, PAGE):
        entries = []
        for char in map(chr, range(start, start + PAGE)):
            folded = fold(char)
            entry = kind(char, folded)
            if folded != char:
                entry |= 1 << 3 | len(folded) << 4 | len(folds) << 9
                folds += map(ord, folded)
            entries.append(entry)
        page_of.append(pages.setdefault(tuple(entries), len(pages)))
    arrays = {
        "std::uint16_t kPageOf": page_of,
        "std::uint32_t kEntries": [entry for page in pages for entry in page],
        "char32_t kFolds": folds,
    }
    lines = [f"const {name}[] = {{{','.join(map(str, values))}}};" for name, values in arrays.items()]
    Path(output).write_text("\n".join(['#include "align/unicode.h"', "namespace arnlu::align {", *lines, "}\n"]))


if __name__ == "__main__":
    main(sys.argv[1])

"""Writes the table behind pinyin.h from the data of pypinyin (MIT). CMake runs it: make_pinyin_table.py OUT."""

import sys
from pathlib import Path

from pypinyin import lazy_pinyin

FIRST, END = 0x3400, 0xA000  # as in pinyin.h


def main(output: str) -> None:
    indices = {"": 0}
    index_of = []
    for character in map(chr, range(FIRST, END)):
        syllable = "".join(lazy_pinyin(character, errors="ignore"))
        index_of.append(indices.setdefault(syllable if syllable.isascii() else "", len(indices)))
    syllables = ",".join(f'"{syllable}"' for syllable in indices)
    lines = [
        '#include "align/pinyin.h"',
        "namespace arnlu::align {",
        f"const char kSyllables[][8] = {{{syllables}}};",
        f"const std::uint16_t kSyllableOf[] = {{{','.join(map(str, index_of))}}};",
        "}\n",
    ]
    Path(output).write_text("\n".join(lines))


if __name__ == "__main__":
    main(sys.argv[1])

"""Where a file happens to be cut into blocks changes nothing, and neither does the shortcut for regular blocks."""

import random

import pytest

import arnlu
from arnlu.formats import Options, base, cells, read_lines

CELLS = [
    "play it",
    " lead",
    "trail ",
    "é日本",
    "'=1",
    "7",
    "",
    "Total",
    "id",
    "[a : b]",
    "x\x0cy",
    '"a{}b"',
    '"a\nb"',
    '5" nail',
]


def random_table(chooser):
    delimiter = chooser.choice(",\t;")
    header = chooser.choice([["id", "text", "asr"], ["text"], ["text", "entities", "note"]])
    pool = ["call bo", "call al", *chooser.sample(CELLS, 3)]
    lines = [delimiter.join(header)]
    for _ in range(70):
        row = ["[]" if title == "entities" else chooser.choice(pool).format(delimiter) for title in header]
        oddities = ["", lines[0], delimiter.join([*row, ""]), delimiter.join(row[:2]), '"open']
        lines.append(chooser.choices([delimiter.join(row), *oddities], [200, 2, 2, 2, 2, 0.5])[0])
    return chooser.choice(["\n", "\r\n", "\r"]).join(lines + chooser.choice([[], [""]]))


def outcome(path, quotes):
    try:
        summary = arnlu.convert_file(path, path.with_suffix(".jsonl"), "csv", quotes=quotes)
    except arnlu.ArnluError as error:
        return str(error)
    return path.with_suffix(".jsonl").read_bytes(), sorted(summary.details())


def test_a_table_reads_alike_in_blocks_of_any_size(tmp_path, monkeypatch):
    chooser, path, regular_chunks = random.Random(0), tmp_path / "rows.csv", []
    regular_chunk = cells.Table._regular_chunk

    def counted(table, block):
        regular_chunks.append(regular_chunk(table, block))
        return regular_chunks[-1]

    monkeypatch.setattr(cells.Table, "_regular_chunk", counted)
    monkeypatch.setattr(cells, "_TITLE_LINES", 2)
    for _ in range(100):
        path.write_bytes(random_table(chooser).encode())
        quotes, outcomes = chooser.random() < 0.8, []
        for size in (1 << 16, 1, 90):  # the header's block never takes the shortcut
            monkeypatch.setattr(base, "_BLOCK_CHARACTERS", size)
            outcomes.append(outcome(path, quotes))
        assert outcomes[1:] == outcomes[:-1]
    assert sum(map(bool, regular_chunks)) > len(regular_chunks) / 4


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("fault", "cause"), [(b"caf\xe9", "not utf-8"), (b"a\0b", "zero byte")])
@pytest.mark.parametrize("line", [1, 2, 9000, 20_000])
def test_a_fault_is_found_on_its_line(line, fault, cause, end, tmp_path):
    lines = ["sieben Bären".encode()] * 20_000
    lines[line - 1] = fault
    (path := tmp_path / "a.txt").write_bytes(end.encode().join(lines))
    with pytest.raises(arnlu.ArnluError, match=f"line {line}: .*{cause}"):
        list(read_lines(str(path), Options()))


def test_a_line_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "MAX_LINE_BYTES", 100_000)
    (path := tmp_path / "a.txt").write_text("short\n" + "a" * 99_999 + "\n" + "a" * 100_001)
    with pytest.raises(arnlu.ArnluError, match=r"line 3: .*limit"):
        list(read_lines(str(path), Options()))


def test_byte_order_marks_of_joined_files_are_dropped_in_every_block(tmp_path):
    (path := tmp_path / "a.txt").write_text("\ufeffa\x0cb\n" * 30_000)
    assert list(read_lines(str(path), Options())) == [(number, "a\x0cb\n") for number in range(1, 30_001)]

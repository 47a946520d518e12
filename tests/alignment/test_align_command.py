import gzip
import json
import os
import subprocess
import sys

import msgspec
import pytest
from helpers import marked_row, read_rows, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import arnlu
from arnlu import _core
from arnlu.records import files

ROW = {"id": "a-17", **marked_row("call {Zoë} at {5}", "call zoey at five")}
LINE = json.dumps(ROW).encode()


def test_output_and_summary(cli, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [ROW, marked_row("hi {Bob}", "hi"), {"text": "", "asr": ""}])
    result = cli("align", source, "-o", tmp_path / "out.jsonl")
    first, second, third = read_rows(tmp_path / "out.jsonl")
    assert first["asr_entities"][1] == {"start": 13, "end": 17, "label": "L1", "source": 1, "score": 1.0}
    assert second["dropped"] == [{"source": 0, "reason": "deleted"}]
    assert third == {"text": "", "asr": "", "asr_entities": [], "dropped": []}
    assert [first, second, third] == arnlu.align(source) == arnlu.align(read_rows(source))
    assert result.stdout == ""
    assert 'kept 2 of 3 entities. 1 of the rows have no "entities" field' in result.stderr
    assert result.stderr.splitlines()[2].split() == ["L0", "2", "50.0%", "1", "1"]


def test_own_fields_pass_through_byte_for_byte(cli):
    line = b'{"n": 1.10, "big":123456789012345678901234567890, "x":{"dropped":["}"]}, "text":"a\\u0020b","asr":"a b"'
    assert cli("align", "-", "-o", "-", stdin=line + b"}").stdout_bytes == line + b',"asr_entities":[],"dropped":[]}\n'


def test_aligning_again_in_place_replaces_the_earlier_results(cli, tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", [{"dropped": 1, **ROW, "asr_entities": [{}], "last": None}])
    path.chmod(0o600)
    cli("align", path, "-o", path)
    assert path.read_bytes().count(b'"dropped"') == 1
    assert read_rows(path) == arnlu.align([{**ROW, "last": None}])
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + LINE + b"\r\n" + LINE + b"\r\n",
        b"\n  " + LINE + b" \n\t\n" + LINE,
        (json.dumps(ROW, ensure_ascii=False, sort_keys=True, separators=(" , ", " : ")) + "\n").encode() * 2,
        (LINE.replace(b'"text"', b'"\\u0074ext"') + b"\n") * 2,
    ],
    ids=["bom and crlf", "blank lines", "utf-8 and spacing", "escaped key"],
)
def test_files_as_people_save_them(data, tmp_path):
    (tmp_path / "my rows.jsonl").write_bytes(data)
    assert arnlu.align(tmp_path / "my rows.jsonl") == arnlu.align([ROW, ROW])


def test_numeric_labels_keep_their_type():
    (row,) = arnlu.align([{"text": "a", "asr": "a", "entities": [{"start": 0, "end": 1, "label": 7}]}])
    assert row["asr_entities"][0]["label"] == 7


def test_many_blocks_keep_their_order_through_gzip_and_threads(cli, tmp_path):
    data = b"".join(json.dumps({**ROW, "id": number}).encode() + b"\n" for number in range(12000))
    (tmp_path / "in.jsonl.gz").write_bytes(gzip.compress(data))
    for threads in (1, 3):
        cli("align", tmp_path / "in.jsonl.gz", "-o", tmp_path / f"{threads}.gz", "--threads", threads)
    assert (tmp_path / "1.gz").read_bytes() == (tmp_path / "3.gz").read_bytes()
    assert [json.loads(line)["id"] for line in gzip.decompress((tmp_path / "3.gz").read_bytes()).splitlines()] == list(
        range(12000)
    )


def with_entity(**changes):
    return json.dumps({**ROW, "entities": [{**ROW["entities"][0], **changes}]}).encode()


@pytest.mark.parametrize("command", ["align", "wer"])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (LINE[:-1], "not valid JSON"),
        (LINE + LINE, "not valid JSON: trailing characters"),
        (b"[1]", "expected a JSON object"),
        (b'{"text": "caf\xe9", "asr": ""}', "byte 14 (0xe9) is not UTF-8"),
        (b'{"text": "a", "ASR": "a"}', 'the row has no "asr" field'),
        (b'{"text": "a", "asr": null}', '"asr" has the wrong type'),
        (b'{"text": "a", "asr": "a", "entities": [{"start": 0, "end": 1}]}', '"entities[0]" has no "label" field'),
        (with_entity(end=64), '(id "a-17"): entity 0 ends at 64, but "text" has 13 characters'),
        (with_entity(end=2**32 + 6), "entity 0 ends at 4294967302"),
        (with_entity(start=-1), "entity 0 starts at -1"),
        (with_entity(start=8), "entity 0 starts at 8 and ends at 8"),
        (with_entity(start=1.5), '"entities[0].start" has the wrong type'),
        (with_entity(x=json.loads("[" * 250 + "]" * 250)), "nested more than 200 deep"),
        (b'{"x":' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_named_and_nothing_is_overwritten(command, line, message, refused, tmp_path):
    source, output = tmp_path / "calls.jsonl", tmp_path / "out.jsonl"
    source.write_bytes((LINE + b"\n\n") * 2000 + line + b"\n" + LINE)
    output.write_text("precious")
    error = refused(command, source, *(["-o", output] if command == "align" else []))
    assert error.startswith(f"{source}, line 4001")
    assert message in error
    assert output.read_text() == "precious"
    assert sorted(tmp_path.iterdir()) == [source, output]


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)
damage = st.sampled_from(
    [b"", *(bytes([byte]) for byte in b'"\\,:{}[]0-.eu \x01\x80\xc0\xed\xf5'), b"\\ud800", b"\\udc00"]
)


@settings(max_examples=1500)
@given(json_values, st.booleans(), st.integers(0, 200), st.integers(0, 1), damage)
def test_the_core_accepts_the_json_that_msgspec_does(value, escape, offset, removed, inserted):
    field = json.dumps(value, ensure_ascii=escape).encode()
    offset %= len(field)
    line = b'{"x":' + field[:offset] + inserted + field[offset + removed :] + b',"text":"a","asr":"b"}'
    try:
        expected = "text" in msgspec.json.decode(line.decode(), type=dict[str, msgspec.Raw])
    except (ValueError, msgspec.DecodeError):
        expected = False
    try:
        accepted = _core.transfer(line, False, None, 0)[1] == 1
    except _core.BadLine:
        accepted = False
    assert accepted == expected


@given(st.text(min_size=1), st.booleans())
def test_offsets_count_code_points_however_the_json_spells_them(text, escape):
    row = {"text": text, "asr": text, "entities": [{"start": 0, "end": len(text), "label": text}]}
    written = json.loads(_core.transfer(json.dumps(row, ensure_ascii=escape).encode(), False, None, 0)[0])
    assert written["asr_entities"] == [{**row["entities"][0], "source": 0, "score": 1}]
    row["entities"][0]["end"] += 1
    with pytest.raises(_core.BadLine):
        _core.transfer(json.dumps(row, ensure_ascii=escape).encode(), False, None, 0)


def test_size_limits(refused, tmp_path, monkeypatch):
    with pytest.raises(arnlu.ArnluError, match=r'row 2: "asr" has 12,000,001 characters, and the limit is 12,000,000'):
        arnlu.align([ROW, {"text": "", "asr": "a" * 12_000_001}])
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 1 << 20)
    source = write_rows(tmp_path / "in.jsonl", [ROW, {"text": "a" * (2 << 20)}])
    assert "line 2: the row is over the limit of 1 MiB" in refused("align", source, "-o", "-")


def test_unusable_paths_and_options(refused, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [ROW])
    (tmp_path / "cut.gz").write_bytes(gzip.compress(LINE)[:-12])
    assert "Cannot read" in refused("align", tmp_path / "absent", "-o", "-")
    assert "not a complete gzip file" in refused("align", tmp_path / "cut.gz", "-o", "-")
    assert "Cannot write" in refused("align", source, "-o", tmp_path / "absent" / "out")
    assert "Is a directory" in refused("align", source, "-o", tmp_path)
    assert "not a language code" in refused("align", source, "-o", "-", "--language", "english")
    assert "from 0 to 1" in refused("align", source, "-o", "-", "--min-score", "nan")


def test_a_named_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    arnlu.align_file(write_rows(tmp_path / "in.jsonl", [ROW]), tmp_path / "pipe")
    assert json.loads(os.read(reader, 1000))["id"] == "a-17"
    os.close(reader)


def test_align_imports_nothing_heavy(tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [ROW])
    command = [sys.executable, "-X", "importtime", "-m", "arnlu", "align", source, "-o", "-"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "arnlu._core" in imported
    assert not imported & {"torch", "transformers", "numpy", "pluggy"}

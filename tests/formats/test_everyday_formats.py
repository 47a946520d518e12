import json

import pytest
from helpers import phrases, read_rows

import arnlu


@pytest.mark.parametrize("tags", ["B-A I-A B-A O B-B", "I-A I-A B-A O I-B", "B-A E-A S-A O S-B", "B_A L_A U_A O U_B"])
def test_every_tagging_scheme_reads_alike(saved, tags):
    lines = "".join(
        f"{token} NN\t{tag}\r\n" for token, tag in zip(["new", "york", "rome", "#", "NA"], tags.split(), strict=True)
    )
    first, second = arnlu.convert(saved("a.conll", f"\ufeff-DOCSTART- O\n\n# id = 1\n{lines}\n \n\n#tag O"), "conll")
    assert (first["text"], phrases(first)) == ("new york rome # NA", [("A", "new york"), ("A", "rome"), ("B", "NA")])
    assert (second["text"], second["group"]) == ("#tag", first["group"])


def test_characters_are_joined_without_spaces(saved):
    (row,) = arnlu.convert(saved("a.bio", "在 O\n北 B-LOC\n京 I-LOC\n1 B-N\n2 I-N\n"), "conll")
    assert (row["text"], phrases(row)) == ("在北京12", [("LOC", "北京"), ("N", "12")])


def test_the_snips_layout(saved):
    saved("s/seq.out", "O B-a I-a \nO\n")
    saved("s/label", "Play\nStop\n")
    folder = saved("s/seq.in", "play  miles davis \nstop\n").parent
    assert [(row["intent"], phrases(row)) for row in arnlu.convert(folder, "snips")] == [
        ("Play", [("a", "miles davis")]),
        ("Stop", []),
    ]
    saved("s/label", "Play\n")
    with pytest.raises(arnlu.ArnluError, match="line 2: a file lacks this line"):
        arnlu.convert(folder, "snips")


RASA = """version: "3.1"
nlu:
- intent: no
  examples: |
    - 007

    - to [NYC](city:new york) from [Oslo]{"entity": "city", "role": "from"}
- synonym: new york
  examples: |
    - NYC
- intent: 12
  examples:
  - text: |
      a [big][{"entity": "size"}, {"entity": "x"}] one
"""


def test_rasa(saved, cli, tmp_path):
    cli("convert", "--from", "rasa", saved("nlu.yml", RASA), "-o", tmp_path / "o")
    rows = read_rows(tmp_path / "o")
    assert [(row["intent"], row["text"], phrases(row)) for row in rows] == [
        ("no", "007", []),
        ("no", "to NYC from Oslo", [("city", "NYC"), ("city", "Oslo")]),
        ("12", "a big one", [("size", "big"), ("x", "big")]),
    ]
    assert [entity.get("value") or entity["role"] for entity in rows[1]["entities"]] == ["new york", "from"]


def test_nemo_audio_stays_reachable(saved, cli, tmp_path):
    saved("wavs/a.wav", b"")
    entries = [
        {"audio_filepath": "wavs/a.wav", "duration": 9.0, "text": "hi", "pred_text": "high", "speaker": 3},
        {"audio_filepath": "/abs/b.wav", "offset": 1.5, "duration": 2.1, "label": 4},
    ]
    cli("convert", "--from", "nemo", saved("m.json", "\n".join(map(json.dumps, entries))), "-o", tmp_path / "o")
    assert read_rows(tmp_path / "o") == [
        {"id": "a", "audio": "my files/wavs/a.wav", "text": "hi", "asr": "high", "speaker": 3},
        {"id": "b-1.500", "audio": {"path": "/abs/b.wav", "start": 1.5, "end": 3.6}, "intent": 4},
    ]


HYPOTHESES = {
    "kaldi": {"text": "a to  oslo\nb\nz extra\n"},
    "csv": {"h.csv": "id,text\na,to oslo\nb,\nz,extra\n"},
    "ctm": {"h.ctm": ";; note\na 1 2.0 .1 oslo 0.9\nz 1 0 1 extra\na 1 0.5 .1 to\nb 1 0 1 <eps>\n"},
    "whisper": {
        "a.json": {"text": " to oslo"},
        "b.json": {"segments": []},
        "z.json": {"transcription": [{"text": " extra"}]},
        "._a.json": "\0",
    },
    "amazon": {
        f"{name}.json": {"results": {"transcripts": [{"transcript": text}]}}
        for name, text in (("a", "to oslo"), ("b", ""), ("z", "extra"))
    },
}


@pytest.mark.parametrize("kind", HYPOTHESES)
def test_hypotheses_join_by_id_and_none_is_lost(saved, cli, tmp_path, kind):
    folder = [saved(f"heard/{name}", content) for name, content in HYPOTHESES[kind].items()][-1].parent
    command = (
        "convert",
        "--from",
        "kaldi",
        saved("text", "b Hm\na To Oslo.\nc left\n"),
        "--hypotheses",
        folder,
        "--hypotheses-from",
        kind,
    )
    summary = cli(*command, "-o", tmp_path / "o").stderr
    assert "1 rows have no hypothesis: c." in summary
    assert "1 hypotheses have no row: z." in summary
    matched = [{"id": "b", "text": "Hm", "asr": ""}, {"id": "a", "text": "To Oslo.", "asr": "to oslo"}]
    extra = {"id": "z", "asr": "extra"}
    if kind == "ctm":
        to, oslo = {"start": 0, "end": 2, "time": [0.5, 0.6]}, {"start": 3, "end": 7, "time": [2, 2.1]}
        matched[1]["asr_words"] = [to, oslo | {"confidence": 0.9}]
        extra["asr_words"] = [{"start": 0, "end": 5, "time": [0, 1]}]
    assert read_rows(tmp_path / "o") == [*matched, {"id": "c", "text": "left"}, extra]
    assert "2 rows with no partner, left out" in cli(*command, "-o", tmp_path / "o", "--matched-only").stderr
    assert read_rows(tmp_path / "o") == matched


def test_a_numeric_id_joins_its_text_form_and_a_repeated_one_is_refused(saved):
    gold, options = saved("g.jsonl", {"id": 7, "text": "a"}), {"hypotheses_format": "kaldi"}
    assert arnlu.convert(gold, "jsonl", hypotheses=saved("h", "7 b"), **options) == [{"id": 7, "text": "a", "asr": "b"}]
    with pytest.raises(arnlu.ArnluError, match=r"line 2 .*line 1 has the same id"):
        arnlu.convert(gold, "jsonl", hypotheses=saved("h", "7 b\n7 c"), **options)


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("conll", "a O\nb NOUN\n", 'line 2: "NOUN" is not a tag'),
        ("conll", "a O\nb\n", "line 2: the line needs a token and a tag"),
        ("rasa", "nlu:\n- intent: a\n\texamples: x\n", "line 3: not valid YAML"),
        ("rasa", "nlu:\n- intent: a\n  examples: |\n    - ok\n    no dash\n", "line 5: this is not an example"),
        ("rasa", "[" * 5000, "not valid YAML"),
        ("ctm", "a 1 0 1 w\na 1 w\n", "line 2: not a line of CTM"),
        ("nemo", '{"text": "a"}', 'line 1: the row has no "audio_filepath"'),
        ("whisper", "{}", "not Whisper's JSON"),
        ("whisper", '{"a":' * 100_000, "nested too deeply"),
        ("amazon", '{"text": "a"}', "not Amazon Transcribe's JSON"),
        ("kaldi", "a b\n".encode("utf-16-le"), "line 1: the line has a zero byte"),
        ("slurp", '{"utt": "a"}', "line 1: the row has no"),
        ("dstc11", "hello", "line 1: not a line of DSTC11"),
        ("multiwoz", "[1]", "not MultiWOZ"),
        ("cvs", "", 'Did you mean "csv"'),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_faulty_file_is_explained(saved, refused, kind, content, message):
    assert message in refused("convert", "--from", kind, saved("file", content), "-o", "-")

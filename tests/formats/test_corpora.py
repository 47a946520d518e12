import json

import h5py
import numpy as np
import soundfile
from helpers import phrases, read_rows

import arnlu

SENTENCE = {
    "slurp_id": 5,
    "intent": "wrong",
    "scenario": "alarm",
    "action": "set",
    "tokens": [{"surface": word} for word in ("What", "'s", "Nine", "AM")],
    "entities": [{"span": [2, 3], "type": "time"}],
    "recordings": [{"file": "a.flac"}, {"file": "b.flac"}],
}


def test_slurp_has_a_row_a_sentence_or_with_hypotheses_a_row_a_recording(saved):
    gold = saved("test.jsonl", SENTENCE)
    (row,) = arnlu.convert(gold, "slurp")
    assert (row["text"], row["intent"], phrases(row)) == ("what 's nine am", "alarm_set", [("time", "nine am")])
    guess = {
        "text": "nine am",
        "scenario": "alarm",
        "action": "set",
        "entities": [{"type": "time", "filler": "nine am"}],
    }
    hypotheses = saved("heard.jsonl", "\n".join(json.dumps({"file": name, **guess}) for name in ("b.flac", "a.flac")))
    rows = arnlu.convert([hypotheses, gold], "slurp", audio_folder="/wavs")
    assert rows == arnlu.convert(gold, "slurp", hypotheses=hypotheses, audio_folder="/wavs")
    assert [(row["audio"], row["group"], row["asr"]) for row in rows] == [
        (f"/wavs/{name}.flac", "5", "nine am") for name in "ab"
    ]
    assert arnlu.score(rows)["slu_f1"].value == 1


def test_massive(saved):
    entries = [
        {"id": "1", "partition": split, "intent": "x", "annot_utt": "at [time : nine] 在[place : 北京]"}
        for split in ("dev", "test")
    ]
    (row,) = arnlu.convert(saved("en.jsonl", "\n".join(map(json.dumps, entries))), "massive", split="test")
    assert (row["text"], phrases(row)) == ("at nine 在北京", [("time", "nine"), ("place", "北京")])


def test_slue_raw_or_with_seven_tags(saved):
    lines = [
        "id\traw_text\tnormalized_text\tnormalized_ner",
        "a\t\"Hi\tin may europe's fair\t[['GPE', 7, 6], ['DATE', 3, 3], ['EVENT', 16, 4]]",
        "b\t\tno\tNone",
    ]
    path = saved("dev.tsv", "\n".join(lines))
    assert list(map(phrases, arnlu.convert(path, "slue"))) == [
        [("GPE", "europe"), ("DATE", "may"), ("EVENT", "fair")],
        [],
    ]
    assert phrases(arnlu.convert(path, "slue", tags="seven")[0]) == [("PLACE", "europe"), ("WHEN", "may")]


def entry(text, start=0, **semi):
    metadata = {"hotel": {"book": {"booked": [{"a": 1}], "day": "monday"}, "semi": semi}} if semi else {}
    return {"text": text, "metadata": metadata, "words": [{"Word": "w", "BeginTime": start, "EndTime": start + 1500}]}


LOG = [
    entry("one"),
    entry("two", 2000, area="not mentioned"),
    entry("three", 4000),
    entry("four", area="do n't care", name="a|b"),
]
STATES = [{"hotel-day": "monday"}, {"hotel-day": "monday", "hotel-area": "dontcare", "hotel-name": "a|b"}]


def test_multiwoz_takes_the_state_from_the_next_turn_in_any_release(saved):
    rows = arnlu.convert(saved("data.json", {"D1.json": {"log": LOG}}), "multiwoz")
    assert [(row["id"], row["agent"], row["text"], row["state"]) for row in rows] == [
        ("D1-0", "", "one", STATES[0]),
        ("D1-1", "two", "three", STATES[1]),
    ]
    values = [
        {"hotel-bookday": ["monday", "mon"]},
        {"hotel-book day": ["monday"], "hotel-area": ["dontcare"], "hotel-name": ["a|b"]},
    ]
    turns = [
        {"utterance": text, "frames": [{"state": {"slot_values": values[index // 2]}}, {}]}
        for index, text in enumerate(["one", "two", "three"])
    ]
    assert arnlu.convert(saved("dialogues_001.json", [{"dialogue_id": "D1.json", "turns": turns}]), "multiwoz") == rows


def test_spokenwoz_points_into_each_calls_two_channels(saved, cli, tmp_path):
    saved("woz/._data.json", b"\0")
    saved("woz/B.wav", b"")
    folder = saved("woz/data.json", {name: {"log": [*LOG, entry("bye")]} for name in "AB"}).parent
    summary = cli(
        "convert", "--from", "spokenwoz", folder, "--ids", saved("testListFile.json", "B\r\n"), "-o", tmp_path / "o"
    ).stderr
    assert "2 last turns with no state" in summary
    _, row = read_rows(tmp_path / "o")
    assert (row["asr"], row["state"]) == ("three", STATES[1])
    assert row["audio"] == {"path": "my files/woz/B.wav", "start": 4, "end": 5.5, "channel": 0}
    assert row["agent_audio"] == {"path": "my files/woz/B.wav", "start": 2, "end": 3.5, "channel": 1}


def test_dstc2_keeps_the_further_hypotheses(saved):
    exchange = {
        "output": {"transcript": "Hello"},
        "input": {"live": {"asr-hyps": [{"asr-hyp": text} for text in ("tie", "thai")]}},
    }
    saved("calls/x/log.json", {"turns": [exchange]})
    path = saved(
        "calls/x/label.json", {"session-id": "x", "turns": [{"transcription": "thai", "goal-labels": {"food": "thai"}}]}
    )
    fields = {"agent": "Hello", "text": "thai", "asr": "tie", "nbest": ["thai"], "state": {"food": "thai"}}
    assert arnlu.convert(path.parent.parent, "dstc2") == [{"id": "x-0", "dialogue": "x", "turn": 0, **fields}]


def test_dstc11_joins_its_text_to_its_audio(saved, tmp_path):
    lines = [
        "1 text: user: which state: ohio state: a-b=0:47 am; a-c=x;y",
        "2 text: agent: so? state:",
        "3 text: user: no state: ",
    ]
    folder = saved("d/test.txt", "".join(f"line_nr: 0 dialog_id: m1.json turn_id: {line}\n" for line in lines)).parent
    samples = np.arange(-16000, 16000, 20, dtype=np.int16)
    with h5py.File(folder / "m1.hd5", "w") as file:
        for line, turn in ((9, 1), (10, 3)):
            group = file.create_group(f"tpe_line_nr: {line} dialog_id: m1.json turn_id: {turn}")
            group["audio"], group.attrs["hyp"] = samples, f"heard {turn}"
    rows = arnlu.convert(folder, "dstc11", audio_folder=tmp_path / "audio")
    assert [(row["turn"], row["agent"], row["text"], row["asr"], row["state"]) for row in rows] == [
        (0, "", "which state: ohio", "heard 1", {"a-b": "0:47 am", "a-c": "x;y"}),
        (1, "so?", "no", "heard 3", {}),
    ]
    assert np.array_equal(soundfile.read(rows[1]["audio"], dtype="int16")[0], samples)

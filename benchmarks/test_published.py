"""Published files through `convert` and the scorers, against their publishers' own values; and how both scale."""

import gzip
import json
import re

import pytest
from racing import race, run_python

import arnlu
from arnlu.records import read_rows

DSTC10_SLOTS = {
    "restaurant": "people day time food pricerange name area",
    "hotel": "people rooms day stay name area pricerange stars type",
    "attraction": "type name area",
}


def read_text(path):
    return gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text()


def phrases(row):
    return [(entity["label"], row["text"][entity["start"] : entity["end"]]) for entity in row["entities"]]


def test_slue_scores(data):
    def as_row(gold, predicted):
        text, entities = "", []
        for label, phrase in gold:
            entities.append({"start": len(text), "end": len(text) + len(phrase), "label": label})
            text += phrase + " "
        guesses = [{"label": label, "text": phrase} for label, phrase in predicted]
        return {"text": text, "entities": entities, "prediction": {"entities": guesses}}

    folder = data / "scorers" / "slue"
    rows = read_rows(folder / "scorer_reference_input.jsonl.gz")
    scores = arnlu.score(as_row(row.fields["gold"], row.fields["pred"]) for row in rows)
    official = json.loads((folder / "official_scorer_reference.json").read_text())
    for ours, theirs in (("end_to_end_f1", "f1"), ("label_f1", "label_f1")):
        for label, label_scores in {"overall_micro": scores, **scores.by_label}.items():
            assert label_scores[ours].value == pytest.approx(official[theirs][label]["fscore"], abs=1e-9)


def test_slurp_scores(data):
    scores = arnlu.score(arnlu.convert(data / "native" / "slurp", "slurp", matched_only=True))
    assert [round(100 * scores[name].value, 4) for name in ("accuracy", "slu_f1")] == [78.7888, 71.5789]


@pytest.mark.parametrize(("team", "jga"), [("teamA01_entry0", 36.0504), ("teamA11_entry1", 46.1597)])
def test_dstc10_scores(data, team, jga):
    def states(name):
        for turn in json.loads(read_text(data / "scorers" / "dstc10" / f"{name}.json.gz")):
            yield {
                f"{domain}-{slot}": values
                for domain, parts in turn.items()
                for part in parts.values()
                for slot, values in part.items()
                if slot in DSTC10_SLOTS.get(domain, "").split()
            }

    pairs = zip(states("test_labels"), states(team), strict=True)
    scores = arnlu.score(({"state": gold, "prediction": {"state": guess}} for gold, guess in pairs), normalise=True)
    assert round(100 * scores["jga"].value, 4) == jga


@pytest.mark.parametrize(
    ("kind", "folder", "rows"),
    [
        ("slurp", "slurp/test.jsonl.gz", 1505),
        ("slurp", "slurp", 6544),
        ("massive", "massive", 300),
        ("slue", "slue", 6753),
        ("multiwoz", "multiwoz", 146),
        ("dstc2", "dstc2", 24),
        ("dstc11", "dstc11", 3554),
        ("ctm", "earnings21", 1),
        ("conll", "conll", 300),
        ("snips", "snips", 700),
        ("csv", "snips", 1400),
    ],
)
def test_counts(data, kind, folder, rows):
    assert len(arnlu.convert(data / "native" / folder, kind)) == rows


@pytest.mark.parametrize(
    ("kind", "file", "words", "turns", "first", "last"),
    [
        ("deepgram", "deepgram/plain.json", 62, 1, ("Yeah.", 0.08, 0.32), ("today.", 24.94, 25.44)),
        ("assemblyai", "assemblyai/plain.json", 60, 1, ("Yeah.", 0.17, 0.718), ("today.", 25.044, 25.14)),
        ("google", "google/results.json", 591, 8, ("red", 0, 49.43), ("more", 214.35, 230.04)),
        ("azure", "azure/batch-v3.json", 11, 3, ("run", 0.04, 0.52), ("nine", 6.9, 7.46)),
        ("azure", "azure/detailed.json", 3, 2, ("Hello.", 0.09, 0.65), ("hello.", 0.69, 1.7)),
        ("speechmatics", "speechmatics/batch.json", 17, 1, ("Tidy", 1.41, 1.83), ("Whyalla", 11.74, 12.3)),
        ("speechmatics", "speechmatics/entity.json", 1, 1, ("$2.05", 8.442, 10.169), ("$2.05", 8.442, 10.169)),
        ("revai", "revai/transcript.json", 414, 1, ("Hi", 0.3, 0.52), ("off", 106.17, 106.33)),
        ("openai", "openai/verbose-words.json", 2, 1, ("The", 0, 0.24), ("volleyball", 7.4, 7.9)),
        ("openai", "openai/verbose-segments.json", 11, 1, ("The", 0, 3.32), ("day", 0, 3.32)),
        ("whisper", "whisper/local.json", 307, 23, ("I", 0, 4.32), ("way.", 130.78, 133.8)),
        ("vosk", "vosk/words.json", 5, 1, ("what", 0.87, 1.11), ("one", 2.34, 2.61)),
        ("srt", "subtitles/whisperx.srt", 5378, 78, ("What", 3.338, 29.528), ("food", 1776.867, 1800.83)),
        ("vtt", "subtitles/whisperx.vtt", 5378, 78, ("What", 3.338, 29.528), ("food", 1776.867, 1800.83)),
    ],
)
def test_recognisers_words_and_times(data, kind, file, words, turns, first, last):
    def timed_words(rows):
        return [
            (row["asr"][word["start"] : word["end"]], *(round(time, 3) for time in word["time"]))
            for row in rows
            for word in row["asr_words"]
        ]

    path = data / "native" / "tools" / file
    (whole,), by_turn = arnlu.convert(path, kind), arnlu.convert(path, kind, turns=True)
    found = timed_words([whole])
    assert (len(found), len(by_turn), found[0], found[-1]) == (words, turns, first, last)
    assert timed_words(by_turn) == found
    assert " ".join(row["asr"] for row in by_turn) == whole["asr"]


def test_offsets_slice_to_the_annotated_phrases(data):
    """Each expectation is read from the file in a way of its own."""
    native = data / "native"
    massive = [row.fields for row in read_rows(native / "massive/en-US.jsonl")]
    for row, given in zip(arnlu.convert(native / "massive", "massive"), massive, strict=True):
        assert (row["text"], phrases(row)) == (given["utt"], re.findall(r"\[(\w+) : (.*?)\]", given["annot_utt"]))
    slurp = native / "slurp/test.jsonl.gz"
    for row, given in zip(arnlu.convert(slurp, "slurp"), (row.fields for row in read_rows(slurp)), strict=True):
        words = [token["surface"].lower() for token in given["tokens"]]
        assert phrases(row) == [
            (slot["type"], " ".join(words[index] for index in slot["span"])) for slot in given["entities"]
        ]
    for row in arnlu.convert(native / "slue", "slue"):
        assert all(phrase and phrase == phrase.strip() for _, phrase in phrases(row))
    lines = read_text(native / "conll/aishell-ner.bio.txt")
    tagged = [(label, re.sub(r" \S+\n", "", run)) for run, label in re.findall(r"(\S B-(\w+)\n(?:\S I-\w+\n)*)", lines)]
    assert [phrase for row in arnlu.convert(native / "conll", "conll") for phrase in phrases(row)] == tagged
    snips = zip(arnlu.convert(native / "snips", "snips"), read_rows(data / "snips/dev.jsonl.gz"), strict=True)
    assert all(phrases(row) == phrases(given.fields) for row, given in snips)
    dstc11 = zip(
        arnlu.convert(native / "dstc11", "dstc11"), read_rows(data / "multiwoz/dstc11-test.jsonl.gz"), strict=True
    )
    assert all(row == given.fields for row, given in dstc11)


@pytest.mark.parametrize("command", ["convert", "score"])
def test_ten_times_the_rows(benchmark, report, data, tmp_path, command):
    rows = arnlu.convert(data / "native" / "slurp", "slurp", matched_only=True)

    def contender(copies):
        path = tmp_path / f"{copies}.jsonl"
        copied = ({**row, "group": f"{row['group']}-{copy}"} for copy in range(copies) for row in rows)
        path.write_text("".join(json.dumps(row) + "\n" for row in copied))
        if command == "score":
            return lambda: run_python("-m", "arnlu", "score", path)
        arnlu.convert_file(path, table := path.with_suffix(".csv"))
        return lambda: run_python("-m", "arnlu", "convert", "--from", "csv", table, "-o", tmp_path / "out")

    contenders = {f"{copies * len(rows):,} rows": contender(copies) for copies in (1, 10)}
    for name, usage in race(benchmark, contenders, rounds=1).items():
        report(f"{command}, SLURP", name, usage.cpu_seconds, MB=round(usage.megabytes))

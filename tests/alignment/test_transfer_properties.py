"""What holds for every row, whatever its text."""

import copy
import random
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive import with_errors

import arnlu

PIECES = [
    "a",
    "the",
    "uh",
    "Oleg",
    "olek",
    "US",
    "u",
    "s",
    "'s",
    "20",
    "twenty",
    "one",
    "oh",
    "$",
    "5.50",
    "%",
    "10:30",
]
PIECES += [
    "million",
    "dollars",
    "double",
    "May",
    "<unk>",
    ".",
    ",",
    "-",
    "İ",
    "ß",
    "\u0301",
    "北",
    "京",
    "👍🏽",
    "½",
    "ﷺ",
    "ـ",
]
texts = st.lists(st.sampled_from(PIECES + [" "] * 20) | st.characters(exclude_categories=["Cs"]), max_size=30).map(
    "".join
)


@st.composite
def rows(draw):
    text = draw(texts.filter(bool))
    cut, resume = sorted(draw(st.tuples(*[st.integers(0, len(text))] * 2)))
    asr = draw(texts | texts.map(lambda middle: text[:cut] + middle[:8] + text[resume:].lower()))
    bounds = draw(st.lists(st.sets(st.integers(0, len(text)), min_size=2, max_size=2).map(sorted), max_size=6))
    return {"text": text, "asr": asr, "entities": [{"start": start, "end": end, "label": "X"} for start, end in bounds]}


def check_structure(row):
    entities, spans = row["entities"], row["asr_entities"]
    assert sorted(entry["source"] for entry in spans + row["dropped"]) == list(range(len(entities)))
    for span in spans:
        assert 0 <= span["start"] < span["end"] <= len(row["asr"])
        assert 0 <= span["score"] <= 1
    for first, second in permutations(spans, 2):
        a, b = entities[first["source"]], entities[second["source"]]
        if a["end"] <= b["start"]:
            assert first["end"] <= second["start"]
        if a["start"] <= b["start"] and b["end"] <= a["end"]:
            assert first["start"] <= second["start"] <= second["end"] <= first["end"]


@settings(max_examples=500)
@given(rows(), st.sampled_from([{}, {"min_score": 0}, {"min_score": 0, "language": "zh"}, {"rule": "paper"}]))
def test_every_entity_is_accounted_for_and_structure_is_kept(row, options):
    before = copy.deepcopy(row)
    check_structure(arnlu.align([row], **options)[0])
    assert row == before


@pytest.mark.parametrize(
    ("text", "asr", "bounds", "options"),
    [
        (  # the last lies within three that cross one another
            'gs account", "intent": "check_balance", "entdollars label": "account"}], "asr": "how m,uch of himies": '
            '[{"start": 17, "end": 25, "label": "account"}], "asr":%',
            'dollars s": [{"start": 18, "end\x15macond"}',
            [(104, 152), (32, 132), (97, 155), (105, 110)],
            {"language": "de", "min_score": 0},
        ),
        (  # two labels on one mention
            ': <<<uh <<<<<<{{{{{{s{{{{{{{{{{{{{{{{{{{{{{{{s", "grt": '
            + "fifth " * 11
            + 'df"""18-en-'
            + "fifth " * 5
            + "g"
            + "fifth " * 7
            + '"how {"chm',
            "uh " + "fifth " * 23,
            [(34, 140), (64, 135), (34, 140), (100, 135)],
            {"rule": "paper", "min_score": 0.75},
        ),
    ],
)
def test_structure_is_kept_where_fuzzing_found_it_lost(text, asr, bounds, options):
    entities = [{"start": start, "end": end, "label": "X"} for start, end in bounds]
    check_structure(arnlu.align([{"text": text, "asr": asr, "entities": entities}], **options)[0])


@given(rows())
def test_identical_text_keeps_every_span(row):
    (aligned,) = arnlu.align([{**row, "asr": row["text"]}])
    assert [{key: span[key] for key in ("start", "end", "label")} for span in aligned["asr_entities"]] == row[
        "entities"
    ]


def long_row(words, heard, step):
    starts = [0]
    for word in words:
        starts.append(starts[-1] + len(word) + 1)
    entities = [{"start": starts[i], "end": starts[i + 1] - 1, "label": "X"} for i in range(0, len(words), step)]
    return {"text": " ".join(words), "asr": " ".join(heard), "entities": entities}


@pytest.mark.parametrize("rule", ["spoken", "paper"])
def test_a_long_recording_is_cut_at_landmarks_without_losing_mentions(rule):
    chooser = random.Random(0)
    vocabulary = ["".join(chooser.choices("bdgklmnprst", k=6)) for _ in range(800)]
    stretches = [(f"Name{number}x", chooser.choices(vocabulary, k=99)) for number in range(300)]
    words = [word for name, rest in stretches for word in (name, *rest)]
    heard = [
        word
        for name, rest in stretches
        for word in (name, *rest[:3], *with_errors(rest[3:-3], 0.2, vocabulary, chooser), *rest[-3:])
    ]
    (row,) = arnlu.align([long_row(words, heard, 100)], rule=rule)
    assert [row["asr"][span["start"] : span["end"]] for span in row["asr_entities"]] == [name for name, _ in stretches]


@pytest.mark.parametrize("rule", ["spoken", "paper"])
@pytest.mark.parametrize(
    ("words", "heard"),
    [
        ([f"a{number}" for number in range(8000)], [f"b{number}" for number in range(7000)]),
        (["la"] * 9000, ["la", "le"] * 4000),
        (["x" * 5000, "9" * 5000], ["x" * 4999, "9" * 4000 + ".5"]),
        (["one", "two"], ["uh", "three"] * 9000),
    ],
    ids=["unrelated", "repetitive", "huge words", "lopsided"],
)
def test_awkward_texts(words, heard, rule):
    check_structure(arnlu.align([long_row(words, heard, max(1, len(words) // 100))], rule=rule, min_score=0)[0])

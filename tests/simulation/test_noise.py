import random
from collections import Counter

import pytest
from helpers import marked_row, read_rows, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import arnlu
from arnlu.simulation.simulator import Run, Simulator

PLAIN = [
    "please play {the weather report} for {tomorrow morning}",
    "wake me up at {seven thirty} on {friday}",
    "send {twenty five dollars} to {margaret} before the meeting",
    "what is the quickest way to {the railway station}",
]
WRITTEN = [
    "Book a table for {4} at {Luigi}'s, {8:30} tonight.",
    "Revenue in the {U.S.} rose {12%} to {${40} million}!",
    '"{Zoë}" isn\'t coming - call {her {mother}}?',
]


def rows_of(sentences, count):
    rows = (marked_row(sentences[number % len(sentences)], "") for number in range(count))
    return [{"text": row["text"], "entities": row["entities"]} for row in rows]


def heard_as(text, count=600, **options):
    return Counter(row["asr"] for row in arnlu.noise([{"text": text}] * count, restyle=0, **options))


def shares(rows):
    rates = arnlu.wer(rows, normalise=True)
    errors = rates.substitutions, rates.deletions, rates.insertions
    return [count / sum(errors) for count in errors]


@pytest.mark.parametrize("sentences", [PLAIN, WRITTEN])
@pytest.mark.parametrize("wer", [0.03, 0.2, 0.6])
@pytest.mark.parametrize("count", [30, 6000])
def test_the_rate_is_the_one_asked_for(sentences, wer, count):
    assert arnlu.wer(arnlu.noise(rows_of(sentences, count), wer=wer)).wer == pytest.approx(wer, abs=0.02)


@pytest.mark.parametrize("sentence", ["please book a table for two ", "请把明天早上的闹钟设到七点"])
def test_a_long_row_gets_the_rate_and_keeps_its_entities(sentence):
    text = sentence * 3000
    (row,) = arnlu.noise([{"text": text, "entities": [{"start": 0, "end": len(text) - 1, "label": "all"}]}])
    assert arnlu.wer([row], normalise=True).wer == pytest.approx(0.2, abs=0.01)
    assert [(span["source"], span["end"] > len(row["asr"]) - 30) for span in row["asr_entities"]] == [(0, True)]
    assert row["dropped"] == []


def test_a_rate_of_zero_changes_nothing():
    for row in arnlu.noise(rows_of(PLAIN + WRITTEN, 70), wer=0):
        assert row["asr"] == row["text"]
        assert [(span["start"], span["end"]) for span in row["asr_entities"]] == [
            (span["start"], span["end"]) for span in row["entities"]
        ]


@pytest.mark.parametrize(
    "text", ["请把明天早上的闹钟设到七点", "поставь будильник на завтра утром", "stell den wecker für morgen früh"]
)
def test_other_languages_get_the_rate_and_no_english(text):
    rows = arnlu.noise([{"text": text}] * 300, wer=0.3, restyle=0)
    assert arnlu.wer(rows, normalise=True).wer == pytest.approx(0.3, abs=0.02)
    assert {"the", "and", "uh", "okay"}.isdisjoint(" ".join(row["asr"] for row in rows).split())


def test_errors_sound_alike_and_words_split_merge_and_go():
    heard = heard_as("ice cream tonight", 3000, wer=0.4)
    assert any({"crime", "green", "creep"} & {*text.split()} for text in heard)
    assert any("to night" in text for text in heard)
    assert heard["cream tonight"] and heard["ice cream"]
    assert any(text.endswith(" ice cream tonight") for text in heard)
    assert any("another" in text for text in heard_as("an other day", wer=0.5))


def test_edges_are_lost_more_often_than_the_middle():
    words = "monday tuesday wednesday thursday friday saturday sunday"
    rows = arnlu.noise([{"text": words}] * 3000, wer=0.2)
    lost = Counter(
        word.reference
        for pair in arnlu.align_words([words] * 3000, [row["asr"] for row in rows])
        for word in pair
        if word.edit == "D"
    )
    assert min(lost["monday"], lost["sunday"]) > 1.2 * lost["thursday"]


@pytest.mark.parametrize(
    ("gold", "asr", "entities"),
    [
        (
            "Pay {$40}, or {12%}, by {May 3rd}!",
            "pay forty dollars or twelve percent by may third",
            ["forty dollars", "twelve percent", "may third"],
        ),
        ("wake me at {seven thirty} on the {twenty first}", "Wake me at 7:30 on the 21st.", ["7:30", "21st"]),
        ("that one costs {two hundred}", "That one costs two hundred.", ["two hundred"]),
        ("{seven} {thirty}", "Seven thirty.", ["Seven", "thirty"]),
        ("Ask {Zoë}'s {ÉCOLE}.", "ask zoë's école", ["zoë", "école"]),
    ],
)
def test_restyling_gives_the_other_form(gold, asr, entities):
    (row,) = arnlu.noise([marked_row(gold, "")], wer=0, restyle=1)
    assert row["asr"] == asr
    assert [asr[span["start"] : span["end"]] for span in row["asr_entities"]] == entities


def test_labels_cover_exactly_what_their_words_became():
    """Each word is misheard in a way of its own, so the output shows which words came from the entity."""
    inner, outer = {"red": "rex", "fox": "rax rux"}, {"go": "goo", "on": "own", "now": "new nu"}
    pairs = [{"text": word, "asr": asr} for word, wrong in (inner | outer).items() for asr in [word, wrong, ""] * 2000]
    entity_words = {*inner, *" ".join(inner.values()).split()}
    seen = set()
    for row in arnlu.noise(rows_of(["go on {red fox} now"], 300), learn_from=pairs, wer=0.6, restyle=0):
        expected = " ".join(word for word in row["asr"].split() if word in entity_words)
        assert [row["asr"][span["start"] : span["end"]] for span in row["asr_entities"]] == [expected] * bool(expected)
        assert row["dropped"] == [{"source": 0, "reason": "deleted"}] * (not expected)
        seen.add(expected)
    assert seen >= {"", "red fox", "fox", "rex", "red rax rux"}


@pytest.fixture(scope="module")
def simulator():
    return Simulator(PLAIN)


@settings(max_examples=300)
@given(
    st.data(),
    st.text("ab the 7$'.,-İß中😀\u0301\n", min_size=1, max_size=30),
    st.integers(0, 9),
    st.sampled_from([0, 1]),
)
def test_any_spans_stay_in_order_and_in_bounds(simulator, data, text, seed, restyle):
    edges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted).map(tuple)
    spans = data.draw(st.lists(edges, max_size=4))
    (asr,), (carried,) = Run(simulator, 0.6, restyle, [seed]).hear([text], [spans])
    kept = [(old, new) for old, new in zip(spans, carried, strict=True) if new != (0, 0)]
    for old, new in kept:
        assert 0 <= new[0] < new[1] <= len(asr)
        for other_old, other_new in kept:
            if old[1] <= other_old[0]:
                assert new[1] <= other_new[0]
            if old[0] <= other_old[0] and other_old[1] <= old[1] and text[slice(*other_old)].isalnum():
                assert new[0] <= other_new[0]


def test_a_learnt_profile_has_the_recognisers_confusions_shares_and_rate():
    chooser, pairs = random.Random(0), []
    for row in rows_of(PLAIN, 2000):
        words = [word for word in row["text"].split() if word != "the" or chooser.random() < 0.4]
        asr = " ".join(words).replace("margaret", chooser.choice(["margaret", "market", "mar grit"]))
        pairs.append({"text": row["text"], "asr": chooser.choice(["", "", "erm "]) + asr})
    rows = arnlu.noise(rows_of(PLAIN, 2000), learn_from=pairs, restyle=0)
    assert arnlu.wer(rows).wer == pytest.approx(arnlu.wer(pairs).wer, abs=0.005)
    assert shares(rows) == pytest.approx(shares(pairs), abs=0.05)
    words = Counter(word for row in rows for word in row["asr"].split())
    assert min(words["market"], words["grit"], words["erm"]) > 100
    assert words["station"] > 480


def test_bursts_are_learnt():
    words = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905

    def run_length(burst):
        chooser, pairs = random.Random(0), []
        for _ in range(500):
            start = chooser.randrange(10)
            wrong = range(start, start + 3) if burst else chooser.sample(range(12), 3)
            pairs.append(
                {
                    "text": " ".join(words),
                    "asr": " ".join("x" if at in wrong else word for at, word in enumerate(words)),
                }
            )
        rows = arnlu.noise(pairs, learn_from=pairs, restyle=0)
        runs = (
            arnlu.align_words([row["text"] for row in rows], [row["asr"] for row in rows])
            .edits.replace(b"=", b" ")
            .split()
        )
        return sum(map(len, runs)) / len(runs)

    assert run_length(True) > 1.6 * run_length(False)


def test_the_command_is_seeded_and_matches_the_function(cli, tmp_path):
    rows = [
        {**row, "asr": "old", "nbest": ["older"], "prediction": {}, "note": None, "big": 10**30}
        for row in rows_of(PLAIN, 5100)
    ]
    source = write_rows(tmp_path / "in.jsonl", [*rows, {"text": ""}])
    assert "in 5,101 rows" in cli("noise", source, "-o", tmp_path / "a", "--wer", 0.3, "--seed", 4).stderr
    written = read_rows(tmp_path / "a")
    assert written == arnlu.noise(read_rows(source), wer=0.3, seed=4) != arnlu.noise(source, wer=0.3, seed=5)
    assert written[0].keys() == {"text", "entities", "asr", "asr_entities", "dropped", "note", "big"}
    assert written[-1] == {"text": "", "asr": ""}


def test_mistakes_are_explained(refused, tmp_path):
    clean, out = write_rows(tmp_path / "in.jsonl", [{"text": "a b", "asr": "a b"}]), tmp_path / "out"
    assert "Write 20% as 0.2" in refused("noise", clean, "-o", out, "--wer", 20)
    assert "no errors to learn from" in refused("noise", clean, "-o", out, "--learn-from", clean)
    assert 'line 1: the row has no "text"' in refused("noise", write_rows(clean, [{"asr": "a"}]), "-o", out)
    outside = write_rows(clean, [{"text": "a", "entities": [{"start": 0, "end": 5, "label": "x"}]}])
    assert "entity 0 ends at 5" in refused("noise", outside, "-o", out)
    assert not out.exists()

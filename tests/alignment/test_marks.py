"""Marks that are spoken or that change a value stay with it, and values are compared by what was said."""

import random
from itertools import combinations
from types import SimpleNamespace

import pytest
from helpers import marked_row, transferred
from num2words import num2words

import arnlu
from arnlu import _core
from arnlu.alignment.mentions import marked_word_spans, word_spans, written_words
from arnlu.alignment.spoken import same_speech, spoken_form
from arnlu.alignment.words import plain_words
from arnlu.tokenization.words import tokenise

MINUS, EN_DASH = "\u2212", "\u2013"

SAME_VALUE = [
    ("-5", "minus five"),
    ("-5", "negative five"),
    ("-5", "minus 5"),
    (f"{MINUS}18", "minus eighteen"),
    (f"{EN_DASH}18", "minus eighteen"),
    ("+5", "plus five"),
    (".5", "point five"),
    (".5", "0.5"),
    ("-.25", "minus point two five"),
    ("-3.5%", "minus three point five per cent"),
    ("-$40", "minus forty dollars"),
    ("$-40", "minus forty dollars"),
    ("$.50", "fifty cents"),
    ("$1", "one dollar"),
    ("$5 million", "five million dollars"),
    ("$5M", "5 million dollars"),
    ("2,000,000", "2 million"),
    ("1,000", "1000"),
    ("105", "a hundred and five"),
    ("2020", "two thousand and twenty"),
    ("1980s", "nineteen eighties"),
    ("May 5", "may fifth"),
    ("3/14/2021", "march fourteenth twenty twenty one"),
    ("07:30", "7:30"),
    ("7:30 pm", "seven thirty pm"),
    ("7:30pm", "seven thirty p m"),
    ("9 pm", "nine p m"),
    ("0730", "oh seven thirty"),
    ("10:00", "ten o'clock"),
    ("-18°", "minus eighteen degrees"),
    ("5-10", "five to ten"),
    ("1/2", "one half"),
    ("3/4", "three over four"),
    ("<5", "less than five"),
    ("#12", "number twelve"),
    ("#travel", "hashtag travel"),
    ("*67", "star six seven"),
    ("C#", "c sharp"),
    ("C++", "c plus plus"),
    ("O-", "o negative"),
    (".NET", "dot net"),
    ("@ana_b", "at ana underscore b"),
    ("ida_rey@example.org", "ida underscore rey at example dot org"),
    ("ida.rey-lund+news@example.co.uk", "ida dot rey dash lund plus news at example dot co dot uk"),
    ("example.org/help", "example dot org forward slash help"),
    ("192.168.0.1", "one ninety two dot one sixty eight dot zero dot one"),
    ("+44 20", "plus four four two oh"),
    ("AB-12", "a b dash one two"),
    ("EC2N 4AY", "echo charlie two november four alpha yankee"),
    ("XW9", "x-ray whisky nine"),
    ("KLM", "kilo lima mike"),
    ("14mm", "fourteen mm"),
    ("14mm", "fourteen millimetres"),
    ("5 mm", "five millimeters"),
    ("10um", "ten um"),
    ("10 um", "ten microns"),
    ("2Ah", "two ah"),
    ("2 Ah", "two amp hours"),
    ("5kg", "five kilograms"),
]

DIFFERENT_VALUES = [
    ["5", "-5", "+5", ".5", "-.5", "5%", "$5", "-$5", "€5", "5th", "#5", "<5", ">5", "05", "5°"],
    ["five", "minus five", "point five", "fifth", "five dollars", "five percent"],
    ["1930", "19:30", "19.30", "19 30", "19/30", "7:30"],
    ["21", "20 1", "2.1", "2/1", "2-1"],
    ["3.1", "3.10"],
    ["1e5", "1e-5"],
    ["$5 million", "five million", "five million euros"],
    ["$0.40", "€0.40", "forty"],
    ["C", "C#", "C++"],
    ["O", "O-", "O+"],
    ["a.bc@de.fg", "a_bc@de.fg", "a-bc@de.fg", "abc@de.fg", "a+bc@de.fg", "a bc de fg"],
    ["I", "India"],
    ["facebook", "face book"],
    ["5 mm", "5 um", "5"],
]


@pytest.mark.parametrize(("written", "spoken"), SAME_VALUE)
def test_a_value_is_transferred_whole_and_compares_equal(written, spoken):
    for said, heard in ((written, spoken), (spoken, written)):
        assert transferred(f"please note {{{said}}} for later", f"Please note {heard} for later.") == [heard]
        assert same_speech(said, heard)


@pytest.mark.parametrize("values", DIFFERENT_VALUES)
def test_different_values_differ(values):
    assert [pair for pair in combinations(values, 2) if same_speech(*pair) or same_speech(*reversed(pair))] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"from -5 to (-3), x={MINUS}2 or .5", f"from -5 to -3 x {MINUS}2 or .5"),
        ("5-10, 5%-8%, $5-$9, COVID-19, 5 - 3, well--5", "5 10 5% 8% $5 $9 covid 19 5 3 well 5"),
        ("It ended...5 came. The end.Next, No.5", "it ended 5 came the end next no 5"),
        ("I- I use C#, and/or U.S. e-mail at 9 p.m.", "i i use c# and or u s e mail at 9 p m"),
        ("See https://a-b.example.org/x_y.", "see https://a-b.example.org/x_y"),
        ("调到-18度 3月-5月", "调到-18度 3月 5月"),
    ],
)
def test_only_the_marks_of_values_are_kept(text, expected):
    assert plain_words(text) == expected


def test_a_misheard_sign_stays_in_the_span_and_lowers_the_score():
    for gold, asr, expected in [("go to {5} now", "go to -5 now", "-5"), ("go to {-5} now", "go to 5 now", "5")]:
        (span,) = arnlu.align([marked_row(gold, asr)])[0]["asr_entities"]
        assert asr[span["start"] : span["end"]] == expected
        assert span["score"] < 1


def test_a_filler_after_a_number_is_no_unit():
    assert transferred("we need {12} chairs", "we need twelve um chairs") == ["twelve"]


def test_part_of_an_address_is_transferred():
    assert transferred("at {Acme}.com today", "at acme dot com today") == ["acme"]
    assert transferred("at {acme} dot com today", "at Acme.com today") == ["Acme"]


def test_a_span_does_not_end_on_a_mark_that_joins_it_to_its_neighbour():
    assert transferred("open {twenty four} seven", "Open 24/7") == ["24"]
    assert transferred("at number {three} today", "At #3 today") == ["3"]


def test_a_sign_is_kept_in_another_language():
    assert transferred("stell auf {-5} Grad", "stell auf minus fünf grad", language="de") == ["minus fünf"]


@pytest.mark.parametrize(
    ("text", "asr", "wer"),
    [
        ("cool it to -8", "cool it to 8", 1 / 4),
        ("we have sixty three seats", "We have 63 seats.", 0),
        ("we have 63 seats", "we have sixty three beets", 1 / 4),
        ("we have sixty three seats", "we have 64 seats", 2 / 5),
        ("from 120 to 120", "from one hundred twenty to one twenty", 0),
    ],
)
def test_the_rate_counts_the_gold_words_as_written(text, asr, wer):
    assert arnlu.wer([{"text": text, "asr": asr}], normalise=True).wer == pytest.approx(wer)
    assert arnlu.align_words([text], [asr], normalise=True).wer == pytest.approx(wer)


def test_a_phrase_that_is_said_alike_has_no_errors_anywhere():
    rates = arnlu.wer([marked_row("pay {$25} by {june first}", "pay twenty five dollars by June 1st")], normalise=True)
    assert (rates.cer, rates.characters, rates.confusions) == (0, 21, [])
    assert [(label.words, label.wer, label.cer) for label in rates.by_label.values()] == [(1, 0, 0), (2, 0, 0)]
    aligned = arnlu.align_words(["25 or sixty one", "a"], ["twenty five or 61", "b"], normalise=True)
    assert aligned.edits == b"====S"
    assert [word.hypothesis for word in aligned[0]] == ["twenty five", "or", "61", ""]
    assert aligned[1][0].hypothesis == "b"


def test_spoken_form():
    assert spoken_form("Don't pay -$5M, Zoë!") == "dont pay minus five million dollars zoe"
    assert spoken_form("105") == spoken_form("a hundred and five") == "one hundred five"
    assert spoken_form("105", like="one oh five") == "one zero five"


def test_a_model_reads_bare_words_and_answers_with_their_marks():
    text = f"Set -18, {MINUS}$4 or .5 in C# for 5-10"
    assert [text[start:end] for start, end in word_spans(text)] == "Set 18 $ 4 or 5 in C for 5 10".split()  # noqa: SIM905
    marked = ["Set", "-18", f"{MINUS}$", f"{MINUS}$4", "or", ".5", "in", "C#", "for", "5", "10"]
    assert [text[start:end] for start, end in marked_word_spans(text)] == marked

    encoder = SimpleNamespace(word_ids=lambda words: [list(word.encode()) for word in words])
    (sentence,) = tokenise(encoder, [text], as_written=False)
    assert sentence.words == marked_word_spans(text)
    assert bytes(sentence.ids) == b" set 18 $4 or 5 in c for 5 10"


def random_value(chooser):
    """A value as it is written, and as it is said by a reader that shares no code with arnlu."""

    def number():
        value = chooser.choice([chooser.randrange(10), chooser.randrange(100), chooser.randrange(10**6)])
        return str(value), num2words(value).replace(",", "")

    def digits(count):
        written = "".join(chooser.choices("123456789", k=count))
        return written, " ".join(num2words(digit) for digit in written)

    def name():
        return [chooser.choice(["ida", "rey", "lund"])] * 2

    def one_of(*options):
        return chooser.choice(options)

    sign = one_of(("", ""), ("-", "minus"), (MINUS, "minus"), ("+", "plus"))
    point, dot = (".", "point"), (".", "dot")
    link = one_of(dot, ("_", "underscore"), ("-", "dash"), ("+", "plus"))
    letter = one_of(("S", "sierra"), ("T", "tango"), ("Z", "zulu"))
    parts = one_of(
        [sign, number()],
        [sign, number(), point, digits(chooser.randint(1, 3))],
        [sign, point, digits(2)],
        [sign, number(), ("%", "percent")],
        [sign, ("$", ""), number(), ("", "dollars")],
        [name(), link, name(), ("@", "at"), name(), dot, ("org", "org")],
        [letter, one_of(("K", "kilo"), ("R", "romeo")), digits(2)],
        [number(), ("/", "slash"), number()],
    )
    return "".join(written for written, _ in parts), " ".join(spoken for _, spoken in parts if spoken)


def test_any_value_survives_noise_transfer_and_scoring_and_equals_no_other():
    chooser = random.Random(0)
    values = [random_value(chooser) for _ in range(250)]
    rows = [marked_row(f"please note {{{form}}} for later", "") for value in values for form in value]
    for forms, row in zip((value for value in values for _ in value), arnlu.noise(rows, wer=0, restyle=1), strict=True):
        (carried,) = row["asr_entities"]
        restyled = row["asr"][carried["start"] : carried["end"]]
        assert any(same_speech(restyled, form) for form in forms), (restyled, forms)
        assert arnlu.wer([row], normalise=True).wer == 0, row
        (aligned,) = arnlu.align([row])[0]["asr_entities"]
        assert row["asr"][aligned["start"] : aligned["end"]] == restyled

    for written, spoken in values:
        assert transferred(f"please note {{{written}}} for later", f"please note {spoken} for later") == [spoken]
        assert transferred(f"please note {{{spoken}}} for later", f"Please note {written} for later.") == [written]
        assert same_speech(written, spoken) and same_speech(spoken, written), (written, spoken)

    for first, second in combinations(values, 2):
        if first[1] != second[1]:
            assert not any(same_speech(one, other) for one in first for other in second), (first, second)
    assert len({written_words(written) for written, _ in values}) == len({spoken for _, spoken in values})


@pytest.mark.parametrize(
    ("text", "restyled"),
    [
        (
            "Pay $5 million, 20-5 or 555-0142.",
            "pay five million dollars twenty to five or five hundred fifty five dash zero one four two",
        ),
        ("set it to minus twelve", "Set it to -12."),
        ("ten minus five is three point five", "10 minus 5 is three point five."),
    ],
)
def test_restyling_keeps_values(text, restyled):
    assert arnlu.noise([{"text": text}], wer=0, restyle=1)[0]["asr"] == restyled


def test_an_error_never_leaves_half_of_a_value_outside_its_entity():
    rows = arnlu.noise([marked_row("set the freezer to {-18} degrees", "")] * 400, wer=0.5)
    for row in rows:
        rest = row["asr"]
        for span in row["asr_entities"]:
            rest = rest[: span["start"]] + rest[span["end"] :]
        assert "-" not in rest and "18" not in rest
    assert not any("18" in row["asr"].split() for row in rows)


def test_spans_outside_the_text_are_refused_by_the_core():
    with pytest.raises(ValueError, match="outside"):
        _core.add_edge_marks("ab", [(1, 3)])

"""In each case the braces on the ASR side mark the spans that are expected."""

import random

import pytest
from helpers import marked_row, transferred
from num2words import num2words

import arnlu


def expected_spans(marked):
    row = marked_row(marked, "")
    return row["text"], [(entity["start"], entity["end"]) for entity in row["entities"]]


def check(gold, heard, **options):
    asr, expected = expected_spans(heard)
    (row,) = arnlu.align([marked_row(gold, asr)], **options)
    assert [(span["start"], span["end"]) for span in row["asr_entities"]] == expected, transferred(gold, asr, **options)


SAME_SPEECH = [
    ("sales of {$33 million} this year", "sales of {thirty three million dollars} this year"),
    ("it was {$1.5 billion} then", "it was {one and a half billion dollars} then"),
    ("costs {$1.25} each", "costs {one dollar and twenty five cents} each"),
    ("only {$0.40} a share", "only {forty cents} a share"),
    ("raised {$5M} today", "raised {five million dollars} today"),
    ("about {€200} more", "about {two hundred euros} more"),
    ("pay {$100} now", "pay {a hundred bucks} now"),
    ("up {12.5%} overall", "up {twelve point five percent} overall"),
    ("up {0.3%} overall", "up {point three per cent} overall"),
    ("from {27} to {30%} now", "from {twenty seven} to {thirty percent} now"),
    ("in {2019}, {20} stores", "in {twenty nineteen} {twenty} stores"),
    ("in {2020} {21} stores", "in {twenty twenty} {twenty one} stores"),
    ("back in {2005} we", "back in {two thousand and five} we"),
    ("back in {1905} we", "back in {nineteen oh five} we"),
    ("music of the {80s} please", "music of the {eighties} please"),
    ("we have {1,250} staff", "we have {twelve hundred fifty} staff"),
    ("we have {2,000,000} users", "we have {2 million} users"),
    ("the {21st} floor", "the {twenty first} floor"),
    ("due {May 5} at noon", "due {may fifth} at noon"),
    ("due the {5th of May} at noon", "due the {fifth of may} at noon"),
    ("due {3/14/2021} at noon", "due {march fourteenth twenty twenty one} at noon"),
    ("meet at {7:05 pm} there", "meet at {seven oh five p m} there"),
    ("meet at {10:00} there", "meet at {ten o'clock} there"),
    ("meet at {10:30} there", "meet at {half past ten} there"),
    ("meet at {17:45} there", "meet at {quarter to six} there"),
    ("dial {555-0142} now", "dial {five five five oh one four two} now"),
    ("room {4471} please", "room {double four seven one} please"),
    ("the {Q3} results", "the {q three} results"),
    ("a {phase III} trial", "a {phase three} trial"),
    ("the {U.S.} market", "the {us} market"),
    ("the {US} market", "the {u s} market"),
    ("our {CEO} said", "our {c e o} said"),
    ("with {AT&T} today", "with {a t and t} today"),
    ("with {JP Morgan} today", "with {JPMorgan} today"),
    ("open {Facebook} now", "open {face book} now"),
    ("visit {example.com} now", "visit {example dot com} now"),
    ("ask {Dr. Lee} first", "ask {doctor lee} first"),
    ("at {McDonald's} today", "at {mcdonalds} today"),
    ("{Apple}'s results", "{apple} 's results"),
    ("{Apple}’s results", "{APPLE}'s results"),
    ("meet {José Núñez} there", "meet {jose nunez} there"),
    ("thanks {Stephen Phillips} for that", "thanks {steven filips} for that"),
    ("over to {Catherine} now", "over to {kathryn} now"),
]


@pytest.mark.parametrize(("written", "spoken"), SAME_SPEECH)
def test_written_to_spoken(written, spoken):
    check(written, spoken)


@pytest.mark.parametrize(("written", "spoken"), SAME_SPEECH)
def test_spoken_to_written(written, spoken):
    check(spoken, written.replace("{U.S.}", "{U.S}."))


@pytest.mark.parametrize("kind", ["cardinal", "ordinal", "year"])
def test_numbers_as_another_library_says_them(kind):
    chooser = random.Random(0)
    for _ in range(150):
        numbers = [
            chooser.randint(1100, 2099) if kind == "year" else int(10 ** chooser.uniform(0, 7)) for _ in range(2)
        ]
        written = [num2words(number, to="ordinal_num") if kind == "ordinal" else str(number) for number in numbers]
        spoken = [num2words(number, to=kind).replace(",", "") for number in numbers]
        frame = "it went from {{{}}} to {{{}}} last week"
        check(frame.format(*written), frame.format(*spoken))
        check(frame.format(*spoken), frame.format(*written))


@pytest.mark.parametrize(
    ("gold", "heard"),
    [
        ("over to {Oleg} now", "over to uh {olek} um now"),
        ("ask {Uma} about it", "ask um {ooma} about it"),
        ("ask {John Smith} now", "ask {jon uh smith} now"),
        ("go to the {ER} now", "go to a {er} now"),
        ("due {May 5} at noon", "due {the fifth of may} at noon"),
        ("about {15} stores", "about {fifty} stores"),
        ("{Bank of {America}} said", "{bank of {amerika}} said"),
        ("{Anna} met {Anna} and {Anna}", "{ana} met {anna} and {hanna}"),
        ("call {Mary} {Jones} now", "call {marie} {joans} now"),
        ("an anti{American} view", "an anti {american} view"),
        ("an anti{American} view", "an anty{amerikan} view"),
        ("write {C#} or {(Go)} daily", "Write {C#} or {Go} daily"),
    ],
)
def test_boundaries(gold, heard):
    check(gold, heard)


@pytest.mark.parametrize(
    ("gold", "asr", "reason"),
    [
        ("thank you {Ahmed} for that", "thank you for that", "deleted"),
        ("thank you {Uma} for that", "thank you um for that", "deleted"),
        ("fly to {Lisbon} today", "fly to <unk> today", "deleted"),
        ("fly to {Lisbon} today", "", "deleted"),
        ("fly to {Lisbon} today", "fly to grandfather today", "dissimilar"),
        ("well {...} yes", "well yes", "no_words"),
    ],
)
def test_drops(gold, asr, reason):
    (row,) = arnlu.align([marked_row(gold, asr)])
    assert (row["asr_entities"], row["dropped"]) == ([], [{"source": 0, "reason": reason}])


def test_a_deleted_repeat_does_not_take_its_twin():
    assert transferred("from {Paris} by train back to {Paris} again", "from by train back to paris again") == [
        None,
        "paris",
    ]


@pytest.mark.parametrize(
    ("gold", "heard"),
    [
        ("我想去{北京}看{张伟明}。", "嗯我想去{北京}看{章伟明}"),
        ("我想去{北京}看看", "我 想 去 {北 京} 看 看"),
        ("明日{トウキョウ}に行く", "明日は{とうきょう}に行く"),
        ("{ｶﾞｿﾘﾝ}を{１２}リットル", "{ガソリン}を{12}リットル"),
        ("在{2020}年开业", "在{二零二零}年开业"),
        ("ไป{เชียงใหม่}พรุ่งนี้", "จะไป{เชียงใหม่}พรุ่งนี้"),
        ("ذهب {مُحَمَّد} إلى {القاهرة}", "\u200fذهب {محمد} الى {القاهره}"),
        ("אני גר ב{ירושלים} היום", "אני גר ב{ירושלים} עכשיו"),
        ("मैं {दिल्ली} जा रहा हूँ", "मै {दिल्ली} जा रहा हूं"),
        ("{İstanbul}'a ve {İZMİR}'e git", "{istanbul}'a ve {i\u0307zmi\u0307r}'e git"),
        ("die {Hauptstraße} in {Köln}", "DIE {HAUPTSTRASSE} IN {KO\u0308LN}"),
        ("le {cafe\u0301}s de l'{Europe}", "les {café}s de l'{europe}"),
        ("j'ai {21} ans", "j'ai {vingt et un} ans"),
        ("le {21 mars} prochain", "le {vingt et un mars} prochain"),
        ("позвони {Наталье} завтра", "позвони {натальи} завтра"),
        ("😀 send {👩‍👩‍👧} to {Bo}", "send {👩‍👩‍👧} 😀😀 to {bo}"),
    ],
)
def test_any_script(gold, heard):
    check(gold, heard, language="xx")


def test_english_knowledge_is_behind_the_language():
    gold, asr = "wir haben {33} Leute", "wir hatten thirty three leuten"
    assert transferred(gold, asr, language="en-GB") == ["thirty three"]
    assert transferred(gold, asr, language="de") == [None]
    assert transferred("ich traf {Erk} gestern", "ich traf er gestern", language="de", min_score=0) == ["er"]
    assert transferred("ich traf {Erk} gestern", "ich traf er gestern", language="en", min_score=0) == [None]


def test_min_score_trades_recall_for_precision():
    gold, asr = "ask {Anna} or {Katherine} or {Bill} now", "ask anna or catrin or very now"
    assert transferred(gold, asr, min_score=0) == ["anna", "catrin", "very"]
    assert transferred(gold, asr) == ["anna", "catrin", None]
    assert transferred(gold, asr, min_score=1) == ["anna", None, None]


def test_an_entity_too_long_to_sound_out_is_placed_by_its_words():
    words = [f"w{number}" for number in range(6000)]
    heard = " ".join("oops" if number % 10 == 5 else word for number, word in enumerate(words))
    assert transferred(f"start {{{' '.join(words)}}} end", f"start {heard} end") == [heard]

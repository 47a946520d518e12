"""Numbers in the words of other languages: spelt, read, transferred, counted and written."""

import random

import pytest

import arnlu
from arnlu.alignment.written import same_value
from arnlu.languages.number_words import letters_of, number_words
from arnlu.languages.reader import TRIED_LANGUAGES, may_hold_number
from arnlu.values.written import learn_notation


def transferred(marked, asr, **options):
    """The words that the entity in square brackets moves onto, with its score."""
    start, end = marked.index("["), marked.index("]") - 1
    text = marked.replace("[", "").replace("]", "")
    (row,) = arnlu.align(
        [{"text": text, "asr": asr, "entities": [{"start": start, "end": end, "label": "X"}]}], **options
    )
    return next(((asr[found["start"] : found["end"]], found["score"]) for found in row["asr_entities"]), None)


@pytest.mark.parametrize("language", ["de", "es", "fr", "zh"])
def test_what_is_spelt_is_read_back(language):
    words, draw = number_words(language), random.Random(0)
    for number in (*range(130), *(draw.randrange(10**digits) for digits in range(3, 11) for _ in range(10))):
        assert words.read(letters_of(words.spell(number)[0])) == number


@pytest.mark.parametrize(
    ("language", "words"), [("de", "zwanzig drei"), ("es", "dos dos"), ("fr", "mille mille"), ("zh", "一百五")]
)
def test_words_that_only_add_up_are_no_number(language, words):
    assert number_words(language).read(letters_of(words)) is None


@pytest.mark.parametrize("language", TRIED_LANGUAGES)
def test_the_quick_check_lets_every_number_through(language):
    words = number_words(language)
    spelt = [form for number in (*range(1001), 2000, 10**6) for form in words.spell(number)]
    assert all(map(may_hold_number, (*spelt, *(form for day in range(1, 32) for form in words.ordinals(day)))))
    assert not may_hold_number("page number 18, Juan")


PAIRS = [
    ("es", "canal [5]", "canal cinco", "cinco"),
    ("fr", "volume [4]", "volume quatre", "quatre"),
    ("de", "Dreh das Radio auf [47] hoch", "dreh das radio auf siebenundvierzig hoch", "siebenundvierzig"),
    ("de", "Gleis [47]", "gleis sieben und vierzig", "sieben und vierzig"),
    ("de", "weck mich um [elf]", "Weck mich um 11.", "11"),
    ("de", "es sind [-3,5] Grad", "es sind minus drei komma fünf grad", "minus drei komma fünf"),
    ("de", "Termin um [7:30 Uhr] eintragen", "termin um halb acht eintragen", "halb acht"),
    ("de", "am [3. Mai] bitte", "am dritten mai bitte", "dritten mai"),
    ("de", "überweise [1.200 €]", "überweise tausendzweihundert euro", "tausendzweihundert euro"),
    ("es", "pon la calefacción a [21] grados", "pon la calefacción a veintiún grados", "veintiún"),
    ("es", "una mesa para [11]", "una mesa para once", "once"),
    ("es", "sube un [15%] el volumen", "sube un quince por ciento el volumen", "quince por ciento"),
    ("fr", "règle le four à [180] degrés", "règle le four à cent quatre-vingts degrés", "cent quatre-vingts"),
    ("fr", "il en faut [6]", "il en faut six", "six"),
    ("fr", "réveille-moi à [7h30]", "réveille moi à sept heures trente", "sept heures trente"),
    ("fr", "appelle le [soixante-dix-sept]", "appelle le 77", "77"),
    ("it", "imposta [42] minuti", "imposta quarantadue minuti", "quarantadue"),
    ("zh", "把空调调到[26]度", "把空调调到二十六度", "二十六"),
    ("zh", "订[两]张票", "订2张票", "2"),
    ("zh", "涨了[15%]左右", "涨了百分之十五左右", "百分之十五"),
    ("zh", "打给[1380]", "打给幺三八零", "幺三八零"),
    ("zh", "[2024]年的", "二零二四年的", "二零二四"),
]


@pytest.mark.parametrize(("language", "marked", "asr", "heard"), PAIRS)
def test_a_number_is_transferred_with_or_without_its_language(language, marked, asr, heard):
    assert transferred(marked, asr) == transferred(marked, asr, language=language) == (heard, 1)


@pytest.mark.parametrize(("language", "marked", "asr", "heard"), PAIRS)
def test_a_number_in_its_other_form_is_no_error(language, marked, asr, heard):
    row = {"text": marked.replace("[", "").replace("]", ""), "asr": asr}
    assert arnlu.wer([row], normalise=True).wer == arnlu.wer([row], normalise=True, language=language).wer == 0


def test_another_number_is_an_error_and_is_transferred_whole():
    marked, asr = "règle le chauffage sur [20] pour la nuit", "règle le chauffage sur vingt-trois pour la nuit"
    assert transferred(marked, asr)[0] == "vingt-trois"
    assert arnlu.wer([{"text": marked.replace("[20]", "20"), "asr": asr}], normalise=True).wer > 0


@pytest.mark.parametrize(
    ("marked", "asr"),
    [
        ("we met [11] times", "we met once times"),
        ("it is [11] in the film", "it is elf in the film"),
        ("[100] more", "cent more"),
    ],
)
def test_an_english_word_is_not_taken_for_a_foreign_number(marked, asr):
    assert transferred(marked, asr) == transferred(marked, asr, language="en")


@pytest.mark.parametrize("language", [None, "de", "fr", "zh", "ru", "sw"])
def test_any_mix_of_digits_marks_and_words_is_read(language):
    pieces = [
        *"0179.,:-−h%€¥°º ٣５²点十两",
        "  ",
        "00",
        "12",
        "9" * 20,
        "er",
        " Uhr",
        "zwei",
        "cent",
        "\u202f",
        "\u0301",
    ]
    draw = random.Random(0)
    texts = ["".join(draw.choices(pieces, k=draw.randint(1, 9))) for _ in range(600)]
    rows = [
        {"text": text, "asr": asr, "entities": [{"start": 0, "end": len(text), "label": "X"}]}
        for text, asr in zip(texts, reversed(texts), strict=True)
    ]
    for row in arnlu.align(rows, language=language):
        assert all(0 <= found["start"] < found["end"] <= len(row["asr"]) for found in row["asr_entities"])
        assert same_value(row["text"], row["asr"]) == same_value(row["asr"], row["text"])
    assert arnlu.wer(rows, normalise=True, language=language).wer > 0
    assert len(arnlu.noise(rows, restyle=1, language=language)) == len(rows)
    notation = learn_notation(dict.fromkeys([*texts[:50], "7", "7:30", "5%", "3.", "5 €"], 1), language or "es")
    assert all(notation.write(text, language or "es") for text in texts)


def test_chinese_is_transferred_by_its_pinyin():
    heard, score = transferred("导航到[张家界]", "导航到章佳街")
    assert heard == "章佳街" and 0.85 < score < 1
    assert transferred("导航到[張家界]", "导航到张家界")[0] == "张家界"
    assert transferred("给[李明]打电话", "给超市打电话") is None


@pytest.mark.parametrize(
    ("language", "values", "heard", "written"),
    [
        ("de", ["21", "achtzehn"], "minus dreiundzwanzig", "-23"),
        ("de", ["21", "19,5"], "zwanzig Komma fünf", "20,5"),
        ("de", ["1.200", "3.000"], "zweitausendvierhundert", "2.400"),
        ("de", ["neun uhr", "morgen früh"], "halb acht", "07:30"),
        ("de", ["7:15"], "acht Uhr zwanzig", "8:20"),
        ("de", ["12,50 €"], "drei euro fünfzig", "3,50 €"),
        ("de", ["zweiten"], "dritten", "3."),
        ("de", ["040-1234"], "null drei null neun acht sieben sechs", "030-9876"),
        ("de", ["21"], "zwanzig oder dreißig", "zwanzig oder dreißig"),
        ("de", ["Berlin", "Essen"], "Acht", "Acht"),
        ("es", ["10%"], "quince por ciento", "15%"),
        ("es", ["08:00"], "las siete y media", "07:30"),
        ("fr", ["4", "douze"], "quatre-vingt-dix-sept", "97"),
        ("fr", ["8h15"], "sept heures et quart", "07:15"),
        ("zh", ["二十"], "零下五", "-5"),
        ("zh", ["九点"], "七点半", "07:30"),
        ("zh", ["3.2"], "三点五", "3.5"),
    ],
)
def test_a_value_is_written_as_the_labels_are(language, values, heard, written):
    assert learn_notation(dict.fromkeys(values, 1), language).write(heard, language) == written
    assert same_value(heard, written)


def test_scores_read_numbers_in_any_language_and_marks_in_a_named_one():
    def value_f1(said, value, **options):
        entity = {"start": 0, "end": len(said), "label": "X"}
        row = {"text": said, "entities": [entity], "prediction": {"entities": [entity | {"value": value}]}}
        return arnlu.score([row], **options)["value_f1"].value

    assert value_f1("dreiundzwanzig", "23") == value_f1("1.200", "1200", language="de") == 1
    assert value_f1("1.200", "1200") == value_f1("dreiundzwanzig", "32", language="de") == 0


@pytest.mark.parametrize(("first", "second"), [("23", "zweiunddreißig"), ("1.200", "1200"), ("07:30", "halb sieben")])
def test_other_values_differ(first, second):
    assert not same_value(first, second)

"""Simulated errors and catalogues in other languages."""

import pytest

import arnlu
from arnlu import _core
from arnlu.simulation.vocabulary import word_counts

SENTENCES = {
    "de": "bitte stelle den wecker für morgen früh und mache das licht in der küche aus",
    "es": "por favor pon una alarma para mañana y apaga la luz de la cocina",
    "fr": "mets une alarme pour demain matin et éteins la lumière de la cuisine",
}


def pinyin(text):
    return [_core.pinyin(ord(character)) for character in text]


@pytest.mark.parametrize("language", SENTENCES)
def test_errors_are_words_of_the_language(language):
    said = set(SENTENCES[language].split())
    rows = arnlu.noise([{"text": SENTENCES[language]}] * 100, wer=0.3, restyle=0)
    wrong = [word for row in rows for word in row["asr"].split() if word not in said | {"<unk>"}]
    known = word_counts(language)
    assert len(set(wrong)) > 40
    assert sum(word in known for word in wrong) > 0.97 * len(wrong)


def test_chinese_errors_are_mostly_homophones():
    text = "明天早上提醒我给张经理打电话"
    rows = arnlu.noise([{"text": text}] * 200, wer=0.2, restyle=0)
    wrong = [character for row in rows for character in row["asr"] if character not in text]
    assert len(set(wrong)) > 30
    assert sum(syllable in pinyin(text) for syllable in pinyin(wrong)) > 0.5 * len(wrong)


@pytest.mark.parametrize(
    ("language", "text", "span", "heard"),
    [
        ("de", "Stell die Heizung auf 23 Grad.", (22, 29), "dreiundzwanzig grad"),
        ("fr", "attends vingt-cinq minutes", (8, 26), "25 minutes"),
        ("zh", "音量调到50", (4, 6), "五十"),
    ],
)
def test_restyling_changes_numbers_and_carries_their_labels(language, text, span, heard):
    entities = [{"start": span[0], "end": span[1], "label": "X"}]
    (row,) = arnlu.noise([{"text": text, "entities": entities}], wer=0, restyle=1, language=language)
    assert [row["asr"][found["start"] : found["end"]] for found in row["asr_entities"]] == [heard]


@pytest.mark.parametrize("others", [0, 3000])
def test_a_chinese_entry_is_found_by_its_sound_alone(others):
    filler = ["".join(chr(0x4E00 + (index * step) % 20000) for step in (7, 31, 101)) for index in range(others)]
    catalogue = arnlu.Catalogue(["张家界", "章家界", "石家庄", *filler], language="zh")
    assert [found[0].value for found in catalogue.search(["十佳装", "张家界", "章家界"])] == [
        "石家庄",
        "张家界",
        "章家界",
    ]


def test_correct_tells_the_language_and_mends_homophones():
    rows = arnlu.correct([{"asr": "帮我订一张去十佳装的票"}, {"asr": "今天天气怎么样"}], vocabulary=["石家庄", "天津"])
    assert [row["asr"] for row in rows] == ["帮我订一张去石家庄的票", "今天天气怎么样"]


def test_a_shared_ending_does_not_make_one_chinese_name_into_another():
    rows = arnlu.correct(
        [{"asr": "导航到洛阳市中心医院"}, {"asr": "给汪方打电话"}], vocabulary=["武汉市中心医院", "王芳"]
    )
    assert [row["asr"] for row in rows] == ["导航到洛阳市中心医院", "给王芳打电话"]


def test_an_entry_is_found_with_its_numbers_in_the_other_form():
    entries = ["Gleis 9", "Gleis 19", {"value": "DDF", "synonyms": ["Die drei Fragezeichen"]}]
    catalogue = arnlu.Catalogue(entries, language="de")
    found = [matches[0] for matches in catalogue.search(["gleis neunzehn", "die 3 fragezeichen"])]
    assert [(match.value, match.form) for match in found] == [
        ("Gleis 19", "Gleis 19"),
        ("DDF", "Die drei Fragezeichen"),
    ]
    assert len(catalogue.entries()) == 3

import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arnlu.errors import InputError, SettingsError
from arnlu.values import catalogue as catalogue_module
from arnlu.values import phonetics
from arnlu.values.catalogue import Catalogue, Entry
from arnlu.values.channel import Channel, edit_probs

CITIES = ["Moorpark", "Newark", "Leeds", "York", "Philadelphia", "Worcester", "Albuquerque", "Saint Louis"]
quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def invented_names(count, seed=0):
    rng = random.Random(seed)

    def word():
        return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(rng.randint(2, 4))).title()

    return list(dict.fromkeys(f"{word()} {word()}" for _ in range(count)))


@pytest.fixture(scope="module")
def crowded():
    return Catalogue([*invented_names(20_000), *CITIES])


def best(entries, text, **options):
    return Catalogue(entries, **options).search([text])[0][0]


@pytest.mark.parametrize(
    ("heard", "meant"),
    [
        ("more park", "Moorpark"),
        ("leads", "Leeds"),
        ("filler delphia", "Philadelphia"),
        ("wooster", "Worcester"),
        ("albert kirky", "Albuquerque"),
        ("LEEDS.", "Leeds"),
    ],
)
def test_a_misheard_value_is_found_in_a_short_list_and_in_a_long_one(heard, meant, crowded):
    match = best(CITIES, heard)
    assert (match.value, match.score > 0.5) == (meant, True)
    assert crowded.search([heard])[0][0].value == meant


@pytest.mark.parametrize("heard", ["Birmingham", "north york", "tomorrow morning", "Paris"])
def test_a_value_that_is_not_listed_scores_low(heard):
    assert best(CITIES, heard).score < 0.5


def test_unlisted_names_like_the_listed_ones_are_seldom_matched(crowded):
    unlisted = sorted(set(invented_names(300, seed=1)) - {entry.value for entry in crowded.entries()})
    assert sum(matches[0].score > 0.5 for matches in crowded.search(unlisted)) < 0.1 * len(unlisted)


@pytest.mark.parametrize(
    ("entry", "heard"),
    [
        ("7-Eleven", "seven eleven"),
        ("Seven Eleven", "7 eleven"),
        ("Room 215", "room two fifteen"),
        ("Room 215", "room two one five"),
        ("Room 215", "room two hundred and fifteen"),
        ("room two one five", "Room 215"),
        ("Vision 2020", "vision two thousand twenty"),
        ("21st Century", "twenty first century"),
        ("Um Qasr", "um qasr"),
        ("Leeds", "uh leeds"),
        ("Müller", "muller"),
    ],
)
def test_what_is_said_alike_is_rightly_heard(entry, heard):
    match = best([entry, "Room 216", "Vision 2030", "Qasr", *CITIES], heard)
    assert match.value == entry
    assert match.log_likelihood >= math.log(0.5)


@pytest.mark.parametrize(
    ("language", "entries", "heard"),
    [
        ("ru", ["Новосибирск", "Новороссийск", "Москва"], "нова сибирск"),
        ("zh", ["北京大学", "南京东路", "上海火车站"], "背京大学"),
        ("ko", ["서울역", "부산역", "강남구청"], "서울력"),
        ("de", ["Mönchengladbach", "München", "Gladbeck"], "mönchen glattbach"),
        ("ar", ["القاهرة", "الإسكندرية", "بيروت"], "القاهره"),
    ],
)
@pytest.mark.parametrize("others", [0, 2000])
def test_any_script_is_matched_by_its_letters(language, entries, heard, others):
    for code in language, "en":
        match = best(entries + invented_names(others), heard, language=code)
        assert (match.value, match.score > 0.5) == (entries[0], True)


def test_a_synonym_gives_its_value_once():
    london = {"value": "London", "synonyms": ["the big smoke", "big smoke"]}
    matches = Catalogue([london, "Leeds"]).search(["the pig smoke"])[0]
    assert [(match.value, match.form) for match in matches] == [("London", "the big smoke"), ("Leeds", "Leeds")]


def test_weights_decide_between_values_that_sound_alike():
    assert best([Entry("Steven", weight=50), "Stephen"], "stevan").value == "Steven"
    assert best(["Steven", Entry("Stephen", weight=50)], "stevan").value == "Stephen"
    assert best(["Leeds", "York", "Leeds", "Leeds"], "leeds").log_prior == pytest.approx(math.log(3 / 4))


def test_the_spelling_that_was_heard_wins_a_tie():
    found = Catalogue(["Muller", "Müller", "muller"]).search(["Muller", "Müller", "muller"])
    assert [matches[0].value for matches in found] == ["Muller", "Müller", "muller"]


@pytest.mark.parametrize("unlisted", [0, 0.2, 0.9])
def test_a_score_is_the_posterior_of_its_parts(unlisted):
    matches = Catalogue(CITIES).search(["new ark"], limit=len(CITIES), unlisted=unlisted)[0]
    joints = [(1 - unlisted) * math.exp(match.log_likelihood + match.log_prior) for match in matches]
    total = sum(joints) + unlisted * math.exp(matches[0].log_background)
    assert [match.score for match in matches] == pytest.approx([joint / total for joint in joints])


def naive_log_prob(said, heard, probs, combine):
    nothing, same = len(probs) - 1, len(probs)
    cells = {(0, 0): 1.0}
    for i in range(len(said) + 1):
        for j in range(len(heard) + 1):
            ways = []
            if i:
                ways.append(cells[i - 1, j] * probs[said[i - 1][1]][nothing])
            if j:
                ways.append(cells[i, j - 1] * probs[nothing][heard[j - 1][1]])
            if i and j:
                outcome = same if said[i - 1][0] == heard[j - 1][0] else heard[j - 1][1]
                ways.append(cells[i - 1, j - 1] * probs[said[i - 1][1]][outcome])
            if ways:
                cells[i, j] = combine(ways)
    return math.log(cells[len(said), len(heard)])


def test_likelihoods_differ_as_a_naive_edit_model_says():
    pronounce = Channel().compiled("en").pronounce
    letter_probs, phoneme_probs = edit_probs({}, phonetics.letters()), edit_probs({}, phonetics.phonemes())

    def naive(said, heard):
        (said_letters, said_phonemes), (heard_letters, heard_phonemes) = pronounce(said), pronounce(heard)
        by_letters = naive_log_prob(said_letters, heard_letters, letter_probs, max)
        by_phonemes = naive_log_prob(said_phonemes, heard_phonemes, phoneme_probs, sum)
        either = 3 * math.log((math.exp(by_letters / 3) + math.exp(by_phonemes / 3)) / 2)
        return 0.2 * by_letters + 0.42 * either - 0.2 * len(said_phonemes)

    entries = [*CITIES, *invented_names(10)]
    for heard in ["filler delphia", "a", "six knights thought", *invented_names(5, seed=2)]:
        matches = Catalogue(entries).search([heard], limit=len(entries))[0]
        offsets = [match.log_likelihood - naive(match.value, heard) for match in matches]
        assert len(offsets) == len(entries)
        assert max(offsets) - min(offsets) < 0.05


def test_the_index_loses_few_of_the_first_choices_of_a_full_scan():
    names = invented_names(3000)
    rng = random.Random(0)
    heard = ["".join(rng.choice("aeiotsn") if rng.random() < 0.2 else c for c in name) for name in names[:60]]
    catalogue = Catalogue(names)
    pairs = zip(catalogue.search(heard, limit=1), catalogue.search(heard, limit=len(names)), strict=True)
    assert sum(indexed[0].value == scanned[0].value for indexed, scanned in pairs) >= 59


def test_an_exact_entry_is_found_among_many_that_share_all_its_parts():
    entries = [f"item {number}" for number in range(11_000, 14_000)]
    catalogue = Catalogue(entries)
    wanted = entries[::111]
    assert [matches[0].value for matches in catalogue.search(wanted)] == wanted
    assert [matches[0].value for matches in catalogue.find([f"send {item} now" for item in wanted])] == wanted


def spans(catalogue, text, **options):
    return [(text[m.start : m.end], m.value) for m in catalogue.find([text], min_score=0.5, **options)[0]]


def test_find_gives_the_words_that_stand_for_an_entry():
    text = "From “filler delphia” to albuquerky's airport, and then home."
    assert sorted(spans(Catalogue(CITIES), text)) == [("albuquerky", "Albuquerque"), ("filler delphia", "Philadelphia")]


def test_find_leaves_ordinary_speech_alone(crowded):
    for catalogue in Catalogue(CITIES), crowded:
        assert spans(catalogue, "your work needs a new start and more time than we thought") == []


def test_find_prefers_the_longer_entry_that_is_all_there():
    assert spans(Catalogue(["York", "New York"]), "fly to new york today") == [("new york", "New York")]


def test_a_region_narrows_the_search_and_keeps_the_offsets():
    text = "from albuquerky to philadelfia"
    assert spans(Catalogue(CITIES), text, regions=[(16, 30)]) == [("philadelfia", "Philadelphia")]


def test_an_entry_is_found_wherever_it_lies_in_a_long_text():
    long_name = "The Royal Society for the Protection of Birds and Other Winged Creatures"
    catalogue = Catalogue([long_name, "Albuquerque", *invented_names(500)])
    heard = "the royal society for the protection of words and other wing creatures"
    for words in range(0, 40, 3):
        text = "we " * words + f"{heard} met in albuquerky" + " and so on" * 5
        assert sorted(spans(catalogue, text)) == [("albuquerky", "Albuquerque"), (heard, long_name)]


awkward_text = st.text(st.sampled_from("aeksxum '’-.$%&0129<>éßﬁ北京ж\u0301\ud800\0😀"), max_size=30)


@quick
@given(st.lists(awkward_text | st.text(max_size=8), max_size=40), awkward_text, st.sampled_from(["en", "zh"]))
def test_any_text_gives_ordered_probabilities_and_true_offsets(entries, text, language):
    catalogue = Catalogue(entries, language=language)
    searched, found = catalogue.search([text])[0], catalogue.find([text], min_score=1e-4)[0]
    assert sum(match.score for match in searched) <= 1 + 1e-9
    for matches in searched, found:
        assert [match.score for match in matches] == sorted((match.score for match in matches), reverse=True)
        for match in matches:
            assert match.value in entries
            assert 0 <= match.start < match.end <= len(text)
            assert 0 <= match.score <= 1
            assert math.isfinite(match.log_likelihood + match.log_prior + match.log_background)
    for at in range(len(text)):
        assert sum(match.score for match in found if match.start <= at < match.end) <= 1 + 1e-6


def test_the_longest_entry_and_text_are_handled():
    entry = "7" * 256
    catalogue = Catalogue([entry, "a"])
    assert catalogue.search([entry])[0][0].value == entry
    assert all(math.isfinite(match.log_likelihood) for match in catalogue.search(["ab " * 150])[0])
    assert catalogue.search(["word " * 10_000]) == [[]]


def test_nothing_to_compare_gives_no_matches():
    assert Catalogue([]).search(["leeds"]) == Catalogue([]).find(["leeds"]) == [[]]
    assert Catalogue(["", "...", "Leeds"]).search(["", "?!"]) == [[], []]


def test_threads_and_pickling_change_nothing(crowded):
    texts = invented_names(100, seed=3)
    expected = crowded.search(texts, threads=1)
    assert crowded.search(texts, threads=3) == expected
    copy = pickle.loads(pickle.dumps(crowded))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda text: copy.search([text])[0], texts)) == expected


def test_a_channel_learns_its_recognisers_habit_and_survives_json():
    pairs = [(name, name.lower().replace("l", "k")) for name in invented_names(400)]
    channel = msgspec.json.decode(msgspec.json.encode(Channel.learn(pairs)), type=Channel)
    assert channel.intact + channel.misheard == len(pairs)
    assert best(["Molina", "Mogina"], "mokina").value == "Mogina"
    assert best(["Molina", "Mogina"], "mokina", channel=channel).value == "Molina"
    assert pickle.loads(pickle.dumps(Catalogue(["a"], channel=channel))).channel == channel
    assert Channel.learn([]) == Channel()


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("Leeds", "list of entries, not from a str"),
        ({"city": ["Leeds"]}, "not from a dict"),
        (["Leeds", 7], "Entry 2"),
        ([{"value": "Leeds", "weight": 0}], "Entry 1"),
        ([Entry("Leeds", weight=math.nan)], "Entry 1"),
        ([Entry("Leeds", "loids")], "Entry 1"),
        ([{"value": "Leeds", "synonym": ["x"]}], "unknown field"),
        ([{"value": "a", "synonyms": ["b" * 257]}], "the limit is 256"),
    ],
)
def test_bad_entries_are_refused(entries, message):
    with pytest.raises(InputError, match=message):
        Catalogue(entries)


def test_an_endless_list_is_refused(monkeypatch):
    monkeypatch.setattr(catalogue_module, "MAX_ENTRIES", 10)
    with pytest.raises(InputError, match="at most 10"):
        Catalogue(iter(lambda: "Leeds", None))


def test_bad_queries_are_refused():
    catalogue = Catalogue(CITIES)
    for texts, message in ("leeds", "Put it in a list"), ([None], "Text 1"), (["a" * 1_000_001], "limit"):
        with pytest.raises(InputError, match=message):
            catalogue.search(texts)
    with pytest.raises(InputError, match="Region 1"):
        catalogue.find(["leeds"], regions=[(2, 9)])
    for options in {"limit": 0}, {"unlisted": 1}, {"threads": 0}:
        with pytest.raises(SettingsError):
            catalogue.search(["leeds"], **options)
    with pytest.raises(SettingsError, match="not a language code"):
        Catalogue(CITIES, language="English")

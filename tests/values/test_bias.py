import math
import pickle
import random
from types import SimpleNamespace

import msgspec
import pytest

from arnlu.errors import InputError
from arnlu.models.biasing import read_bias
from arnlu.records import read_rows
from arnlu.tasks.postprocessing.phrasing import Phrasing, shared_phrases
from arnlu.tasks.postprocessing.step import Evidence
from arnlu.values.bias import Bias, weight_of
from arnlu.values.ngrams import learn_ngrams, parse_ngrams
from arnlu.values.phrases import Phrases

SIZES, DRINKS = ["small", "twelve ounce", "large"], ["mocha", "latte", "flat white"]


def order(opening, size, drink, **fields):
    text = f"{opening} {size} {drink}"
    spans = [("size", len(opening) + 1, size), ("drink", len(text) - len(drink), drink)]
    entities = [{"start": start, "end": start + len(words), "label": label} for label, start, words in spans]
    return {"text": text, "intent": "order", "entities": entities, **fields}


ORDERS = [order(opening, size, drink) for opening in ("can I have a", "brew a") for size in SIZES for drink in DRINKS]


def phrases_of(rows, parts=("intent", "entities")):
    return shared_phrases(list(read_rows(rows)), parts, None)


@pytest.fixture(scope="module")
def bias():
    return Bias.of(phrases_of(ORDERS), {})


def test_an_order_is_worth_more_than_its_mishearing_and_other_speech_all_gets_the_same(bias):
    assert bias.bonus("Brew a large mocha.") > bias.bonus("Brew a large vocal.") + 5
    others = [
        bias.bonus(text) for text in ("What time is it?", "The river was high that winter, and the ferry stopped.")
    ]
    assert others[0] == pytest.approx(others[1], abs=0.1)
    assert -3 < others[0] < 0


@pytest.mark.parametrize("text", ["Brew a 12-ounce Latte.", "BREW A TWELVE OUNCE LATTE", "brew a 12 ounce, latté!"])
def test_case_punctuation_and_digits_do_not_count(bias, text):
    assert bias.bonus(text) == pytest.approx(bias.bonus("brew a twelve ounce latte"))


@pytest.mark.parametrize("text", ["Can I have a 12-ounce flat white?", "去北京西站, Zoë", "x" * 300, "brew a " * 3000])
def test_a_bonus_does_not_depend_on_how_the_bytes_are_cut(bias, text):
    bias = bias.with_names({None: ["北京西站", "Zoë"]})
    draw, encoded, prefix = random.Random(0), text.encode(), bias.start()
    while encoded:
        size = draw.randint(1, 5)
        prefix, encoded = prefix.after(encoded[:size]), encoded[size:]
    assert math.isfinite(prefix.final_bonus)
    assert prefix.final_bonus == pytest.approx(bias.bonus(text))


def test_the_beginning_of_a_name_is_paid_for_and_taken_back():
    start = Bias.of(Phrases(), {None: ["Moorpark", "北京西站"]}).start()
    assert start.after("to Moorp").bonus > 3
    assert start.after("to Moorpig").bonus == pytest.approx(0, abs=0.01)
    assert start.after("去北京西站吧").final_bonus > 3


def test_only_spellings_of_the_same_words_share_a_key(bias):
    def key(text):
        return bias.start().after(text).key

    assert key(" Iced-mocha, please.") == key("iced mocha please")
    assert key("a 12-ounce") == key("a twelve ounce")
    assert len({key(text) for text in ("3.5", "3 5", "35", "-35", "a long", "along")}) == 6


def test_a_list_fills_its_labels_place():
    phrases = phrases_of(ORDERS)
    without, listed = Bias.of(phrases, {}), Bias.of(phrases, {"drink": ["cortado"]})
    assert listed.bonus("brew a small cortado") > without.bonus("brew a small cortado") + 5
    anywhere = Bias.of(phrases, {"syrup": ["cortado"]})  # a label that the phrases lack
    assert anywhere.bonus("he was cortado then") > without.bonus("he was cortado then") + 5


def test_nothing_is_kept_that_fewer_than_three_groups_share():
    private = [order("for Ottoline a", "small", "babyccino", group=index % 2) for index in range(20)]
    not_for_us = [{"text": "open the garage", "intent": "out_of_scope", "entities": []}] * 5
    misheard = [row | {"asr": "brew a large vocal"} for row in ORDERS]
    kept = msgspec.json.encode(phrases_of(misheard + private + not_for_us)).decode()
    assert "mocha" in kept
    assert not any(word in kept for word in ("ottoline", "babyccino", "garage", "vocal"))


def test_a_trackers_values_are_classes():
    rows = [
        {"dialogue": name, "turn": 0, "text": f"a train to {name} please", "state": {"destination": name.lower()}}
        for name in ("Ely", "Leeds", "York", "Hull")
    ]
    phrases = phrases_of(rows, ("state",))
    assert "train to <0> please" in phrases.ngrams
    listed = Bias.of(phrases, {"destination": ["Moorpark"]})
    assert listed.bonus("a train to Moorpark please") > listed.bonus("a train to more park please") + 5


def test_each_history_leaves_some_probability_to_a_shorter_one():
    draw = random.Random(0)
    sentences = [(draw.choices("abcd", k=draw.randint(1, 6)), index % 7) for index in range(300)]
    totals = {}
    for tokens, prob in parse_ngrams(learn_ngrams(sentences, 3)):
        totals[tuple(tokens[:-1])] = totals.get(tuple(tokens[:-1]), 0) + prob
    assert all(0 < total < 1 for total in totals.values())


def test_a_broad_domain_gets_a_lighter_touch_than_a_narrow_one():
    draw = random.Random(0)
    words = ["the", "a", "you", "it", "to", "and", "that", "what", "is", "of", "in", "me", "we", "this", "for", "my"]
    broad = phrases_of([{"text": " ".join(draw.choices(words, k=6))} for _ in range(200)], ("intent",))
    narrow = phrases_of(ORDERS * 5)
    assert weight_of(broad) < 0.6 * weight_of(narrow)
    assert Bias.of(narrow, {}).is_narrow
    assert not Bias.of(broad, {}).is_narrow


def test_a_narrow_application_refuses_what_is_unlike_its_phrases_and_has_no_entity():
    rows = ORDERS * 5 + [{"text": "cancel that", "intent": "cancel", "entities": []}] * 20
    joint, step = SimpleNamespace(predicts=("intent", "entities"), listens=False), Phrasing({}, None)
    step.fit(Evidence(list(read_rows(rows)), [], {}, joint, None, None))
    step = Phrasing({}, step.state())

    def answer(text, intent="order", entities=()):
        guess = {"intent": intent, "confidence": 0.9}
        prediction = guess | {"understood": True, "ranking": [guess], "entities": list(entities)}
        (found,) = step(list(read_rows([{"asr": text}])), [prediction])
        return found["understood"], found["confidence"]

    assert answer("could I get the address please") == (False, 0.09)
    assert answer("can I have a") == answer("forget it", "cancel") == (True, 0.9)
    assert answer("do us one latte then", entities=[{"score": 0.95}]) == (True, 0.9)
    step.notice("ask_again", "0")
    assert answer("could I get the address please") == (True, 0.09)


def test_the_language_is_told_from_the_phrases():
    assert phrases_of(ORDERS).language == "en"
    assert phrases_of([{"text": "mach bitte das Licht in der Küche aus"}] * 3).language == "de"


def test_a_file_of_sentences_also_favours_others_made_of_their_parts(tmp_path):
    path = tmp_path / "phrases.txt"
    path.write_text("\n".join(row["text"] for row in ORDERS if row["text"] != "brew a large latte"))
    assert read_bias(path, None).bonus("Brew a large latte.") > 10
    names = read_bias(["large latte", "Moorpark"], None)
    assert names.bonus("brew a large mocha") == pytest.approx(0, abs=0.1)
    assert names.bonus("Is Moorpark far?") > 5


def test_a_bias_survives_being_sent_to_a_worker(bias):
    bias.start()
    sent = pickle.loads(pickle.dumps(bias))
    assert (sent, sent.fingerprint, sent.bonus("brew a latte")) == (bias, bias.fingerprint, bias.bonus("brew a latte"))
    assert bias.with_names({None: ["Oleg"]}).fingerprint != bias.fingerprint


@pytest.mark.parametrize(
    ("name", "content"), [("empty.txt", "\n"), ("rows.jsonl", '{"audio": "a.wav"}'), ("a.json", "3")]
)
def test_a_file_with_nothing_to_bias_to_is_refused(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=name):
        read_bias(tmp_path / name, None)

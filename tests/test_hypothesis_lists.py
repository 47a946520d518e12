"""Models read a row's whole list of hypotheses, in torch, exported, and through a plugin's encoder."""

import numpy as np
import pytest
import torch
from helpers import approximately, intent_rows, make_tiny_model, slot_rows

import arnlu
from arnlu.alignment.confusion import fold
from arnlu.encoders.text import TextEncoder
from arnlu.errors import InputError
from arnlu.records.hypotheses import Hypothesis
from arnlu.tokenization.alternatives import tokenise_networks
from arnlu.tokenization.lattices import Branch, Lattice

LONG = " ".join(row["text"] for row in slot_rows(30, seed=1))
WEATHER = {"asr": "the forecast for <unk> today", "nbest": ["the forecast for sunny wind today"]}
ODD = [
    WEATHER,
    WEATHER | {"asr_scores": [0, 0]},
    WEATHER | {"asr_scores": [1, 1]},
    WEATHER | {"asr_scores": [0, 1]},
    {"asr": "", "nbest": ["", "play song for me"]},
    {"asr": "", "nbest": [LONG]},
    {"asr": "?", "nbest": ["!", "rain"]},
    {"asr": "play song for me", "nbest": ["", "play song for me", "Play song, for me!"]},
    {"asr": "play song", "nbest": [], "asr_words": [{"start": 5, "end": 9, "confidence": 0}]},
    {"asr": "导航到北京", "nbest": ["导航到背景", "请导航到北京大学"]},
    {"asr": LONG, "nbest": [LONG.replace("song", "snooze"), f"forecast {LONG} weather", "rain"]},
    {"asr": "wake me please", "nbest": [f"wake me {'ab' * (count % 40)} {count} please" for count in range(300)]},
    {"asr": "play album for me"},
]


def trained(folder, rows, family="bert", **options):
    source = make_tiny_model(folder / "source", family, initializer_range=0.1)
    settings = {"learning_rate": 3e-3, "batch_size": 16, "dev_share": 0, "precision": "fp32"}
    return arnlu.train(rows, folder / "model", encoder=f"hf:{source}", epochs=8, settings=settings, **options)


@pytest.fixture(scope="module")
def joint(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("joint"), slot_rows(300), task="joint")


@pytest.fixture(scope="module")
def few_shot(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("few-shot"), intent_rows(240), method="few-shot")


@pytest.fixture(params=["lattice", "plain"])
def reading(request, joint, few_shot, monkeypatch):
    """A plugin's encoder reads no lattices, and must never be given one."""
    if request.param == "plain":
        for model in (joint, few_shot):
            monkeypatch.setattr(model.task.encoder, "reads_lattices", False)
        monkeypatch.delattr(Lattice, "of")


def answer(model, row):
    return model.predict([row])[0]["prediction"]


def found(model, row):
    return [(entity["label"], entity["text"], entity["value"]) for entity in answer(model, row)["entities"]]


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_each_path_of_a_lattice_has_the_states_of_its_own_text(family, tmp_path):
    encoder = TextEncoder(str(make_tiny_model(tmp_path, family, initializer_range=0.3))).eval()
    with torch.no_grad():
        first, second = (encoder.read([ids]) for ids in ([5, 6, 7], [5, 9, 7]))
        sure = Lattice.of([5, 6, 7], [1, 1, 1], [Branch(1, 2, (9,), 0)])
        overruled = Lattice.of([5, 6, 7], [1, 0, 1], [Branch(1, 2, (9,), 1)])
        summaries, states = encoder.read([sure, [5], overruled])
    assert not torch.allclose(first[0], second[0], atol=0.05)
    assert torch.allclose(summaries[::2], torch.cat([first[0], second[0]]), atol=0.02)
    assert torch.allclose(states[:3], first[1], atol=0.02)
    assert torch.allclose(states[[5, 8, 7]], second[1], atol=0.02)


def test_a_list_adds_few_tokens_however_long_it_is(joint):
    others = [Hypothesis(f"play {first} {second} for me") for first in LONG.split()[:30] for second in ("rain", "wind")]
    (folded,) = tokenise_networks(joint.task.encoder, [fold([Hypothesis("play it for me"), *others])], as_written=False)
    assert 0 < sum(len(branch.ids) for branch in folded.sentence.branches) <= 8


def test_a_value_may_come_from_an_alternative(joint, reading):
    assert found(joint, {"asr": WEATHER["asr"]}) == []
    assert found(joint, WEATHER) == [("weather_slot", "<unk>", "sunny wind")]


def test_an_alternative_is_found_in_any_window(joint, reading):
    row = {"asr": f"{LONG} {WEATHER['asr']} {LONG}", "nbest": [f"{LONG} {WEATHER['nbest'][0]} {LONG}"]}
    assert "<unk>" in [text for _, text, _ in found(joint, row)]


def test_scores_choose_between_two_good_values(joint, reading):
    row = {"asr": "play song for me", "nbest": ["play album for me"]}
    assert found(joint, row) == found(joint, row | {"asr_scores": [0.9, 0.1]}) == [("music_slot", "song", "song")]
    assert found(joint, row | {"asr_scores": [0.01, 0.9]}) == [("music_slot", "song", "album")]


@pytest.mark.parametrize(("word", "intent"), [("forecast", "weather"), ("snooze", "alarm"), ("album", "music")])
def test_an_alternative_can_give_the_intent(few_shot, reading, word, intent):
    row = {"asr": "please now for me", "nbest": [f"please {word} for me"], "asr_scores": [0.5, 0.5]}
    assert answer(few_shot, row)["intent"] == intent


def test_a_doubted_word_counts_for_less(few_shot):
    def intent(doubted):
        start = "rain song".index(doubted)
        return answer(
            few_shot, {"asr": "rain song", "asr_words": [{"start": start, "end": start + 4, "confidence": 0.1}]}
        )

    assert (intent("song")["intent"], intent("rain")["intent"]) == ("weather", "music")


def test_a_list_that_agrees_changes_no_answer(joint):
    rows = [{"asr": row["asr"]} for row in slot_rows(20, seed=2)]
    for row in rows:
        assert found(joint, row | {"nbest": [row["asr"], row["asr"].upper()]}) == found(joint, row)


def test_odd_lists_get_answers_that_do_not_depend_on_the_batch(joint, few_shot, reading):
    for model in (joint, few_shot):
        together = model.predict(ODD)
        assert [model.predict([row])[0] for row in ODD] == approximately(together)
        for row in together:
            assert row["prediction"].keys() <= {"intent", "confidence", "understood", "ranking", "entities"}
            assert np.isfinite(row["prediction"]["confidence"])
            previous_end = 0
            for entity in row["prediction"].get("entities", ()):
                assert previous_end <= entity["start"] < entity["end"]
                assert row["asr"][entity["start"] : entity["end"]] == entity["text"]
                previous_end = entity["end"]


def test_exports_read_lists_as_their_models_do(joint, few_shot, tmp_path):
    for name, model in (("joint", joint), ("few-shot", few_shot)):
        arnlu.export(model, tmp_path / name)
        exported = arnlu.load(tmp_path / name)
        assert exported.task.runtime.encoder.reads_lattices
        assert exported.predict(ODD) == approximately(model.predict(ODD))


@pytest.mark.parametrize("task", ["intent", "ner"])
def test_rows_with_real_lists_and_no_gold_text_train(task, tiny_encoder, tmp_path):
    rows = [
        {"asr": row["text"], "nbest": [row["asr"], ""], "intent": row["intent"], "asr_entities": row["entities"]}
        for row in slot_rows(30)
    ]
    assert_lists_are_learnt_from(rows, task, tiny_encoder, tmp_path)


@pytest.mark.parametrize("task", ["intent", "joint"])
def test_rows_with_no_list_get_simulated_ones_on_request(task, tiny_encoder, tmp_path):
    assert_lists_are_learnt_from(slot_rows(30), task, tiny_encoder, tmp_path)


def assert_lists_are_learnt_from(rows, task, encoder, folder):
    def losses(**settings):
        model = arnlu.train(rows, folder / str(len(settings)), task=task, encoder=encoder, epochs=1, settings=settings)
        return model.manifest.training["history"][0]["losses"]

    with_lists = losses(train_on_nbest=True)
    assert np.isfinite(list(with_lists.values())).all()
    assert with_lists != losses()


def test_a_broken_hypothesis_is_refused(few_shot):
    with pytest.raises(InputError, match='row 1: "nbest" holds a lone surrogate'):
        few_shot.predict([{"asr": "rain", "nbest": ["\ud800"]}])

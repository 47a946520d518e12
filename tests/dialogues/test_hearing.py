"""The tracker that reads what Whisper's decoder writes, and the drafts that it learns from."""

import random

import numpy as np
import pytest
import soundfile
import torch
from dialogues.talks import make_t5
from speech.sounds import record
from speech.tiny_models import TOKENS, make_whisper
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import arnlu
from arnlu.audio.clips import clip_of
from arnlu.encoders.audio import Whisper
from arnlu.encoders.transcript_decoder import TranscriptDecoder, has_decoder
from arnlu.records import read_rows
from arnlu.records.hypotheses import Hypothesis
from arnlu.tasks.dst.codec import Exchange
from arnlu.tasks.dst.drafts import drafted, turns_to_draft
from arnlu.tasks.dst.grammar import Decoded
from arnlu.tasks.dst.hearing import likeliest, with_other_values
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.dst.turns import Step
from arnlu.training.cascade import Cascade
from arnlu.training.loop import Loop

WORDS = ["one", "four", "seven"]


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    """Its tokens are whole words."""
    folder = make_whisper(tmp_path_factory.mktemp("whisper"))
    tokens = ["a", *WORDS, *TOKENS[1 + len(WORDS) :]]
    backend = Tokenizer(models.WordLevel({token: index for index, token in enumerate(tokens)}, unk_token="a"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=backend).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orders")
    return {word: str(folder / record(folder / f"{word}.flac", word, 8000)) for word in WORDS}


@pytest.fixture(scope="module")
def orders(recordings):
    return [
        {"dialogue": index, "turn": 0, "audio": recordings[word], "state": {"food": word}}
        for index, word in enumerate(WORDS * 8)
    ]


@pytest.fixture(scope="module")
def train(whisper, recordings, tmp_path_factory):
    """A random Whisper cannot draft, so a stand-in hears each recording as `heard` has its word."""
    t5 = str(make_t5(tmp_path_factory.mktemp("t5"), words=WORDS))
    quick = {"text_model": t5, "text_learning_rate": 4e-3, "head_learning_rate": 4e-3, "precision": "fp32"}

    def run(rows, out, heard=str.title, epochs=1, **settings):
        texts = {path: heard(word) for word, path in recordings.items()}

        def transcribed(cascade, rows):
            return [row._replace(fields={"asr": texts.get(row.fields.get("audio"))}) for row in rows]

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Cascade, "transcribed", transcribed)
            settings = {"task": "dst", "encoder": f"whisper:{whisper}", **quick, **settings}
            return arnlu.train(rows, out, epochs=epochs, resume=True, settings=settings)

    return run


@pytest.fixture(scope="module")
def tracker(train, orders, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tracker") / "model"
    train(orders, folder, epochs=40, augment=False)  # a lost band would take a whole tone away
    return arnlu.load(folder)


def test_it_learns_to_hear_from_states_alone(tracker, orders):
    assert tracker.manifest.task_settings["fusion"] == "words"
    assert [row["prediction"]["state"] for row in tracker.predict(orders[:3])] == [{"food": word} for word in WORDS]
    assert arnlu.Tracker(tracker).update(audio=orders[1]["audio"]) == {"food": "four"}
    assert has_decoder(str(tracker.folder))


def test_each_window_of_a_long_turn_is_heard(tracker, recordings, tmp_path, monkeypatch):
    monkeypatch.setattr(Whisper, "window_seconds", 2.0)
    tone, rate = soundfile.read(recordings["one"])
    soundfile.write(tmp_path / "long.flac", np.resize(np.concatenate([tone, np.zeros(rate // 2)]), 5 * rate), rate)
    (row,) = read_rows([{"audio": str(tmp_path / "long.flac")}])
    clip, hearing, encoder = clip_of(row, "audio"), tracker.task.hearing, tracker.task.encoder.encoder
    with torch.no_grad():
        windows = [encoder.clip_states([[window]])[0] for window in encoder.windows_of(clip.samples(16000))]
        alone = [hearing.hypotheses({clip._replace(seconds=1): states}).popitem()[1][0].text for states in windows]
        assert len(alone) > 2
        assert hearing.hypotheses({clip: torch.cat(windows)})[clip] == [Hypothesis(" ".join(alone), 1.0)]


def test_drafts_that_lack_the_values_are_not_used(train, orders, tmp_path):
    model = train(orders, tmp_path / "m", heard=lambda word: "Thanks for watching!")
    assert model.task.hearing is None
    assert not model.manifest.training["settings"]["augment"]


def test_an_encoder_saved_alone_has_no_decoder(whisper, tmp_path):
    Whisper(whisper).save(tmp_path)
    assert has_decoder(whisper)
    assert not has_decoder(str(tmp_path))


def test_a_run_with_some_turns_undrafted_resumes_to_the_same_weights(train, orders, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "arnlu.training.cascade.turns_to_draft", lambda rows, settings, most: turns_to_draft(rows, settings, 21)
    )
    rows = [*orders, {"dialogue": "written", "turn": 0, "text": "thai", "state": {"food": "thai"}}]

    def stopping(loop, *arguments, step=Loop.step):
        if loop.position.steps == 2:
            raise KeyboardInterrupt
        return step(loop, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Loop, "step", stopping)
        with pytest.raises(KeyboardInterrupt):
            train(rows, tmp_path / "stopped", checkpoint_seconds=0)
    stopped, whole = train(rows, tmp_path / "stopped").task, train(rows, tmp_path / "whole").task
    assert whole.hearing
    assert all(map(torch.equal, stopped.parameters(), whole.parameters()))


def test_a_batchs_logits_are_those_of_the_stock_decoder_clip_by_clip(whisper):
    decoder, transcripts = TranscriptDecoder(whisper, "de").eval(), [[1, 2, 3], [], [3] * 35]
    states = [torch.randn(frames, 16) for frames in (5, 70, 9)]
    assert TOKENS[decoder.prompt[1]] == "<|de|>"
    expected = [
        decoder.model(torch.tensor([decoder.prompt + tokens]), encoder_outputs=(clip[None],)).logits[0, 3:, :27]
        for clip, tokens in zip(states, transcripts, strict=True)
    ]
    torch.testing.assert_close(decoder(states, transcripts), torch.cat(expected), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("heard", "values", "text"),
    [
        ("To more park, for 2.", ["Moorpark", "two"], "To Moorpark, for two."),
        ("A medium rose medium tea", ["medium", "medium roast"], "A medium roast medium tea"),
        ("Yes, that one please.", ["north", "19:30"], "Yes, that one please."),
        ("ff cnq", ["four", "one"], "ff cnq"),
        ("No.", ["north"], "No."),
        ("", ["?", "x" * 300], ""),
    ],
)
def test_a_value_replaces_only_words_that_sound_like_it(heard, values, text):
    assert drafted(heard, values, "en").text == text


def test_only_the_values_that_a_turn_sets_are_sought():
    states = [{"food": "thai"}, {"food": "thai", "area": "north", "price": "dontcare"}, {"area": "west"}]
    turns = [{"dialogue": 0, "turn": turn, "audio": "a.wav", "state": state} for turn, state in enumerate(states)]
    rows = list(read_rows([*turns[:2], {**turns[2], "text": "west"}]))
    assert turns_to_draft(rows, DstSettings(fusion="words"), None) == {0: {"thai"}, 1: {"north"}}
    assert turns_to_draft(rows, DstSettings(fusion="layer"), None) == {}


def test_swapped_values_agree_in_the_words_and_the_state():
    values = {"size": ["small"], "roast": ["dark roast"], "drink": ["tea"], "milk": ["soy"]}
    said = Exchange((), "A latte?", "a Medium medium roast latte")
    step = Step(said, said, {}, {"size": "medium", "roast": "medium roast", "drink": "latte", "milk": "none at all"})
    swapped = [with_other_values(step, values, random.Random(seed)) for seed in range(30)]
    assert len({step.asr.user for step in swapped}) == 4
    for step in swapped:
        assert step.asr.user.lower() == "a {size} {roast} {drink}".format(**step.after)
        assert (step.after["drink"], step.after["milk"]) == ("latte", "none at all")


def test_hypotheses_that_give_the_same_state_add_up():
    tea, pea = [("drink", [1])], [("drink", [2])]
    readings = [Decoded(pea, 1.0, {"drink": 1.0}), Decoded(tea, 1.0, {"drink": 1.0}), Decoded(tea, 0.5, {"drink": 0.5})]
    entries, prob, slot_probs = likeliest(readings, [Hypothesis("", prob) for prob in (0.4, 0.3, 0.3)])
    assert (entries, prob, slot_probs["drink"]) == (tea, pytest.approx(0.45), pytest.approx(0.45))

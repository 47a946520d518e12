"""Models that listen, on the language of tones."""

import random
from pathlib import Path

import pytest
import torch
from dialogues.talks import make_t5
from helpers import read_rows, write_rows
from speech.sounds import record
from speech.tiny_models import make_ctc, make_whisper

import arnlu
from arnlu.tasks.dst.fusion import Downsampler, LayerFusion, TokenFusion
from arnlu.training.loop import Loop

WORDS = ["one", "four", "seven"]
QUICK = {
    "learning_rate": 3e-3,
    "text_learning_rate": 4e-3,
    "head_learning_rate": 4e-3,
    "dev_share": 0,
    "precision": "fp32",
    "augment": False,  # a lost band would take a whole tone away
}


@pytest.fixture(scope="module")
def ear(tmp_path_factory):
    return f"whisper:{make_whisper(tmp_path_factory.mktemp('ear'))}"


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """The agent's word says which slot the user's word fills."""
    folder, chooser, rows = tmp_path_factory.mktemp("calls"), random.Random(0), []
    paths = {word: str(folder / record(folder / f"{word}.flac", word, 8000)) for word in [*WORDS, "zero", "two"]}
    for dialogue in range(24):
        state = {}
        for turn in range(2):
            agent, text = chooser.choice(["zero", "two"]), chooser.choice(WORDS)
            state = state | {"food" if agent == "zero" else "area": text}
            said = {"agent": agent, "text": text, "agent_audio": paths[agent], "audio": paths[text]}
            rows.append({"dialogue": dialogue, "turn": turn, **said, "state": state, "intent": text})
    return rows


def without(rows, *names):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


def swapped(rows):
    recordings = {row["text"]: row["audio"] for row in rows}
    return [{**row, "audio": recordings[WORDS[WORDS.index(row["text"]) - 1]]} for row in rows]


def test_a_clip_that_is_unlike_the_training_clips_changes_no_state(ear, tmp_path, monkeypatch):
    # A tone played backwards is nearly itself, as a word is not.
    monkeypatch.setattr("arnlu.tasks.postprocessing.familiarity._LEAST_GAP", 0.01)
    chooser = random.Random(0)

    def turn(name, words):
        audio = str(tmp_path / record(tmp_path / f"{name}.flac", " ".join(words), 8000))
        return {"dialogue": name, "turn": 0, "audio": audio, "state": {"food": words[0]}}

    rows = [turn(index, ["one", "four", "seven"][chooser.randrange(2) :] * 2) for index in range(30)]
    settings = QUICK | {"text_model": str(make_t5(tmp_path / "t5", words=WORDS))}
    arnlu.train(rows, tmp_path / "m", task="dst", encoder=ear, epochs=8, settings=settings)
    tracker = arnlu.Tracker(tmp_path / "m")
    assert tracker.update(audio=turn("other", ["six", "zero", "two", "five"])["audio"]) == {}
    assert not tracker.understood
    assert tracker.confidence < 0.1
    assert tracker.update(audio=turn("again", WORDS * 2)["audio"]).keys() == {"food"}
    assert tracker.understood


@pytest.mark.parametrize(("fusion", "kind"), [(None, LayerFusion), ("tokens", TokenFusion)])
def test_the_tracker_listens(ear, calls, tmp_path, fusion, kind):
    t5 = make_t5(tmp_path / "t5", words=[*WORDS, "zero", "two"])
    settings = QUICK | {"text_model": str(t5), "fusion": fusion}
    arnlu.train(
        calls if fusion else without(calls, "text"),
        tmp_path / "m",
        task="dst",
        encoder=ear,
        epochs=25,
        settings=settings,
    )
    model = arnlu.load(tmp_path / "m")
    assert isinstance(model.task.fusion, kind)
    result = arnlu.evaluate(model, without(calls, "text"))
    assert (result.gold, result.asr) == (None, None)
    assert result.audio["jga"].value > 0.9
    assert arnlu.evaluate(model, swapped(calls)).audio["jga"].value < 0.1
    tracker = arnlu.Tracker(model)
    live = [tracker.update(audio=Path(row["audio"]), agent=row["agent"]) for row in calls[:2]]
    assert live == [row["prediction"]["state"] for row in model.predict(calls)[:2]]


def test_a_trained_text_tracker_is_the_starting_point(ear, calls, tracker_folder, tmp_path):
    settings = {"text_model": str(tracker_folder), "text_learning_rate": 0, "head_learning_rate": 1e-9}
    ours = arnlu.train(calls, tmp_path / "m", task="dst", encoder=ear, epochs=1, settings=settings).task
    theirs = arnlu.load(tracker_folder).task
    assert theirs.generator.slot_changes.abs().max() > 0.01
    assert ours.generator.slot_changes.allclose(theirs.generator.slot_changes, atol=1e-6)
    assert all(map(torch.equal, ours.text_model.parameters(), theirs.encoder.parameters()))


@pytest.mark.parametrize(
    "config", sorted((Path(__file__).parents[2] / "configs").glob("*.toml")), ids=lambda path: path.stem
)
def test_the_full_size_configurations_run_at_a_small_size(config, ear, tiny_t5, calls, tmp_path):
    encoder = ear if "whisper" in config.stem else f"wavlm:{make_ctc(tmp_path / 'wavlm', 'wavlm')}"
    model = arnlu.train(
        calls[:6], tmp_path / "m", config=config, encoder=encoder, epochs=2, settings={"text_model": tiny_t5}
    )
    assert isinstance(model.task.fusion, LayerFusion)
    assert model.manifest.training["settings"]["augment"]
    assert model.predict(calls[:2]) == arnlu.load(tmp_path / "m").predict(calls[:2])


@pytest.mark.parametrize(("task", "fusion"), [("dst", "layer"), ("dst", "tokens"), ("ctc", None), ("intent", None)])
@pytest.mark.parametrize("family", ["whisper", "wavlm"])
def test_training_in_bf16_follows_fp32(ear, tiny_t5, calls, tmp_path, task, fusion, family):
    encoder = ear if family == "whisper" else f"wavlm:{make_ctc(tmp_path / 'wavlm', 'wavlm')}"
    settings = {"freeze_encoder": False} | ({"text_model": tiny_t5, "fusion": fusion} if fusion else {})

    def losses(precision):
        own = settings | {"precision": precision}
        model = arnlu.train(calls[:8], tmp_path / precision, task=task, encoder=encoder, epochs=1, settings=own)
        return model.manifest.training["history"][0]["losses"]

    assert losses("bf16") == pytest.approx(losses("fp32"), rel=0.2, abs=0.02)


def test_a_listening_run_resumes_to_the_same_weights(ear, tiny_t5, calls, tmp_path, monkeypatch):
    def train(name):
        settings = {"text_model": tiny_t5, "fusion": "tokens", "checkpoint_seconds": 0}
        return arnlu.train(
            calls[:24], tmp_path / name, task="dst", encoder=ear, epochs=2, resume=True, settings=settings
        )

    def stopping(loop, *arguments, step=Loop.step):
        if loop.position.steps == 4:
            raise KeyboardInterrupt
        return step(loop, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Loop, "step", stopping)
        with pytest.raises(KeyboardInterrupt):
            train("stopped")
    assert all(map(torch.equal, train("stopped").task.parameters(), train("whole").task.parameters()))


def test_each_part_learns_at_its_own_rate(ear, tiny_t5, calls, tmp_path):
    def moved(name, **settings):
        options = {"task": "dst", "method": "paper", "encoder": ear, "epochs": 1}
        task = arnlu.train(calls[:4], tmp_path / name, settings={"text_model": tiny_t5, **settings}, **options).task
        pairs = [(task.encoder.encoder, ear.partition(":")[2]), (task.text_model, tiny_t5)]
        return [
            max(
                (new - old).abs().max().item()
                for new, old in zip(part.parameters(), type(part)(source).parameters(), strict=True)
            )
            for part, source in pairs
        ]

    audio, text = moved("a")  # one step of Adam moves a weight by its rate
    assert text / audio == pytest.approx(10, rel=0.25)
    assert moved("b", freeze_encoder=True)[0] == 0


def test_intents_are_learnt_from_audio(ear, calls, tmp_path, cli):
    rows = write_rows(tmp_path / "rows", without(calls, "text"))
    cli(
        "train",
        "--train",
        rows,
        "--out",
        tmp_path / "m",
        "--encoder",
        ear,
        "--epochs",
        10,
        "--set",
        "learning_rate=3e-3",
    )
    assert "audio" in cli("evaluate", tmp_path / "m", rows).stdout
    assert arnlu.evaluate(tmp_path / "m", rows).audio["accuracy"].value == 1
    assert arnlu.evaluate(tmp_path / "m", swapped(calls)).audio["accuracy"].value == 0


def test_a_trained_recogniser_serves_transcribe(ear, calls, tmp_path, cli):
    rows = [{"audio": row["audio"], "text": {"one": "A.", "four": "b", "seven": "c"}[row["text"]]} for row in calls]
    settings = {"learning_rate": 5e-3, "head_learning_rate": 2e-2, "dropout": 0, "batch_size": 4}
    model = arnlu.train(rows, tmp_path / "m", task="ctc", method="gold", encoder=ear, epochs=20, settings=settings)
    assert arnlu.evaluate(model, rows).audio["wer"].value == 0
    cli("transcribe", write_rows(tmp_path / "in", rows), "-o", tmp_path / "out", "--asr", f"ctc:{tmp_path / 'm'}")
    assert [row["asr"] for row in read_rows(tmp_path / "out")] == [row["text"][0].lower() for row in rows]


def test_mistakes_are_explained(ear, tiny_t5, calls, refused, tmp_path, model_folder):
    def train(rows, *options):
        path = write_rows(tmp_path / "rows", rows)
        return refused("train", "--train", path, "--out", tmp_path / "m", "--encoder", ear, *options)

    tracking = "--task", "dst", "--set", f"text_model={tiny_t5}"
    assert 'line 1: the row has no "audio"' in train(without(calls, "audio"), *tracking)
    assert "line 1: Cannot read" in train([{**calls[0], "audio": "none.wav"}], *tracking)
    assert "learns from transcripts" in train(without(calls, "text"), *tracking, "--set", "fusion=tokens")
    assert "work on text" in train(calls, *tracking, "--set", "history=1")
    assert "listens for itself" in train(calls, "--asr", "whisper")
    assert "s of speech can hold" in train([{**calls[0], "text": "one " * 40}], "--task", "ctc")
    assert "needs --task ctc" in refused("transcribe", tmp_path / "rows", "-o", "-", "--asr", f"ctc:{model_folder}")


@pytest.mark.parametrize("fusion", ["layer", "tokens"])
def test_it_also_learns_from_dialogues_that_have_only_text(ear, tiny_t5, calls, tmp_path, fusion):
    spoken = [{**row, "dialogue": f"{copy}-{row['dialogue']}"} for copy in range(3) for row in calls]
    written = [{"dialogue": f"w{copy}", "turn": 0, "text": "thai", "state": {"dish": "thai"}} for copy in range(60)]
    settings = QUICK | {"text_model": str(tiny_t5), "fusion": fusion, "dev_share": 0.4}
    model = arnlu.train(written + spoken, tmp_path / "m", task="dst", encoder=ear, epochs=4, settings=settings)
    assert all(epoch["dev"].keys() <= {"audio"} for epoch in model.manifest.training["history"])
    assert model.task.predictor.predict(list(arnlu.records.read_rows(written[:1]))) == [{"state": {"dish": "thai"}}]


def test_clips_are_shortened_together_as_convolutions_would_one_by_one():
    shorten, clips = Downsampler(6, 4, width=9, stride=3, dropout=0), [torch.randn(length, 6) for length in (1, 7, 40)]
    for clip, frames in zip(clips, shorten(clips), strict=True):
        first = torch.nn.functional.gelu(shorten.first(shorten.before(clip).T))
        torch.testing.assert_close(frames, shorten.after(shorten.second(first).T), atol=1e-4, rtol=1e-4)

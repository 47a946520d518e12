import logging

import pytest
from helpers import intent_rows, slot_rows, write_rows

import arnlu
from arnlu.training.data import Data
from arnlu.training.settings import resolve


def clean(rows):
    return [{name: value for name, value in row.items() if name != "asr"} for row in rows]


def heard(rows, epoch=0, **choices):
    return [example.content.asr for example in Data(rows, rows[:3], resolve(choices), None).epoch(epoch)]


def test_errors_are_fresh_each_epoch_and_repeatable():
    rows = clean(intent_rows(200))
    assert heard(rows, 0) == heard(rows, 0) != heard(rows, 1)
    assert heard(rows) != heard(rows, seed=1)
    pairs = [
        {"text": row["text"], "asr": asr} for row, asr in zip(rows, heard(rows, noise=0.4, restyle=0), strict=True)
    ]
    assert arnlu.wer(pairs).wer == pytest.approx(0.4, abs=0.02)


def test_entities_that_the_task_does_not_read_are_not_checked():
    rows = clean(intent_rows(30))
    assert heard([{**row, "entities": "in a format of our own"} for row in rows]) == heard(rows)


def test_real_asr_text_is_left_alone():
    real = intent_rows(100)
    result = heard([*real, *clean(real)])
    assert result[:100] == [row["asr"] for row in real]
    assert result[100:] != [row["text"] for row in real]


@pytest.mark.parametrize("choices", [{"method": "gold"}, {"noise": 0}, {"method": "both", "streams": "gold"}])
def test_it_is_off_when_asked_and_for_gold_text(choices):
    rows = clean(intent_rows(60))
    assert heard(rows, **choices) == [row["text"] for row in rows]


def test_errors_are_learnt_from_a_file_or_from_the_other_rows(tmp_path):
    pairs, rows = intent_rows(1000), clean(intent_rows(200, seed=1))
    assert "yalp" not in " ".join(heard(rows))
    assert "yalp" in " ".join(heard(rows, noise_from=str(write_rows(tmp_path / "pairs.jsonl", pairs))))
    assert "yalp" in " ".join(heard([*rows, *pairs])[:200])


@pytest.mark.parametrize("task", ["intent", "ner", "joint"])
def test_every_task_trains_on_clean_text_and_says_so(task, tiny_encoder, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("arnlu"), "propagate", True)
    # With spans of at most two words, an inserted word makes some entities too wide.
    settings = {"noise": 0.6} | ({} if task == "intent" else {"max_width": 2})
    with caplog.at_level(logging.INFO, "arnlu"):
        model = arnlu.train(
            clean(slot_rows(90)),
            tmp_path / "m",
            dev=clean(slot_rows(9)),
            task=task,
            encoder=tiny_encoder,
            epochs=2,
            settings=settings,
        )
    assert "90 of the 90 training rows have no" in caplog.text
    assert "simulated afresh each epoch" in caplog.text
    assert model.manifest.training["history"][0]["dev"].keys() == {"gold", "asr"}


def test_a_turn_that_noise_takes_past_a_limit_leaves_other_dialogues_noisy():
    rows = [
        {"dialogue": index // 2, "turn": index % 2, "text": "cheap thai food please", "state": {"a": "b"}}
        for index in range(40)
    ]
    data = Data(rows, None, resolve({"task": "dst", "method": "paper", "dev_share": 0}), None)
    noised = [
        row._replace(fields=row.fields | {"asr": "x" * (6000 if row.number == 2 else 1)}) for row in data.train_rows
    ]
    assert [row.fields.get("asr") for row in data._usable(noised, data.train_rows)] == [None] * 2 + ["x"] * 38

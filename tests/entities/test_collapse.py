"""AR-BINDER's two terms are least when every vector is the same. Training must not find that way out."""

import pytest
import torch
from helpers import slot_rows
from torch.nn.functional import normalize

import arnlu
from arnlu.records import read_rows

QUICK = {"learning_rate": 5e-3, "head_learning_rate": 5e-3, "batch_size": 16}
TEST_ROWS = slot_rows(60, seed=1)
COLLAPSED = 0.9


def train(encoder, folder, method, **settings):
    rows, settings = slot_rows(150), QUICK | settings
    return arnlu.train(rows, folder, task="ner", method=method, encoder=encoder, epochs=16, settings=settings)


@torch.no_grad()
def mean_cosine(task):
    """Between the span vectors of any two of the test rows' entities, which are of three types."""
    pairs = [example.content for example in task.examples(list(read_rows(TEST_ROWS)), task.settings)]
    _, spans = task.binder.losses(*task.read_batch(pairs), task.type_states)
    return float(normalize(spans).mean(0).square().sum())


@pytest.mark.parametrize("method", ["paper", "ar-binder1"])
def test_ar_binder_keeps_entities_apart_and_finds_them(method, tiny_encoder, tmp_path):
    model = train(tiny_encoder, tmp_path, method)
    assert mean_cosine(model.task) < COLLAPSED
    result = arnlu.evaluate(model, TEST_ROWS)
    assert result.gold["span_f1"].value > 0.95
    assert result.asr["span_f1"].value > 0.95


def test_heavy_weights_do_collapse_on_these_rows(tiny_encoder, tmp_path):
    model = train(tiny_encoder, tmp_path, "paper", sentence_weight=40, span_weight=60)
    assert mean_cosine(model.task) > COLLAPSED

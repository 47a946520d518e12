"""Each loss term against its formula, written out one span at a time."""

import pytest
import torch
from helpers import marked_row
from torch.nn.functional import cosine_similarity, cross_entropy

from arnlu.encoders.text import TextEncoder
from arnlu.ops.padding import take
from arnlu.records import Row
from arnlu.tasks.ner.settings import NerSettings
from arnlu.tasks.ner.task import NerTask
from arnlu.tokenization.words import read_words, tokenise

ROWS = [
    marked_row("play {the song} for {me} now", "play the songs for me now"),
    marked_row("wake {timer} please {radio} today", "wake timer please wind xyz today"),  # radio is dropped
    marked_row("the forecast", "the forecast"),  # no entity, and it still trains
]
# For each stream: its text, its mentions as (first word, last word, type), and where a dropped entity was.
GOLD = [(ROWS[0]["text"], [(1, 2, 0), (4, 4, 1)], None), (ROWS[1]["text"], [(1, 1, 0), (3, 3, 1)], None)]
ASR = [(ROWS[0]["asr"], [(1, 2, 0), (4, 4, 1)], None), (ROWS[1]["asr"], [(1, 1, 0)], (3, 4, 1))]
for stream in (GOLD, ASR):
    stream.append(("the forecast", [], None))


def build(tiny_encoder, **options):
    settings = NerSettings(max_width=3, **options)
    examples = NerTask.examples([Row(fields, None, 1) for fields in ROWS], settings)
    torch.manual_seed(0)
    task = NerTask(TextEncoder(tiny_encoder.removeprefix("hf:")), settings, NerTask.describe(examples, settings))
    task.begin_training()
    return task.eval(), task.losses([example.content for example in examples])


def alone(task, text):
    return read_words(task.encoder, tokenise(task.encoder, [text], as_written=False), 128, take)


def span_vector(binder, first, last, extra):
    weight = torch.cat([binder.span_first.weight, binder.span_last.weight], dim=1)
    return weight @ torch.cat([first, last]) + binder.span_first.bias + binder.span_width[extra]


def binder_loss(task, stream, masked):
    binder, total = task.binder, 0
    types = binder.type_maps(task.type_states).view(2, 3, 128)
    for side, share in enumerate((0.2, 0.2, 0.6)):
        entity, threshold = [], []
        for text, mentions, lost in stream:
            first, last, (cls,), *_ = alone(task, text)
            words = range(len(first))
            vectors = [
                {(i, i): binder.start(first[i]) for i in words} | {None: binder.start(cls)},
                {(i, i): binder.end(last[i]) for i in words} | {None: binder.end(cls)},
                {(i, j): span_vector(binder, first[i], last[j], j - i) for i in words for j in words if 0 <= j - i < 3}
                | {None: span_vector(binder, cls, cls, 0)},
            ][side]
            for kind in range(2):
                score = {key: cosine_similarity(each, types[kind, side], 0) / 0.07 for key, each in vectors.items()}
                score[None] += 6 if side == 2 else 0  # the prior that a span is no entity
                own = [[(i, i), (j, j), (i, j)][side] for i, j, its in mentions if its == kind]
                hidden = [
                    key
                    for key in score
                    if masked and key and lost and lost[2] == kind and lost[0] <= key[0] <= key[1] <= lost[1]
                ]
                rivals = [score[key] for key in score if key not in own + hidden]
                entity += [-torch.stack([score[key], *rivals]).log_softmax(0)[0] for key in own]
                threshold.append(torch.stack(rivals).logsumexp(0) - score[None])
        total += share * (torch.stack(entity).mean() + torch.stack(threshold).mean()) / 2
    return total


@pytest.mark.parametrize("masked", [True, False])
def test_binders_loss(masked, tiny_encoder):
    task, losses = build(tiny_encoder, mask_dropped=masked)
    torch.testing.assert_close(losses["binder"], binder_loss(task, GOLD, masked) + binder_loss(task, ASR, masked))
    assert not torch.isclose(binder_loss(task, ASR, True), binder_loss(task, ASR, False), atol=1e-3)


@pytest.mark.parametrize(("streams", "expected"), [("gold", GOLD), ("asr", ASR)])
def test_a_baseline_reads_one_stream(streams, expected, tiny_encoder):
    task, losses = build(tiny_encoder, streams=streams, mask_dropped=True)
    torch.testing.assert_close(losses, {"binder": binder_loss(task, expected, True)})


def test_the_two_terms_of_ar_binder(tiny_encoder):
    task, losses = build(tiny_encoder, sentence_weight=40, span_weight=60)
    sentences = spans = 0
    for (text, mentions, _), (heard, transferred, _) in zip(GOLD, ASR, strict=True):
        readings = alone(task, text), alone(task, heard)
        sentences += 1 - cosine_similarity(*(reading.summaries for reading in readings))[0]
        for pair in zip(mentions, transferred, strict=False):
            vectors = [
                span_vector(task.binder, at.first[i], at.last[j], j - i)
                for at, (i, j, _) in zip(readings, pair, strict=True)
            ]
            spans += 1 - cosine_similarity(*vectors, 0)
    assert spans > 0.01
    torch.testing.assert_close(losses["sentence"], 40 * sentences / 3, atol=1e-4, rtol=1e-2)
    torch.testing.assert_close(losses["span"], 60 * spans / 4, atol=1e-4, rtol=1e-3)


def test_the_tagger_skips_the_place_of_a_dropped_entity(tiny_encoder):
    task, losses = build(tiny_encoder, finder="tagger", streams="asr", mask_dropped=True)
    logits = torch.cat([task.tagger.linear(alone(task, text).first) for text, _, _ in ASR])
    tags = torch.tensor([0, 1, 2, 0, 3, 0, 0, 1, 0, -100, -100, 0, 0, 0])
    torch.testing.assert_close(losses["tagger"], cross_entropy(logits, tags))

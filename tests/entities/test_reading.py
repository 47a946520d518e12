"""Offsets, windows and the cutting of long rows."""

import random

import pytest
import torch
from helpers import make_tiny_model, slot_rows
from tokenizers import ByteLevelBPETokenizer, SentencePieceBPETokenizer
from transformers import PreTrainedTokenizerFast

from arnlu.encoders.text import TextEncoder
from arnlu.ops.padding import take
from arnlu.records import Row
from arnlu.tasks.label_words import label_in_words
from arnlu.tasks.ner.examples import pieces, read_pair
from arnlu.tasks.ner.settings import NerSettings
from arnlu.tokenization.words import read_words, tokenise

TEXT = "  İstanbul's café, ($40) 👍🏽 北京市 서울에서 שלום."
WORDS = ["İstanbul", "s", "café", "$", "40", "👍🏽", "北", "京", "市", "서", "울", "에", "서", "שלום"]


@pytest.fixture(scope="module", params=["wordpiece", "bytes", "sentencepiece", "no special tokens"])
def encoder(request, tmp_path_factory):
    family = "gpt2" if request.param == "no special tokens" else "bert"
    folder = make_tiny_model(tmp_path_factory.mktemp("model"), family, vocab_size=400, initializer_range=0.3)
    if trainee := {"bytes": ByteLevelBPETokenizer, "sentencepiece": SentencePieceBPETokenizer}.get(request.param):
        backend = trainee()
        backend.train_from_iterator([TEXT, TEXT.lower()] * 3, vocab_size=300, show_progress=False)
        PreTrainedTokenizerFast(tokenizer_object=backend._tokenizer).save_pretrained(folder)
    return TextEncoder(str(folder)).eval()


@pytest.mark.parametrize("as_written", [False, True])
def test_offsets_do_not_depend_on_the_tokenizer(encoder, as_written):
    (sentence,) = tokenise(encoder, [TEXT], as_written=as_written)
    assert [TEXT[start:end] for start, end in sentence.words] == WORDS
    for word, (start, end) in zip(WORDS, sentence.tokens, strict=True):
        decoded = encoder.tokenizer.decode(sentence.ids[start:end]).replace("##", "").replace(" ", "")
        assert decoded in (word if as_written else word.lower(), "[UNK]")


def test_a_word_has_the_state_that_the_stock_model_gives_it_in_its_window(encoder):
    chooser = random.Random(0)
    texts = ["", " ".join(chooser.choices(WORDS, k=60)), "café 40"]
    sentences = tokenise(encoder, texts, as_written=False)
    reading = read_words(encoder, sentences, 12, take)
    assert reading.word_bounds[1] == 0 and len(reading.summaries) > 6
    lead = len(encoder.windower.framing.before)

    def stock(ids):
        return encoder.model(input_ids=torch.tensor([encoder.windower.framed(ids)])).last_hidden_state[0, lead:]

    short = sentences[2]
    torch.testing.assert_close(reading.last[-1], stock(short.ids)[len(short.ids) - 1], atol=1e-4, rtol=1e-4)
    ids = sentences[1].ids
    endings = [stock(ids[-size:])[size - 1] for size in range(8, 13)]
    assert any(torch.allclose(reading.last[reading.word_bounds[2] - 1], each, atol=1e-4) for each in endings)


def test_a_long_row_is_cut_into_pieces_that_keep_every_label():
    rows, entities, offset = slot_rows(400), [], 0
    for row in rows:
        entities += [{**each, "start": each["start"] + offset, "end": each["end"] + offset} for each in row["entities"]]
        offset += len(row["text"]) + 1
    joined = {name: " ".join(row[name] for row in rows) for name in ("text", "asr")}
    whole = read_pair(Row({**joined, "entities": entities[::-1]}, None, 1), NerSettings(mask_dropped=True))
    parts = pieces(whole)
    assert len(parts) > 15 and max(part.size for part in parts) < 1000

    def phrases(stream):
        return sorted(stream.text[each.start : each.end] for each in stream.mentions)

    for side, stream in enumerate(whole):
        assert "".join(part[side].text for part in parts) == stream.text
        assert sorted(phrase for part in parts for phrase in phrases(part[side])) == phrases(stream)
    for gold, asr in parts:
        for mention in asr.mentions:
            source = gold.mentions[mention.source]
            assert asr.text[mention.start : mention.end].startswith(gold.text[source.start : source.end])


@pytest.mark.parametrize("asr", ["", "y " * 4000])
def test_unrelated_streams_are_cut_too(asr):
    parts = pieces(read_pair(Row({"text": "x " * 2000, "asr": asr, "entities": []}, None, 1), NerSettings()))
    assert max(part.size for part in parts) < 1010


def test_a_type_is_described_by_its_label_in_words():
    assert list(map(label_in_words, ["WORK_OF_ART", "timeRange", "_"])) == ["work of art", "time range", "_"]

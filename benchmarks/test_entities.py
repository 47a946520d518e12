"""A BINDER step beside a tagger's, and tagging beside the pipeline."""

import random

import pytest
from loops import synchronise, training_loop
from racing import race, timed
from transformers import AutoModelForTokenClassification, AutoTokenizer, pipeline

import arnlu
from arnlu.encoders.text import MiniLm
from arnlu.records import read_rows


def test_step(benchmark, report, tiny):
    """Batches of 16 rows of 128 tokens, with 18 types and a mention every ten words."""
    chooser, rows = random.Random(0), []
    for number in range(16):
        entities = [
            {"start": at, "end": at + 9, "label": f"type {(at // 50 + number) % 18}"} for at in range(0, 600, 50)
        ]
        rows.append({"text": " ".join(chooser.choices(["year", "bank", "cash", "plan"], k=126)), "entities": entities})

    def stepper(method):
        loop, examples = training_loop(rows, {"task": "ner", "method": method}, MiniLm())
        assert len(loop.task.schema["types"]) == 18
        contender = timed(lambda: loop.step(examples, 0.5), settle=synchronise)
        contender()
        return contender

    contenders = {"tagger": stepper("tagger"), "BINDER": stepper("gold"), "default": stepper("default")}
    for name, usage in race(benchmark, contenders, rounds=1 if tiny else 7).items():
        report("an entity step of minilm, 16x128 tokens", name, usage.seconds)


@pytest.fixture(scope="module")
def taggers(data, tiny, tmp_path_factory):
    """Barely trained, which does not affect the encoder's time. Neither finds much, so neither is slowed by results."""
    rows = [row.fields for row in read_rows(data / "earnings21" / "amazon-train.jsonl.gz")][: 32 if tiny else 640]
    ours = arnlu.train(rows, tmp_path_factory.mktemp("ner"), task="ner", epochs=1, settings={"dev_share": 0})
    labels = dict(enumerate(["O", *(f"{tag}-{kind}" for kind in ours.manifest.schema["types"] for tag in "BI")]))
    model = AutoModelForTokenClassification.from_pretrained(MiniLm.default_source, id2label=labels)
    model.classifier.bias.data[0] = 10
    tokenizer = AutoTokenizer.from_pretrained(MiniLm.default_source, model_max_length=128)
    return ours, pipeline("ner", model, tokenizer=tokenizer, aggregation_strategy="first", stride=42)


@pytest.mark.parametrize("words", [None, 2250, 9000, 36_000])
def test_tagging(words, taggers, benchmark, report, data, tiny):
    ours, peer = taggers
    texts = [row.fields["asr"] for row in read_rows(data / "earnings21" / "google-dev.jsonl.gz")]
    texts = [" ".join(" ".join(texts).split()[:words])] if words else texts[: 8 if tiny else 400]
    contenders = {"arnlu": timed(lambda: ours.predict(texts))}
    if words in (None, 9000):
        contenders["pipeline"] = timed(lambda: peer(texts))
        contenders["pipeline, sorted, batches of 32"] = timed(lambda: peer(sorted(texts, key=len), batch_size=32))
    ours.predict(["warm up"])
    for name, usage in race(benchmark, contenders, rounds=3).items():
        report(f"tagging {f'one text of {words:,} words' if words else '400 sentences'}", name, usage.seconds)

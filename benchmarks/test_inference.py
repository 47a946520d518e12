"""Exports beside the transformers pipeline and plain ONNX Runtime, on the same encoder."""

from functools import partial

import numpy as np
import onnxruntime
import plain
import pytest
from onnxruntime.quantization import quantize_dynamic
from racing import race, timed
from transformers import AutoModelForTokenClassification, AutoTokenizer, pipeline

import arnlu
from arnlu.records import read_rows

# The task, its training rows, and its test rows. None of these took part in choosing how to quantise.
SETS = {
    "intent": ("snips/train.jsonl.gz", "snips/dev.jsonl.gz"),
    "joint": ("snips/train.jsonl.gz", "snips/dev.jsonl.gz"),
    "ner": ("earnings21/amazon-train.jsonl.gz", "earnings21/amazon-dev.jsonl.gz"),
}
BULK = {"intent": 700, "joint": 700, "ner": 300}
SINGLY = 60


@pytest.fixture(scope="module", params=SETS)
def exported(request, data, models):
    """The model, its exports by precision, and distinct test texts."""
    task, (train, test) = request.param, (data / name for name in SETS[request.param])
    if not (models / task / "arnlu.json").exists():
        arnlu.train(train, models / task, task=task, epochs=1, resume=True)
    for precision in ("fp32", "int8"):
        if not (folder := models / f"{task}-{precision}").exists():
            arnlu.export(
                models / task,
                folder,
                int8=precision == "int8",
                check=test if precision == "int8" else None,
                min_agreement=0.9,
            )
    loaded = {name: arnlu.load(models / f"{task}{name}") for name in ("", "-fp32", "-int8")}
    return task, loaded, list(dict.fromkeys(row.model_input() for row in read_rows(test)))[: BULK[task]]


@pytest.fixture(scope="module")
def plain_runtimes(models):
    """The stock encoder's states, with no head and no decoding, which flatters it."""
    if not (models / "stock-int8.onnx").exists():
        import onnx

        plain.export(plain.MINILM, models / "stock-fp32.onnx")
        graph = onnx.load(models / "stock-fp32.onnx")
        del graph.graph.value_info[:]  # the quantiser transposes weights, and then trips over their recorded shapes
        quantize_dynamic(graph, models / "stock-int8.onnx")
    tokenizer = AutoTokenizer.from_pretrained(plain.MINILM)

    def runtime(precision):
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # or it would slow the next contender
        session = onnxruntime.InferenceSession(models / f"stock-{precision}.onnx", options)

        def run(texts):
            for start in range(0, len(texts := sorted(texts, key=len)), 32):
                batch = tokenizer(texts[start : start + 32], padding=True, return_token_type_ids=False)
                session.run(None, {name: np.array(values) for name, values in batch.items()})

        return run

    return {f"ONNX Runtime, {precision}": runtime(precision) for precision in ("fp32", "int8")}


def stock_pipeline(task, model):
    """For the joint model it finds the entities alone. It finds none, so it is not slowed by its results."""
    encoder = model.folder / "encoder"
    if task == "intent":
        return plain.classifier(encoder)
    labels = dict(enumerate(["O", *(f"{tag}-{kind}" for kind in model.manifest.schema["types"] for tag in "BI")]))
    tagger = AutoModelForTokenClassification.from_pretrained(encoder, id2label=labels)
    tagger.classifier.bias.data[0] = 10
    return pipeline("ner", tagger, tokenizer=AutoTokenizer.from_pretrained(encoder), aggregation_strategy="first")


def on_new_texts(folder, calls, warming_texts):
    """The other contenders meet the same texts in every round, so their resolver has looked up every span before."""
    model = arnlu.load(folder)
    model.predict(warming_texts)
    return timed(lambda: list(map(model.predict, calls)))()


@pytest.mark.parametrize("way", ["one at a time", "in bulk"])
def test_inference(way, exported, plain_runtimes, benchmark, report):
    task, ours, texts = exported
    stock = stock_pipeline(task, ours[""])
    runs = {"arnlu": ours["-int8"].predict, "arnlu, fp32": ours["-fp32"].predict, "arnlu, torch": ours[""].predict}
    runs |= {"pipeline": lambda batch: stock(sorted(batch, key=len), batch_size=32), **plain_runtimes}
    calls = [texts] if way == "in bulk" else [[text] for text in texts[:SINGLY]]
    for run in runs.values():
        run(texts[:3])
    contenders = {name: timed(lambda run=run: list(map(run, calls))) for name, run in runs.items()}
    if task != "intent":
        contenders["arnlu, new texts"] = partial(on_new_texts, ours["-int8"].folder, calls, texts[-3:])
    check = ours["-int8"].manifest.export["check"]
    changes = {
        name: f"{100 * score['model']:.2f} to {100 * score['export']:.2f}" for name, score in check["scores"].items()
    }
    for name, usage in race(benchmark, contenders, rounds=3).items():
        notes = changes if name == "arnlu" and way == "in bulk" else {}
        report(f"{task}, a text, {way}", name, usage.seconds / sum(map(len, calls)), MB=round(usage.megabytes), **notes)

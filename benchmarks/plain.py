"""What a careful user would write in each command's place: `python plain.py COMMAND ARGUMENT...`.

Each imports only what it needs, as a script of its own would.
"""

import sys

import orjson

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def read(path):
    with open(path, "rb") as file:  # noqa: PTH123
        yield from map(orjson.loads, file)


def write(path, rows):
    with open(path, "wb") as file:  # noqa: PTH123
        file.writelines(orjson.dumps(row) + b"\n" for row in rows)


def convert(source, output):
    import csv

    with open(source, newline="", encoding="utf-8-sig") as file:  # noqa: PTH123
        write(output, csv.DictReader(file))


def wer(source):
    import jiwer

    said, heard = map(list, zip(*((row["text"], row["asr"]) for row in read(source)), strict=True))
    return jiwer.wer(said, heard), jiwer.cer(said, heard)


def deepgram(folder, output):
    """One channel's transcript and words. It trusts that the words spell the transcript."""
    from pathlib import Path

    def row(path):
        best = orjson.loads(path.read_bytes())["results"]["channels"][0]["alternatives"][0]
        words, start = [], 0
        for word in best["words"]:
            end = start + len(word["punctuated_word"])
            said = {"time": [word["start"], word["end"]], "confidence": word["confidence"], "speaker": word["speaker"]}
            words.append({"start": start, "end": end, **said})
            start = end + 1
        return {"id": path.stem, "asr": best["transcript"], "asr_scores": [best["confidence"]], "asr_words": words}

    write(output, map(row, sorted(Path(folder).glob("*.json"))))


def srt(folder, output):
    """Each word gets its caption's time. It knows no tags, speakers or rolling captions."""
    from pathlib import Path

    def seconds(time):
        hours, minutes, rest = time.replace(",", ".").split(":")
        return 3600 * int(hours) + 60 * int(minutes) + float(rest)

    def row(path):
        texts, words, start = [], [], 0
        for caption in path.read_text().strip().split("\n\n"):
            _, timing, *lines = caption.split("\n")
            time = list(map(seconds, timing.split(" --> ")))
            for text in " ".join(lines).split():
                texts.append(text)
                words.append({"start": start, "end": start + len(text), "time": time})
                start += len(text) + 1
        return {"id": path.stem, "asr": " ".join(texts), "asr_words": words}

    write(output, map(row, sorted(Path(folder).glob("*.srt"))))


def recognisers(*sources):
    """Word errors with and without case, entities that do not reappear by label, and a paired bootstrap of each."""
    import jiwer
    import numpy as np

    def counts(row, labels):
        found = []
        for said, heard in (row["text"], row["asr"]), (row["text"].lower(), row["asr"].lower()):
            words = jiwer.process_words(said, heard)
            found += [words.substitutions + words.deletions + words.insertions, len(said.split())]
        for label in labels:
            values = [said[entity["start"] : entity["end"]] for entity in row["entities"] if entity["label"] == label]
            found += [sum(value not in heard for value in values), len(values)]
        return found

    first, second = ({row["id"]: row for row in read(source)} for source in sources)
    labels = sorted({entity["label"] for row in first.values() for entity in row["entities"]})
    table = np.array([counts(row, labels) + counts(second[name], labels) for name, row in first.items()], float)
    random, size = np.random.default_rng(0), len(table)
    totals = np.array([np.bincount(random.integers(size, size=size), minlength=size) @ table for _ in range(1000)])
    ours, theirs = np.hsplit(totals[:, ::2] / totals[:, 1::2], 2)
    return np.percentile([ours, theirs, theirs - ours], [2.5, 97.5], axis=1)


def noise(source, output):
    """Swaps a word for one that is spelt like it. It moves no labels."""
    import functools
    import random

    from rapidfuzz import fuzz, process

    rows = list(read(source))
    vocabulary = sorted({word for row in rows for word in row["text"].split()})
    near = functools.cache(lambda word: process.extract(word, vocabulary, scorer=fuzz.ratio, limit=6)[1:])

    def heard(word):
        return word if random.random() > 0.2 else random.choice(near(word))[0]

    write(output, ({**row, "asr": " ".join(map(heard, row["text"].split()))} for row in rows))


def intervals(labels, guesses):
    """Accuracy and macro F1 on 1,000 resamples, in numpy: scikit-learn's functions would take ten times as long."""
    import numpy as np

    names, both = np.unique([*labels, *guesses], return_inverse=True)
    cells, random, scores = both[: len(labels)] * len(names) + both[len(labels) :], np.random.default_rng(0), []
    for _ in range(1000):
        table = np.bincount(random.choice(cells, len(cells)), minlength=len(names) ** 2).reshape(len(names), -1)
        f1 = 2 * table.diagonal() / np.maximum(table.sum(0) + table.sum(1), 1)
        scores.append((table.trace() / len(cells), f1.mean()))
    return np.percentile(scores, [2.5, 97.5], axis=0)


def score(source):
    return intervals(*zip(*((row["intent"], row["prediction"]["intent"]) for row in read(source)), strict=True))


def classifier(encoder):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

    model = AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=12)
    return pipeline("text-classification", model, tokenizer=AutoTokenizer.from_pretrained(encoder))


def classified(pipeline, texts):
    order = sorted(set(texts), key=len)
    answers = dict(zip(order, pipeline(order, batch_size=32), strict=True))
    return [answers[text] for text in texts]


def predict(encoder, source, output):
    rows = list(read(source))
    answers = classified(classifier(encoder), [row["asr"] for row in rows])
    write(output, ({**row, "prediction": answer} for row, answer in zip(rows, answers, strict=True)))


def evaluate(encoder, source):
    rows = list(read(source))
    answers = classified(classifier(encoder), [row[field] for field in ("text", "asr") for row in rows])
    for stream in (answers[: len(rows)], answers[len(rows) :]):
        intervals([row["intent"] for row in rows], [answer["label"] for answer in stream])


def train(source, output):
    """One epoch of RIDE II in a tuned Trainer."""
    import peers

    rows, tokenizer = list(read(source)), peers.AutoTokenizer.from_pretrained(MINILM)
    labels = sorted({row["intent"] for row in rows})
    model = peers.Ride(MINILM, len(labels))
    peers.tuned_trainer(model, tokenizer, peers.tokenised(tokenizer, rows, labels), output, num_train_epochs=1).train()
    model.encoder.save_pretrained(output)


def export(encoder, output):
    """The encoder alone, unchecked."""
    import torch
    from transformers import AutoModel

    ids = torch.ones(2, 7, dtype=torch.long)
    inputs = {"input_ids": ids, "attention_mask": ids.clone()}
    shapes = {name: {0: "batch", 1: "length"} for name in inputs}
    model = AutoModel.from_pretrained(encoder, add_pooling_layer=False).eval()
    torch.onnx.export(model, (), output, kwargs=inputs, dynamic_shapes=shapes, verbose=False)


def speak(source, folder):
    import soundfile
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name + ending) for ending in ("", ".json")))
    for row in read(source):
        for part, chunk in enumerate(voice.synthesize(row["text"])):
            soundfile.write(f"{folder}-{row['id']}-{part}.flac", chunk.audio_float_array, chunk.sample_rate)


def transcribe(source, output):
    from pathlib import Path

    import soundfile
    import soxr
    from transformers import pipeline

    recogniser, rows = pipeline("automatic-speech-recognition", "openai/whisper-tiny"), list(read(source))
    clips = (soxr.resample(*soundfile.read(Path(source).parent / row["audio"], dtype="float32"), 16000) for row in rows)
    write(output, ({**row, "asr": recogniser(clip)["text"]} for row, clip in zip(rows, clips, strict=True)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

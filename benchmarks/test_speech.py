"""`transcribe` beside the transformers pipeline, and the speed of `noise`."""

import json

import numpy as np
import pytest
import soundfile
from racing import race, run_python, timed

import arnlu
from arnlu.audio.reading import read_samples
from arnlu.audio.segments import segment_of
from arnlu.ops.hardware import choose_device, has_fast_bf16
from arnlu.records import read_rows
from arnlu.speech.recogniser import Recogniser

SETS = "speech/barista/clips.jsonl", "speech/dstc11-tts/turns.jsonl", "speech/spokenwoz/turns.jsonl"
MODELS = {"whisper": "openai/whisper-tiny", "ctc": "facebook/wav2vec2-base-960h"}


def quality(rows, texts):
    """Only the synthetic turns have exact text. SpokenWOZ has its publishers' ASR, and the orders have their slots."""
    notes = {}
    for name, field in (("WER", "text"), ("WER against SpokenWOZ's ASR", "asr")):
        pairs = [
            {"text": row.fields[field], "asr": text}
            for row, text in zip(rows, texts, strict=True)
            if field in row.fields
        ]
        notes[name] = f"{arnlu.wer(pairs, normalise=True).wer:.1%}"
    orders = [(row.fields["state"], text) for row, text in zip(rows, texts, strict=True) if "barista" in row.file]
    pairs = [
        {"text": value, "asr": text, "entities": [{"start": 0, "end": len(value), "label": slot}]}
        for state, text in orders
        for slot, value in state.items()
    ]
    return notes | {"order slots heard": f"{np.mean([not row['dropped'] for row in arnlu.align(pairs)]):.1%}"}


@pytest.mark.parametrize("backend", MODELS)
def test_transcribe(benchmark, report, data, backend, tiny):
    """Models are loaded beforehand. The pipelines are given samples; arnlu reads and resamples the files too."""
    from transformers import pipeline

    rows = [row for name in SETS for row in list(read_rows(data / name))[: 1 if tiny else None]]
    segments = list(map(segment_of, rows))
    clips = [read_samples(segment, 16000) for segment in segments]
    ours, stock = Recogniser(f"{backend}:{MODELS[backend]}"), pipeline("automatic-speech-recognition", MODELS[backend])
    dtype = "bfloat16" if has_fast_bf16(choose_device()) else "float32"
    batched = pipeline("automatic-speech-recognition", MODELS[backend], dtype=dtype, batch_size=8)
    order = sorted(range(len(clips)), key=lambda index: len(clips[index]))
    texts = {}

    def run_ours(count):
        outcomes = dict(ours.transcribe(segments[:count]))
        return [outcomes[segment][0].text for segment in segments[:count]]

    def run_batched(count):
        results = dict(zip(order, batched([clips[index] for index in order[:count]]), strict=False))
        return [results[index]["text"] for index in sorted(results)]

    runs = {
        "arnlu": run_ours,
        "pipeline": lambda count: [stock(clip)["text"] for clip in clips[:count]],
        f"pipeline, sorted batches, {dtype}": run_batched,
    }
    for run in runs.values():
        run(1)
    contenders = {name: timed(lambda name=name: texts.update({name: runs[name](len(rows))})) for name in runs}
    for name, usage in race(benchmark, contenders, rounds=1).items():
        report(
            f"{backend}, {sum(map(len, clips)) / 16000:.0f} s in {len(rows)} clips",
            name,
            usage.seconds,
            **quality(rows, texts[name]),
        )


def test_an_hour_of_audio(benchmark, report, data, tmp_path):
    """The synthetic turns, over and over with a pause after each, so that the text is known."""
    rows = list(read_rows(data / SETS[1]))
    once = np.concatenate([part for row in rows for part in (read_samples(segment_of(row), 16000), np.zeros(12000))])
    text = " ".join(row.fields["text"] for row in rows)

    def run(minutes):
        copies = round(60 * minutes * 16000 / len(once))
        with soundfile.SoundFile(tmp_path / "long.wav", "w", 16000, 1) as file:
            for _ in range(copies):
                file.write(once)
        (tmp_path / "in").write_text(json.dumps({"audio": "long.wav", "text": " ".join([text] * copies)}))
        usage = run_python(
            "-m",
            "arnlu",
            "transcribe",
            tmp_path / "in",
            "-o",
            tmp_path / "out",
            "--asr",
            f"whisper:{MODELS['whisper']}",
        )
        wer = arnlu.wer(tmp_path / "out", normalise=True).wer
        report(
            "one recording, whisper", f"{minutes} minutes", usage.seconds, MB=round(usage.megabytes), WER=f"{wer:.1%}"
        )

    benchmark.pedantic(lambda: [run(12), run(60)], rounds=1)


@pytest.mark.parametrize(("name", "copies"), [("slurp/train", 1), ("slurp/train", 30), ("earnings21/google-train", 20)])
def test_noise(benchmark, report, data, tmp_path, name, copies):
    """The whole command, start-up included."""
    lines = [row.line + b"\n" for row in read_rows(data / f"{name}.jsonl.gz")] * copies
    (tmp_path / "in").write_bytes(b"".join(lines))
    command = {"arnlu": lambda: run_python("-m", "arnlu", "noise", tmp_path / "in", "-o", tmp_path / "out")}
    usage = race(benchmark, command, rounds=3 if copies == 1 else 1)["arnlu"]
    notes = {"rows/s": f"{len(lines) / usage.seconds:,.0f}", "WER": f"{arnlu.wer(tmp_path / 'out').wer:.1%}"}
    report(f"noise, {len(lines):,} rows of {name}", "arnlu", usage.seconds, MB=round(usage.megabytes), **notes)

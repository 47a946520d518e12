"""`transcribe` beside the transformers pipeline and faster-whisper, and the speed of `noise`."""

import json
import math
from functools import partial

import numpy as np
import pytest
import soundfile
import torch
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


@pytest.mark.parametrize("size", ["tiny", "base"])
def test_whisper_beside_faster_whisper(benchmark, report, data, models, tmp_path, size, tiny, request, monkeypatch):
    """Five beams on one thread, from files to texts, with the models loaded. whisper_peers.py compares the errors."""
    faster_whisper = pytest.importorskip("faster_whisper")
    import whisper_peers as peers
    from speech_sets import RATE, Clip, from_rows

    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)
    orders, synthetic, calls = (from_rows(data / name)[: 1 if tiny else None] for name in SETS)
    ours, in_fp32 = (Recogniser(f"whisper:openai/whisper-{size}", "en", device="cpu") for _ in range(2))
    in_fp32._backend._network._int8 = None  # as on a processor with no AVX2
    monkeypatch.setattr("arnlu.ops.hardware.has_fast_bf16", lambda device: False)
    peer = peers.faster_whisper(f"openai/whisper-{size}", models)
    batched = faster_whisper.BatchedInferencePipeline(peer)
    clips = peers.saved((orders + synthetic + calls)[::4], tmp_path / "short")
    three_seconds = min(synthetic, key=lambda clip: abs(len(clip.samples) - 3 * RATE))
    talk = Clip(np.concatenate([clip.samples for clip in synthetic + calls]))  # with hardly a pause
    one, long = peers.saved([three_seconds, talk], tmp_path / "other")

    def contenders(paths, options, repeats=1):
        return {
            "arnlu": timed(lambda: peers.texts_of(ours, paths), repeats),
            "faster-whisper": timed(lambda: [peers.text_of(peer, path, **options) for path in paths], repeats),
        }

    groups = {
        "one clip of 3 s": contenders([one], peers.QUICKEST, 3),
        f"{len(clips)} short clips": contenders(clips, peers.QUICKEST)
        | {
            "arnlu, giving up no beam": timed(lambda: peers.texts_of(ours, clips, margin=math.inf)),
            "arnlu, in fp32": timed(lambda: peers.texts_of(in_fp32, clips)),
        },
        f"one recording of {len(talk.samples) / RATE:.0f} s": contenders([long], peers.SEQUENTIAL)
        | {"faster-whisper, batched": timed(lambda: peers.text_of(batched, long, **peers.QUICKEST))},
    }
    peers.texts_of(in_fp32, [one])
    peers.texts_of(ours, clips)  # or only its first contender would pay for new memory
    for warm_up in contenders([one], peers.QUICKEST).values():
        warm_up()
    runs = {(group, name): run for group, named in groups.items() for name, run in named.items()}
    kernels = torch.backends.cpu.get_cpu_capability()
    for (group, name), usage in race(benchmark, runs, rounds=1).items():
        report(f"whisper-{size}, {kernels}, {group}", name, usage.seconds, CPU=f"{usage.cpu_seconds:.3f} s")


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

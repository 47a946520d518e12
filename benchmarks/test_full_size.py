"""Training and bulk inference at full size, beside a tuned Trainer and the pipeline. It needs a GPU, or `--tiny`.

Whole passes are timed, and the device is waited for only at their ends, so the host may run ahead as it does in use.
The peers also run without cuDNN's attention, which would plan anew for each shape of batch.
"""

import cProfile
import pstats
import time
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import full_size
import generated
import numpy as np
import pytest
import soundfile
import torch
from loops import DEVICE, DTYPE, synchronise, training_loop
from peers import Ride, tokenised, tuned_trainer
from racing import race, timed
from torch.autograd import DeviceType
from tracker_peers import tracker_trainer
from transformers import AutoModelForSequenceClassification, AutoTokenizer, TrainerCallback, pipeline

import arnlu
from arnlu.audio.segments import segment_of
from arnlu.encoders.t5 import T5
from arnlu.models.weights import build_encoder
from arnlu.ops.hardware import precision_of, without_cudnn_attention
from arnlu.records import read_rows
from arnlu.speech import whisper
from arnlu.speech.beams import BeamSearch
from arnlu.speech.recogniser import Recogniser
from arnlu.training.checkpoint import Position

ROUNDS = 3  # after one to warm up
TOKENS = 20  # written for each clip; more could be taken for a runaway loop, and decoded again


class Workload(NamedTuple):
    title: str
    rows: int
    ours: Any  # makes one pass over the rows
    build_peers: Any  # returns a Trainer, or passes by name


class Workloads:
    """`share` scales the number of rows."""

    def __init__(self, folder, tiny, share=1.0):
        self.folder, self.tiny, self.share = folder, tiny, share

    def count(self, rows):
        return max(8, int(rows * (0.004 if self.tiny else self.share)))

    def bert(self):
        source = full_size.make_bert(self.folder / "bert", self.tiny)
        rows = list(generated.pairs(self.count(3200)))
        loop, _ = training_loop(rows, {"method": "paper"}, build_encoder("hf", source))

        def build_trainer(**arguments):
            labels, tokenizer = sorted({row["intent"] for row in rows}), AutoTokenizer.from_pretrained(source)
            examples = tokenised(tokenizer, rows, labels)
            return tuned_trainer(Ride(source, len(labels)), tokenizer, examples, self.folder, **arguments)

        return Workload("BERT-base, intent", len(rows), partial(run_epoch, loop), build_trainer)

    def t5(self):
        source = full_size.make_t5(self.folder / "t5", self.tiny)
        rows = full_size.dialogue_turns(self.count(640))
        loop, examples = training_loop(rows, {"task": "dst", "method": "gold"}, T5(source))
        build_trainer = partial(tracker_trainer, loop, examples, source, None, self.folder)
        return Workload("T5-small, dst", len(rows), partial(run_epoch, loop), build_trainer)

    def whisper_and_t5(self):
        t5 = full_size.make_t5(self.folder / "t5", self.tiny)
        audio_model = full_size.make_whisper(self.folder / "whisper", "rehearsal" if self.tiny else "tiny")
        rows = full_size.dialogue_turns(self.count(320))
        for row, path in zip(rows, full_size.recordings(self.folder, len(rows)), strict=True):
            row["audio"] = path
        choices = {"task": "dst", "method": "gold", "encoder": "whisper"}
        loop, examples = training_loop(rows, choices, build_encoder("whisper", audio_model), T5(t5))
        build_trainer = partial(tracker_trainer, loop, examples, t5, audio_model, self.folder)
        return Workload("whisper-tiny and T5-small, dst", len(rows), partial(run_epoch, loop), build_trainer)

    def predict(self):
        source = full_size.make_bert(self.folder / "bert", self.tiny)
        arnlu.train(list(generated.pairs(64)), self.folder / "model", encoder=f"hf:{source}", epochs=1)
        model = arnlu.load(self.folder / "model")
        texts = list(dict.fromkeys(row["asr"] for row in generated.pairs(self.count(20_000), seed=1)))

        def build_pipelines():
            classifier = AutoModelForSequenceClassification.from_pretrained(
                source, num_labels=generated.INTENTS, dtype=DTYPE
            )
            tokenizer = AutoTokenizer.from_pretrained(source)
            stock = pipeline("text-classification", classifier, tokenizer=tokenizer, device=DEVICE)
            return {"pipeline, sorted batches of 256": lambda: stock(sorted(texts, key=len), batch_size=256)}

        return Workload("predict, BERT-base", len(texts), lambda: model.predict(texts), build_pipelines)

    def transcribe(self):
        """The pipeline is given samples, and arnlu reads the files too."""
        source = full_size.make_whisper(self.folder / "whisper", "rehearsal" if self.tiny else "base")
        paths = full_size.recordings(self.folder, self.count(256))
        segments = [segment_of(row) for row in read_rows({"audio": path} for path in paths)]
        recogniser = Recogniser(f"whisper:{source}")

        def ours():
            check_lengths([hypotheses[0].text for _, hypotheses in recogniser.transcribe(segments)])

        def build_pipelines():
            stock = pipeline("automatic-speech-recognition", source, dtype=DTYPE, device=DEVICE, batch_size=64)
            clips = sorted((soundfile.read(path, dtype="float32")[0] for path in paths), key=len)

            def run(beams):
                options = {"num_beams": beams, "min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
                check_lengths([result["text"] for result in stock(clips, generate_kwargs=options)])

            return {"pipeline, batches of 64, 5 beams": partial(run, 5), "pipeline, greedy": partial(run, 1)}

        return Workload("transcribe, whisper-base", len(paths), ours, build_pipelines)


def run_epoch(loop):
    loop.position = Position()
    loop.run(spent=0, progress=False)


def check_lengths(texts):
    assert {len(text.split()) for text in texts} == {TOKENS}  # each token of the vocabulary is a word


class FixedLengthSearch(BeamSearch):
    """Ends after `TOKENS` tokens. It takes one step more than the pipeline does, to write the end."""

    def advance(self, tokens, log_probs):
        log_probs = np.where(tokens == self._end_token, -np.inf, log_probs)
        if len(self.live[0].tokens) == TOKENS:
            tokens[0, 0] = self._end_token
            log_probs[0, 0] = -self.live[0].log_prob  # sure, or it might be "no speech"
        return super().advance(tokens, log_probs)


class AlternatingEpochs(TrainerCallback):
    """Times each of Trainer's epochs, and then one of arnlu's."""

    def __init__(self, ours):
        self.ours, self.seconds = timed(ours, settle=synchronise), {"arnlu": [], "Trainer": []}

    def on_epoch_begin(self, *_, **__):
        synchronise()
        self.started = time.perf_counter()

    def on_epoch_end(self, *_, **__):
        synchronise()
        self.seconds["Trainer"].append(time.perf_counter() - self.started)
        self.seconds["arnlu"].append(self.ours().seconds)


@pytest.fixture
def workloads(tiny, tmp_path, monkeypatch):
    if DEVICE.type == "cpu" and not tiny:
        pytest.skip("needs a GPU, or --tiny")
    monkeypatch.setattr(whisper, "BeamSearch", FixedLengthSearch)
    with without_cudnn_attention():
        yield Workloads(tmp_path, tiny)


def report_speeds(report, workload, seconds_by_contender):
    group = f"{workload.title}, {workload.rows:,} rows, {DEVICE.type}, {precision_of(DTYPE)}"
    for name, seconds in seconds_by_contender.items():
        report(group, name, seconds, **{"rows/s": round(workload.rows / seconds)})


@pytest.mark.parametrize("name", ["bert", "t5", "whisper_and_t5"])
def test_training(name, workloads, benchmark, report):
    workload = getattr(workloads, name)()
    epochs = AlternatingEpochs(workload.ours)
    trainer = workload.build_peers(callbacks=[epochs], num_train_epochs=2 if workloads.tiny else 1 + ROUNDS)
    benchmark.pedantic(trainer.train, rounds=1)
    report_speeds(report, workload, {name: median(epochs.seconds[name][1:]) for name in epochs.seconds})


@pytest.mark.parametrize("name", ["predict", "transcribe"])
def test_inference(name, workloads, benchmark, report):
    workload = getattr(workloads, name)()
    passes = {"arnlu": workload.ours, **workload.build_peers()}
    for run in passes.values():
        run()
    contenders = {name: timed(run, settle=synchronise) for name, run in passes.items()}
    usages = race(benchmark, contenders, rounds=1 if workloads.tiny else ROUNDS)
    report_speeds(report, workload, {name: usage.seconds for name, usage in usages.items()})


@pytest.mark.parametrize("name", ["bert", "t5", "whisper_and_t5", "predict", "transcribe"])
def test_profile(name, workloads, request, report):
    """Where arnlu's time goes: on the device by operation, and on the host by function."""
    folder = request.config.getoption("--profiles") or pytest.skip("needs --profiles")
    workloads.share = 0.125  # the profiler takes far longer to sum up its events than to record them
    workload = getattr(workloads, name)()
    run = timed(workload.ours, settle=synchronise)
    run()
    seconds = run().seconds
    with torch.profiler.profile() as device_profile:
        run()
    with cProfile.Profile() as host_profile:
        run()
    operations = device_profile.key_averages()
    with (folder / f"profile-{name}.txt").open("w") as file:
        for order in ("self_device_time_total", "self_cpu_time_total"):
            print(operations.table(order, row_limit=30), file=file)
        pstats.Stats(host_profile, stream=file).sort_stats("cumulative").print_stats(70)
    # An annotation, such as the optimiser's step, spans kernels that are also listed.
    kernels = [event for event in operations if event.device_type == DeviceType.CUDA and not event.is_user_annotation]
    busy_seconds = sum(kernel.self_device_time_total for kernel in kernels) / 1e6
    notes = {"device busy": f"{busy_seconds / seconds:.0%}", "kernels": sum(kernel.count for kernel in kernels)}
    report(f"profile of {workload.title}, {workload.rows:,} rows", "arnlu", seconds, **notes)

"""Training rows a second with RIDE II, beside a tuned `transformers.Trainer` and the literal recipe.

Whole epochs of BERT take hours on a small CPU. So each contender plans an epoch its own way, and is timed on batches
taken at evenly spaced ranks of that plan's padded sizes. The contenders take turns, one step each. That suits a
CPU only: on a GPU the host must be free to run ahead, as it is in test_full_size.py.

Each has a process of its own, since arnlu changes how the allocator works. Trainer is timed with that and without.
"""

import random
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import loops
import pytest
import torch
from peers import BATCH, Ride, literal_step, tokenised, tuned_trainer
from racing import steps_in_turns
from transformers import AutoTokenizer, TrainerCallback
from transformers.trainer_pt_utils import LengthGroupedSampler

from arnlu import registry
from arnlu.ops.hardware import DTYPES, precision_of
from arnlu.records import read_rows
from arnlu.training.allocator import reusing_memory
from arnlu.training.plan import plan_epoch

FILES = {
    "SLURP": "slurp/train.jsonl.gz",
    "Snips": "snips/train.jsonl.gz",
    "Earnings-21": "earnings21/amazon-train.jsonl.gz",
}


WARM_UP_STEPS = 2


class Job(NamedTuple):
    encoder: str
    source: str  # of its weights
    records: list
    examples: list  # the records, tokenised
    classes: int
    precision: str
    steps: int
    folder: Path

    @classmethod
    def of(cls, encoder, rows, precision, steps, folder):
        source = registry.find("encoder", encoder).default_source
        # Earnings-21 has no intents. What the labels are does not affect the time.
        records = [{"intent": str(row.number % 7), **row.fields} for row in rows]
        labels = sorted({record["intent"] for record in records})
        examples = tokenised(AutoTokenizer.from_pretrained(source), records, labels)
        return cls(encoder, source, records, examples, len(labels), precision, steps, folder)

    def spread(self, batches):
        """`steps` batches that stand for the whole epoch, after two that touch all the memory that those will need."""
        full = sorted(
            (batch for batch in batches if len(batch) == BATCH),
            key=lambda batch: max(len(self.examples[index]["input_ids"]) for index in batch),
        )
        chosen = [full[int((rank + 0.5) * len(full) / self.steps)] for rank in range(self.steps)]
        return [full[0], chosen[-1], *chosen]


def in_batches(order):
    return [order[start : start + BATCH] for start in range(0, len(order), BATCH)]


@reusing_memory()
def with_arnlu(job, end_turn):
    encoder = registry.find("encoder", job.encoder)(None)
    loop, examples = loops.training_loop(job.records, {"method": "paper"}, encoder, dtype=DTYPES[job.precision])
    for batch in job.spread(plan_epoch([example.size for example in examples], BATCH, 0, 0)):
        loop.step([examples[index] for index in batch], 0.5)
        end_turn()


def with_trainer(job, end_turn):
    class EndingTurns(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            end_turn()

    order = list(LengthGroupedSampler(BATCH, job.examples, generator=torch.Generator().manual_seed(0)))
    chosen = [job.examples[index] for batch in job.spread(in_batches(order)) for index in batch]
    options = {"num_train_epochs": 1, "train_sampling_strategy": "sequential", "bf16": job.precision == "bf16"}
    model, tokenizer = Ride(job.source, job.classes), AutoTokenizer.from_pretrained(job.source)
    tuned_trainer(model, tokenizer, chosen, job.folder, [EndingTurns()], **options).train()


@reusing_memory()
def with_trainer_reusing_memory(job, end_turn):
    with_trainer(job, end_turn)


def with_literal_recipe(job, end_turn):
    model, tokenizer = Ride(job.source, job.classes).train(), AutoTokenizer.from_pretrained(job.source)
    optimiser, chooser = model.optimiser(fused=False), random.Random(0)
    for batch in job.spread(in_batches(chooser.sample(range(len(job.examples)), len(job.examples)))):
        positives, negatives = (chooser.sample(job.examples, BATCH) for _ in range(2))
        literal_step(model, optimiser, tokenizer, [job.examples[index] for index in batch], positives, negatives)
        end_turn()


@pytest.mark.parametrize("corpus", FILES)
@pytest.mark.parametrize("encoder", ["minilm", "bert"])
def test_training(encoder, corpus, benchmark, report, data, tiny, tmp_path, pytestconfig):
    if loops.DEVICE.type != "cpu":
        pytest.skip("for a CPU")
    precision = "fp32" if pytestconfig.getoption("--fp32") else precision_of(loops.DTYPE)
    steps = 1 if tiny else {"minilm": 12, "bert": 5}[encoder]
    job = Job.of(encoder, read_rows(data / FILES[corpus]), precision, steps, tmp_path)
    contenders = {
        "arnlu": partial(with_arnlu, job),
        "Trainer": partial(with_trainer, job),
        "Trainer reusing memory": partial(with_trainer_reusing_memory, job),
    }
    if pytestconfig.getoption("--literal"):
        contenders["literal recipe"] = partial(with_literal_recipe, job._replace(steps=max(1, steps // 4)))
    for name, usages in benchmark.pedantic(steps_in_turns, [contenders], rounds=1).items():
        seconds, cpu_seconds, _ = map(fmean, zip(*usages[WARM_UP_STEPS:], strict=True))
        notes = {"rows_a_second": round(BATCH / seconds, 1), "cpu_seconds": round(cpu_seconds, 3)}
        report(f"a step of {encoder} on {corpus}, cpu, {precision}", name, seconds, **notes)

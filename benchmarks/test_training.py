"""Training rows a second with RIDE II, beside a tuned `transformers.Trainer` and the literal recipe.

Whole epochs of BERT take hours on a small CPU. So each contender plans an epoch its own way, and is timed on batches
taken at evenly spaced ranks of that plan's padded sizes. The contenders take turns, one step each. That suits a
CPU only: on a GPU the host must be free to run ahead, as it is in test_full_size.py.
"""

import random
import time

import pytest
import torch
from loops import DEVICE, training_loop
from peers import BATCH, Ride, literal_step, tokenised, tuned_trainer
from racing import timed
from transformers import AutoTokenizer, TrainerCallback
from transformers.trainer_pt_utils import LengthGroupedSampler

from arnlu import registry
from arnlu.records import read_rows
from arnlu.training.plan import plan_epoch

FILES = {
    "SLURP": "slurp/train.jsonl.gz",
    "Snips": "snips/train.jsonl.gz",
    "Earnings-21": "earnings21/amazon-train.jsonl.gz",
}


def spread(batches, examples, count):
    """A warm-up batch, then `count` that stand for the whole epoch."""
    full = sorted(
        (batch for batch in batches if len(batch) == BATCH),
        key=lambda batch: max(len(examples[i]["input_ids"]) for i in batch),
    )
    return [full[0], *(full[int((rank + 0.5) * len(full) / count)] for rank in range(count))]


def in_batches(order):
    return [order[start : start + BATCH] for start in range(0, len(order), BATCH)]


class TakingTurns(TrainerCallback):
    """Times Trainer from the end of one step to the end of the next, and lets the others step in between."""

    def __init__(self, others):
        self.others, self.seconds, self.resumed = others, {"Trainer": []}, time.perf_counter()

    def on_step_end(self, args, state, control, **_):
        self.seconds["Trainer"].append(time.perf_counter() - self.resumed)
        for name, (step, batches) in self.others.items():
            if batches:
                batch = batches.pop(0)
                self.seconds.setdefault(name, []).append(timed(lambda: step(batch))().seconds)  # noqa: B023
        self.resumed = time.perf_counter()


@pytest.mark.parametrize("corpus", FILES)
@pytest.mark.parametrize("encoder", ["minilm", "bert"])
def test_training(encoder, corpus, benchmark, report, data, tiny, tmp_path):
    if DEVICE.type != "cpu":
        pytest.skip("for a CPU")
    steps = 1 if tiny else {"minilm": 12, "bert": 5}[encoder]
    # Earnings-21 has no intents. What the labels are does not affect the time.
    rows = list(read_rows({"intent": str(row.number % 7), **row.fields} for row in read_rows(data / FILES[corpus])))
    encoder_class = registry.find("encoder", encoder)
    loop, ours = training_loop([row.fields for row in rows], {"method": "paper"}, encoder_class(None))
    schema = loop.task.schema

    tokenizer = AutoTokenizer.from_pretrained(encoder_class.default_source)
    examples = tokenised(tokenizer, [row.fields for row in rows], schema["labels"])
    tuned, literal = (Ride(encoder_class.default_source, len(schema["labels"])).to(DEVICE).train() for _ in range(2))
    optimiser, chooser = literal.optimiser(fused=False), random.Random(0)

    def literal_recipe(batch):
        literal_step(
            literal,
            optimiser,
            tokenizer,
            [examples[i] for i in batch],
            *(chooser.sample(examples, BATCH) for _ in range(2)),
        )

    shuffled = in_batches(chooser.sample(range(len(rows)), len(rows)))
    turns = TakingTurns(
        {
            "arnlu": (
                lambda batch: loop.step([ours[index] for index in batch], 0.5),
                spread(plan_epoch([example.size for example in ours], BATCH, 0, 0), examples, steps),
            ),
            "literal recipe": (literal_recipe, spread(shuffled, examples, max(1, steps // 4))),
        }
    )
    grouped = in_batches(list(LengthGroupedSampler(BATCH, examples, generator=torch.Generator().manual_seed(0))))
    chosen = [examples[index] for batch in spread(grouped, examples, steps) for index in batch]
    trainer = tuned_trainer(
        tuned, tokenizer, chosen, tmp_path, [turns], num_train_epochs=1, train_sampling_strategy="sequential"
    )
    benchmark.pedantic(trainer.train, rounds=1)
    for name in ("arnlu", "Trainer", "literal recipe"):
        seconds = sum(turns.seconds[name][1:]) / len(turns.seconds[name][1:])
        report(
            f"a step of {encoder} on {corpus}, {DEVICE.type}, {loop.settings.precision}",
            name,
            seconds,
            rows_a_second=round(BATCH / seconds, 1),
        )

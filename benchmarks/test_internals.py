"""What arnlu wrote by hand, beside the library's version: the packed T5 pass, and the sum of gradients."""

import json
import os
from statistics import median

import full_size
import generated
import pytest
import torch
from loops import DEVICE, DTYPE, synchronise, training_loop
from racing import race, timed
from torch import distributed, nn

from arnlu.encoders.internals.t5 import PackedT5, StockT5
from arnlu.encoders.t5 import T5
from arnlu.encoders.text import MiniLm
from arnlu.ops.hardware import computing
from arnlu.training.plan import plan_epoch

DECODED_TOKENS = 10


def first_batches(loop, examples, count):
    plan = plan_epoch([example.size for example in examples], loop.settings.batch_size, 0, 0)
    return [[examples[index] for index in batch] for batch in plan[:count]]


@pytest.mark.parametrize("job", ["a training step", "decoding"])
def test_t5_pass(job, tiny, benchmark, report, tmp_path):
    """The default tracker on T5-small with random weights. Decoding writes ten tokens for each of 32 turns."""
    t5 = T5(full_size.make_t5(tmp_path, tiny))
    assert isinstance(t5.t5_pass, PackedT5)
    loop, examples = training_loop(full_size.dialogue_turns(400), {"task": "dst"}, t5)
    batches, generator = first_batches(loop, examples, 3), loop.task.generator
    sources = [loop.task.codec.turn_input(example.content.before, example.content.asr) for example in examples[:32]]

    def train():
        for batch in batches:
            loop.step(batch, 0.5)

    @torch.no_grad()
    def decode():
        memory = generator.read(sources)
        decoder = t5.decoder(memory.states, memory.lengths)
        for _ in range(DECODED_TOKENS):
            decoder(generator.vectors([t5.start_token] * len(sources)), [1] * len(sources))

    work, count = (decode, 1) if job == "decoding" else (train, len(batches))

    def contender(t5_pass):
        def run():
            t5.t5_pass = t5_pass
            work()

        run()
        return timed(run, settle=synchronise)

    contenders = {"arnlu": contender(PackedT5(t5.model)), "stock pass": contender(StockT5(t5.model))}
    for name, usage in race(benchmark, contenders, rounds=3).items():
        report(f"T5-small, {job}", name, usage.seconds / count)


class TotalLoss(nn.Module):
    """DistributedDataParallel sees only what goes through `forward`."""

    def __init__(self, task):
        super().__init__()
        self.task = task

    def forward(self, contents):
        with computing(DEVICE, DTYPE):
            return sum(self.task.losses(contents).values())


def time_steps(rank, folder, steps):
    """One of two processes. Each contender has a model of its own, and they take turns on the same batches."""
    torch.set_num_threads(max(1, len(os.sched_getaffinity(0)) // 2))
    distributed.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=2)
    rows = list(generated.pairs(1000))
    ours, examples = training_loop(rows, {"method": "paper"}, MiniLm())
    theirs, _ = training_loop(rows, {"method": "paper"}, MiniLm())
    theirs.task.encoder.model.pooler.requires_grad_(False)  # it is unused, and DDP would wait for its gradients
    wrapped = nn.parallel.DistributedDataParallel(TotalLoss(theirs.task), gradient_as_bucket_view=True)

    def stock_step(batch, rate_share):
        wrapped([example.content for example in batch[rank::2]]).backward()
        theirs.stepper.optimiser.update(rate_share)

    seconds = {"arnlu": [], "DistributedDataParallel": []}
    for batch in first_batches(ours, examples, 2 + steps):
        for name, step in zip(seconds, (ours.step, stock_step), strict=True):
            seconds[name].append(timed(lambda: step(batch, 0.5), settle=distributed.barrier)().seconds)  # noqa: B023
    if rank == 0:
        (folder / "seconds.json").write_text(json.dumps({name: median(seconds[name][2:]) for name in seconds}))
    distributed.destroy_process_group()


def test_all_reduce(tiny, benchmark, report, tmp_path, monkeypatch):
    """Whole steps, since DistributedDataParallel sends gradients while the backward pass is still running."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    benchmark.pedantic(torch.multiprocessing.spawn, (time_steps, (tmp_path, 1 if tiny else 20), 2), rounds=1)
    for name, seconds in json.loads((tmp_path / "seconds.json").read_text()).items():
        report("a step of minilm in two CPU processes", name, seconds)

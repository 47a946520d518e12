"""The loop: steps, dev-set selection and checkpoints."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from tqdm import tqdm

from arnlu.errors import ModelError
from arnlu.evaluation.evaluate import run_trials, summarise_trials
from arnlu.evaluation.metrics.score import Scoreboard
from arnlu.records import Row
from arnlu.tasks.base import Example, Task
from arnlu.training.allocator import reusing_memory
from arnlu.training.checkpoint import Checkpoint, EpochReport, Position, Weights, read_checkpoint, write_checkpoint
from arnlu.training.monitoring import Monitor
from arnlu.training.optimiser import schedule
from arnlu.training.plan import plan_epoch
from arnlu.training.settings import LoopSettings
from arnlu.training.stepping import Losses, Stepper
from arnlu.training.team import Team

_SAVE_SECONDS = 2.0  # kept back from a time budget, for writing the model
_DEV_PASSES = 3  # kept back likewise: one to choose the epoch, and the rest to fit the postprocessing
_SHORT_RUN_STEPS = 600  # by the clock, a warm-up has as many steps as it would in a run of this many
_LONGEST_WARMUP = 0.3  # the share of the run that it may take to have them
_LOSS_READ_STEPS = 25  # reading the losses waits for the device, so it is not done at every step

log = logging.getLogger(__name__)


class Loop:
    """Batches depend on (seed, epoch) and random draws on (seed, step), so resuming is skipping ahead."""

    def __init__(
        self,
        task: Task,
        epochs: Callable[[int], Sequence[Example]],
        dev: Sequence[Row],
        settings: LoopSettings,
        checkpoint: Path,
        monitor: Monitor | None = None,
    ) -> None:
        """`epochs` gives each epoch's examples."""
        self.task, self.epochs, self.dev, self.settings, self.checkpoint = task, epochs, dev, settings, checkpoint
        self.team = Team()
        self._monitor = monitor or Monitor()
        self.stepper = Stepper(task, settings, self.team)
        self.position = Position()
        self._best: Weights = {}
        self._unread_losses: list[Losses] = []
        self._local_sums: list[dict[str, float]] = []  # this process's losses, not yet added to `position`
        self._dev_seconds: float | None = None
        self._checkpoint_gap = 60.0 if settings.checkpoint_seconds is None else settings.checkpoint_seconds
        self.team.broadcast_tensors(list(self._weights().values()))
        saved = read_checkpoint(checkpoint) if self.team.leads and checkpoint.exists() else None
        if saved := self.team.broadcast(saved):
            self._restore(saved)

    @reusing_memory()
    def run(self, *, spent: float, progress: bool, quiet: bool = False) -> Position:
        """Train to the end of the schedule and leave the best weights in the task.

        `spent` is the time that loading took out of a `minutes` budget. With `quiet`, epochs are not logged.
        """
        self._loading_seconds = spent
        self._origin = time.monotonic() - self.position.seconds
        self._checkpointed = time.monotonic()
        while self.position.batch or not self.position.steps or self.team.broadcast(self._progress(1)) < 1:
            examples = self.epochs(self.position.epoch)
            sizes = [example.size for example in examples]
            plan = plan_epoch(sizes, self.settings.batch_size, self.settings.seed, self.position.epoch)
            self._train_epoch([[examples[index] for index in batch] for batch in plan], progress)
            self._close_epoch(logging.DEBUG if quiet else logging.INFO)
        if self._best:
            self._load_weights(self._best)
        self.position.seconds = self._elapsed()
        return self.position

    def step(self, batch: Sequence[Example], rate_share: float) -> Losses:
        losses = self.stepper.step(batch, self.position.steps, rate_share)
        self.position.steps += 1
        return losses

    def _train_epoch(self, batches: list[list[Example]], progress: bool) -> None:
        position, count = self.position, len(batches)
        self.task.train()
        title = f"epoch {position.epoch + 1}" + (f"/{self.settings.epochs}" if self.settings.epochs else "")
        # disable=None draws the bar on a terminal only; logs get one line an epoch.
        with tqdm(
            desc=title, total=count, initial=position.batch, leave=False, disable=None if progress else True
        ) as bar:
            while position.batch < count:
                # The leader's clock is everyone's. The rate is that of mid-step, so the first and last are not zero.
                done, midway, is_checkpoint_due = self.team.broadcast_numbers(
                    self._progress(count), self._progress(count, ahead=0.5), self._is_checkpoint_due(1)
                )
                if position.batch and done >= 1:
                    break
                if position.batch and is_checkpoint_due:
                    self._save()
                if position.batch + 1 < count:
                    self.stepper.prefetch(batches[position.batch + 1], position.steps + 1)
                rate_share = schedule(midway, self._warmup(midway, count))
                self._unread_losses.append(self.step(batches[position.batch], rate_share))
                position.batch += 1
                if len(self._unread_losses) == _LOSS_READ_STEPS:
                    bar.set_postfix(self._read_losses(), refresh=False)
                    self._monitor.log("schedule", {"rate_share": rate_share}, position.steps)
                bar.update()

    def _close_epoch(self, log_level: int) -> None:
        position = self.position
        saved = self.task.state_dict().keys()  # such as batch norm's statistics, which each member has its own of
        self.team.broadcast_tensors([buffer for name, buffer in self.task.named_buffers() if name in saved])
        self._gather_losses()
        losses = {name: total / position.batch for name, total in position.loss_sums.items()}
        report = EpochReport(position.epoch + 1, position.steps, losses, self._score_dev())
        figures = [f"{name} loss {value:.4f}" for name, value in report.losses.items()]
        figures += [f"dev {name} {100 * value:.1f}" for name, value in report.dev.items()]
        log.log(log_level, f"epoch {report.epoch}: {', '.join(figures)} ({self._elapsed():.0f} s)")
        self._monitor.log("dev", report.dev, position.steps)
        if report.dev:
            self._keep_if_best(report.epoch, fmean(report.dev.values()))
        position.history.append(report)
        position.epoch += 1
        position.batch, position.loss_sums = 0, {}
        has_more = self.settings.epochs and position.epoch < self.settings.epochs
        if has_more and self.team.broadcast(self._is_checkpoint_due(0.1)):
            self._save()

    def _keep_if_best(self, epoch: int, score: float) -> None:
        """The later epoch has had more of the schedule, so it wins unless it is a standard error behind."""
        position = self.position
        samples = len(self.task.separable(self.dev))  # a tracker's mistake is carried through its dialogue
        standard_error = math.sqrt(max(position.best_score * (1 - position.best_score), 0) / samples)
        if score >= position.best_score - standard_error:
            position.best_epoch, position.best_score = epoch, max(score, position.best_score)
            self._best = {name: weight.to("cpu", copy=True) for name, weight in self._weights().items()}

    def _score_dev(self) -> dict[str, float]:
        if not self.dev:
            return {}
        started = time.monotonic()
        task, board = self.task.eval(), Scoreboard(self.task.predicts)
        trials = self.team.share_out(
            lambda rows: list(run_trials(task, rows, board, labelled=False)), self.dev, task.separable(self.dev)
        )
        result = summarise_trials(task, trials, board, intervals=False)
        self._dev_seconds = time.monotonic() - started
        columns = {"gold": result.gold, "asr": result.asr, "audio": result.audio}
        return {
            name: float(np.nan_to_num([scores[headline].value for headline in board.headlines]).mean())
            for name, scores in columns.items()
            if scores
        }

    def _read_losses(self) -> dict[str, float]:
        """The means of the steps that were unread, as far as this process's share of them shows."""
        steps = len(self._unread_losses)
        named = [item for losses in self._unread_losses for item in losses.items()]
        self._unread_losses.clear()
        values = torch.stack([loss for _, loss in named]).tolist() if named else []
        sums: defaultdict[str, float] = defaultdict(float)
        for (name, _), value in zip(named, values, strict=True):
            sums[name] += value
        if not all(map(math.isfinite, sums.values())):
            raise ModelError(
                f"Training diverged by step {self.position.steps}: the loss is not finite.\nLower learning_rate."
            )
        self._local_sums.append(sums)
        means = {name: total * self.team.size / steps for name, total in sums.items()}
        self._monitor.log("loss", means, self.position.steps)
        return means

    def _gather_losses(self) -> None:
        self._read_losses()
        for sums in chain.from_iterable(self.team.all_gather(self._local_sums)):
            for name, total in sums.items():
                self.position.loss_sums[name] = self.position.loss_sums.get(name, 0.0) + total
        self._local_sums = []

    def _elapsed(self) -> float:
        return time.monotonic() - self._origin

    def _progress(self, epoch_batches: int, ahead: float = 0.0) -> float:
        """How much of the schedule has gone: by epochs or by the clock, whichever is further on."""
        position, settings = self.position, self.settings
        epochs_done = position.epoch + (position.batch + ahead) / epoch_batches
        by_epochs = epochs_done / settings.epochs if settings.epochs else 0.0
        if settings.minutes is None:
            return by_epochs
        elapsed = self._elapsed()
        step_seconds = elapsed / max(position.steps, 1)
        # Until the dev set has been timed once: a forward pass is a third of a step, but may read two streams.
        dev_seconds = self._dev_seconds or len(self.dev) / settings.batch_size * step_seconds / 2
        budget = 60 * settings.minutes
        # Were loading and the dev set to use it all up, a tenth is still spent on training.
        available = max(budget - self._loading_seconds - _DEV_PASSES * dev_seconds - _SAVE_SECONDS, budget / 10)
        return max(by_epochs, (elapsed + ahead * step_seconds) / available)

    def _warmup(self, midway: float, epoch_batches: int) -> float:
        """The share of the schedule in which the rate rises. `midway` is the share that has gone by mid-step.

        The first steps are several times slower than the rest, since they fill caches and plan kernels. By the clock
        alone the rate would peak after a handful of them, and a model can be slow to recover from that.
        """
        settings = self.settings
        if settings.minutes is None:
            return settings.warmup
        planned_steps = settings.epochs * epoch_batches if settings.epochs else math.inf
        warmup_steps = settings.warmup * min(planned_steps, _SHORT_RUN_STEPS)
        step_share = midway / (self.position.steps + 0.5)
        return max(settings.warmup, min(warmup_steps * step_share, _LONGEST_WARMUP))

    def _weights(self) -> Weights:
        """Each tensor that training changes, once, even where weights are tied."""
        trained = ((name, weight) for name, weight in self.task.named_parameters() if weight.requires_grad)
        named = (*trained, *self.task.named_buffers())
        saved = self.task.state_dict().keys()
        return {name: weight.detach() for name, weight in named if name in saved}

    def _load_weights(self, weights: Weights) -> None:
        for name, weight in self._weights().items():
            weight.copy_(weights[name])

    def _is_checkpoint_due(self, share_of_gap: float) -> bool:
        return time.monotonic() - self._checkpointed >= share_of_gap * self._checkpoint_gap

    def _save(self) -> None:
        self._gather_losses()
        if not self.team.leads:
            return
        started = time.monotonic()
        self.position.seconds = self._elapsed()
        optimiser = self.stepper.optimiser.state()
        write_checkpoint(self.checkpoint, Checkpoint(self.position, self._weights(), optimiser, self._best))
        self._checkpointed = time.monotonic()
        if self.settings.checkpoint_seconds is None:  # keep saving under 2% of the run
            self._checkpoint_gap = max(60.0, 50 * (self._checkpointed - started))

    def _restore(self, saved: Checkpoint) -> None:
        if saved.weights.keys() != self._weights().keys():
            raise ModelError(
                f"{self.checkpoint} is from another version of arnlu.\nFinish the run with that one, or start anew."
            )
        self.position, self._best = saved.position, saved.best
        self._load_weights(saved.weights)
        self.stepper.optimiser.restore(saved.optimiser)
        log.info(f"Resuming in epoch {self.position.epoch + 1}, after {self.position.steps:,} steps.")

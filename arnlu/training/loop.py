"""The loop: steps, dev-set selection and checkpoints."""

import logging
import math
import time
from collections.abc import Callable, Sequence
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
from arnlu.training.checkpoint import Checkpoint, EpochReport, Position, Weights, read_checkpoint, write_checkpoint
from arnlu.training.optimiser import Optimiser, schedule
from arnlu.training.plan import plan_epoch
from arnlu.training.settings import LoopSettings
from arnlu.training.team import Team

_SAVE_SECONDS = 2.0  # kept back from a time budget, for writing the model
_LOSS_READ_STEPS = 10  # reading a loss waits for the device, so it is not done at every step

log = logging.getLogger(__name__)


def seed_torch(*key: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(key).generate_state(1)[0]))


class Loop:
    """Batches depend on (seed, epoch) and random draws on (seed, step), so resuming is skipping ahead."""

    def __init__(
        self,
        task: Task,
        epochs: Callable[[int], Sequence[Example]],
        dev: Sequence[Row],
        settings: LoopSettings,
        checkpoint: Path,
    ) -> None:
        """`epochs` gives each epoch's examples."""
        self.task, self.epochs, self.dev, self.settings, self.checkpoint = task, epochs, dev, settings, checkpoint
        self.device = next(task.parameters()).device
        self.optimiser = Optimiser(task, settings, self.device)
        self.position = Position()
        self._best: Weights = {}
        self._unread_losses: list[dict[str, torch.Tensor]] = []
        self._dev_seconds: float | None = None
        self._checkpoint_gap = 60.0 if settings.checkpoint_seconds is None else settings.checkpoint_seconds
        self.team = Team()
        self.team.copy_from_leader(list(self._weights().values()))
        if saved := self.team.agreed(read_checkpoint(checkpoint) if self.team.leads and checkpoint.exists() else None):
            self._restore(saved)

    def run(self, *, spent: float, progress: bool) -> Position:
        """Train to the end of the schedule and leave the best weights in the task.

        `spent` is the time that loading took out of a `minutes` budget.
        """
        self._lead = spent
        self._origin = time.monotonic() - self.position.seconds
        self._checkpointed = time.monotonic()
        while self.position.batch or not self.position.steps or self._progress(1) < 1:
            examples = self.epochs(self.position.epoch)
            sizes = [example.size for example in examples]
            plan = plan_epoch(sizes, self.settings.batch_size, self.settings.seed, self.position.epoch)
            self._train_epoch([[examples[index] for index in batch] for batch in plan], progress)
            self._close_epoch()
        if self._best:
            self._load_weights(self._best)
        self.position.seconds = self._elapsed()
        return self.position

    def step(self, batch: Sequence[Example], rate_share: float) -> dict[str, torch.Tensor]:
        """The loss is the mean over the batch's parts, by their rows. Each part has its own random draws."""
        count, totals = min(self.settings.parts or self.team.size, len(batch)), dict[str, torch.Tensor]()
        for part in range(self.team.rank, count, self.team.size):
            own = [example.content for example in batch[part::count]]
            seed_torch(self.settings.seed, 1, self.position.steps, part)
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.settings.precision == "bf16"):
                losses = self.task.losses(own)
            shares = torch.stack([loss.float() for loss in losses.values()]) * (len(own) / len(batch))
            shares.sum().backward()
            totals |= {name: totals.get(name, 0) + share for name, share in zip(losses, shares.detach(), strict=True)}
        totals = self.team.add_up(self.optimiser.parameters, totals)
        self.optimiser.step(rate_share)
        self.position.steps += 1
        return totals

    def _train_epoch(self, batches: list[list[Example]], progress: bool) -> None:
        at = self.position
        self.task.train()
        title = f"epoch {at.epoch + 1}" + (f"/{self.settings.epochs}" if self.settings.epochs else "")
        # disable=None draws the bar on a terminal only; logs get one line an epoch.
        with tqdm(
            desc=title, total=len(batches), initial=at.batch, leave=False, disable=None if progress else True
        ) as bar:
            for batch in batches[at.batch :]:
                if at.batch and self._progress(len(batches)) >= 1:
                    break
                # The rate at the middle of the step, so that neither the first nor the last is zero.
                rate_share = schedule(self._progress(len(batches), ahead=0.5), self.settings.warmup)
                self._unread_losses.append(self.step(batch, rate_share))
                at.batch += 1
                if at.batch % _LOSS_READ_STEPS == 1:
                    bar.set_postfix(self._mean_losses(), refresh=False)
                bar.update()
                if time.monotonic() - self._checkpointed >= self._checkpoint_gap:
                    self._save()

    def _close_epoch(self) -> None:
        at = self.position
        saved = self.task.state_dict().keys()  # such as batch norm's statistics, which each member has its own of
        self.team.copy_from_leader([buffer for name, buffer in self.task.named_buffers() if name in saved])
        report = EpochReport(at.epoch + 1, at.steps, self._mean_losses(), self._score_dev())
        figures = [f"{name} loss {value:.4f}" for name, value in report.losses.items()]
        figures += [f"dev {name} {100 * value:.1f}" for name, value in report.dev.items()]
        log.info(f"epoch {report.epoch}: {', '.join(figures)} ({self._elapsed():.0f} s)")
        # The later epoch has had more of the schedule, so it wins unless it is behind by more than chance would put it.
        # A tracker's mistake is carried through its dialogue, so there it is dialogues that count, and not turns.
        samples = len(self.task.separable(self.dev))
        chance = math.sqrt(max(at.best_score * (1 - at.best_score), 0) / max(samples, 1))
        if report.dev and (score := fmean(report.dev.values())) >= at.best_score - chance:
            at.best_epoch, at.best_score = report.epoch, max(score, at.best_score)
            self._best = {name: weight.to("cpu", copy=True) for name, weight in self._weights().items()}
        at.history.append(report)
        at.epoch, at.batch, at.loss_sums = at.epoch + 1, 0, {}
        if self.settings.epochs and at.epoch < self.settings.epochs:
            self._save(only_if_cheap=True)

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

    def _mean_losses(self) -> dict[str, float]:
        at = self.position
        for losses in self._unread_losses:
            for name, loss in losses.items():
                at.loss_sums[name] = at.loss_sums.get(name, 0.0) + float(loss)
        self._unread_losses.clear()
        if not all(map(math.isfinite, at.loss_sums.values())):
            raise ModelError(f"Training diverged by step {at.steps}: the loss is not finite.\nLower learning_rate.")
        return {name: total / at.batch for name, total in at.loss_sums.items()}

    def _elapsed(self) -> float:
        return time.monotonic() - self._origin

    def _progress(self, epoch_batches: int, ahead: float = 0.0) -> float:
        """How much of the schedule has gone: by epochs or by the clock, whichever is further on."""
        at, settings = self.position, self.settings
        by_epochs = (at.epoch + (at.batch + ahead) / epoch_batches) / settings.epochs if settings.epochs else 0.0
        if settings.minutes is None:
            return by_epochs
        elapsed = self._elapsed()
        step_seconds = elapsed / max(at.steps, 1)
        # Until the dev set has been timed once: a forward pass is a third of a step, but may read two streams.
        dev_seconds = self._dev_seconds or len(self.dev) / settings.batch_size * step_seconds / 2
        budget = 60 * settings.minutes
        # Were loading and the dev set to use it all up, a tenth is still spent on training.
        available = max(budget - self._lead - dev_seconds - _SAVE_SECONDS, budget / 10)
        return self.team.agreed(max(by_epochs, (elapsed + ahead * step_seconds) / available))  # one clock for all

    def _weights(self) -> Weights:
        """Each tensor once, even where weights are tied."""
        named = (*self.task.named_parameters(), *self.task.named_buffers())
        saved = self.task.state_dict().keys()
        return {name: weight.detach() for name, weight in named if name in saved}

    def _load_weights(self, weights: Weights) -> None:
        for name, weight in self._weights().items():
            weight.copy_(weights[name])

    def _save(self, *, only_if_cheap: bool = False) -> None:
        started = time.monotonic()
        if not self.team.leads or (only_if_cheap and started - self._checkpointed < self._checkpoint_gap / 10):
            return
        if self.position.batch:
            self._mean_losses()
        self.position.seconds = self._elapsed()
        write_checkpoint(
            self.checkpoint, Checkpoint(self.position, self._weights(), self.optimiser.state(), self._best)
        )
        self._checkpointed = time.monotonic()
        if self.settings.checkpoint_seconds is None:  # keep saving under 2% of the run
            self._checkpoint_gap = max(60.0, 50 * (self._checkpointed - started))

    def _restore(self, saved: Checkpoint) -> None:
        self.position, weights, optimiser, self._best = saved
        self._load_weights(weights)
        self.optimiser.restore(optimiser)
        log.info(f"Resuming in epoch {self.position.epoch + 1}, after {self.position.steps:,} steps.")

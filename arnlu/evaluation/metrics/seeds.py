"""Intervals that cover both the choice of test rows and the seed that a model was trained with."""

from collections.abc import Sequence

import numpy as np

from arnlu.evaluation.metrics.bootstrap import Estimate, Values


def over_seeds(runs: Sequence[Values], *, limits: tuple[float, float] = (-np.inf, np.inf)) -> Estimate:
    """The mean score of some runs. Each has its score on the data as it is, and then on the same resamples.

    Resampling three seeds would show far too little of their spread. So each resample's mean is moved by a draw of
    Student's t, scaled by the standard error over the seeds.
    """
    scores = np.stack(runs)
    means: Values = scores.mean(0)
    if len(runs) > 1:
        standard_error = scores[:, 0].std(ddof=1) / np.sqrt(len(runs))
        draws = np.random.default_rng(0).standard_t(len(runs) - 1, len(means) - 1)
        means[1:] = np.clip(means[1:] + standard_error * draws, *limits)
    return Estimate.of(means)

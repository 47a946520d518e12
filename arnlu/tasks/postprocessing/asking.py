"""When to ask again: the user's `ask_again` setting, as a threshold on confidence."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from arnlu.errors import SettingsError
from arnlu.records import Record
from arnlu.tasks.settings import Share, checked_setting

ASK_AGAIN = "ask_again"
CONFIDENCE_DIGITS = 4

_DEFAULT_SHARE = 0.05
_LEAST_DEFAULT_THRESHOLD = 0.25  # a poor model is not made to act on a wild guess
_UNMEASURED_THRESHOLD = 0.5
_QUANTILES = 200


class AskAgain:
    """Holds the confidences that real requests get, and the share of those that the user lets be asked again."""

    def __init__(self, saved: Record | None = None, *, enough: float = 0.9) -> None:
        """`saved` is what `state` gave. Unless the user sets a share, a confidence of `enough` is always understood."""
        self._enough = enough
        self._quantiles: list[float] = saved["quantiles"] if saved else []
        self._share: float | None = saved["share"] if saved else None
        self.threshold = self._threshold()

    def fit(self, confidences: ArrayLike, share: float | None) -> None:
        """`confidences` are those of requests that are in scope, and that the network has not learnt from."""
        self._quantiles = []
        if np.size(confidences):
            quantiles = np.quantile(np.asarray(confidences), np.arange(_QUANTILES) / _QUANTILES, method="lower")
            self._quantiles = quantiles.round(CONFIDENCE_DIGITS).tolist()
        self._share = share
        self.threshold = self._threshold()

    def adjust(self, value: Any) -> None:
        share = checked_setting(ASK_AGAIN, value, Share)
        if not self._quantiles:
            raise SettingsError(
                f"This model has no record of the confidences that real requests get, which {ASK_AGAIN} needs.\n"
                "Train it again with --dev, or compare its confidence with a threshold of your own."
            )
        self._share = share
        self.threshold = self._threshold()

    def state(self) -> Record:
        return {"quantiles": self._quantiles, "share": self._share}

    def understood(self, confidence: float) -> bool:
        """`confidence` is rounded, as the user sees it."""
        return confidence > 0 and confidence >= self.threshold

    def _threshold(self) -> float:
        if not self._quantiles:
            return _UNMEASURED_THRESHOLD
        if self._share is None:
            return float(np.clip(self._quantile(_DEFAULT_SHARE), _LEAST_DEFAULT_THRESHOLD, self._enough))
        return self._quantile(self._share) if self._share else 0.0

    def _quantile(self, share: float) -> float:
        return self._quantiles[int(share * len(self._quantiles))]

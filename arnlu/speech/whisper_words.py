"""The times and confidences of the words of a transcript of Whisper's, from where its decoder looks in the audio."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from arnlu import _core
from arnlu.audio import speech_detection
from arnlu.audio.reading import Samples
from arnlu.records.hypotheses import Word
from arnlu.speech.whisper_network import WhisperNetwork

_LIKELY_SPEECH = 0.5
_PART_OF_CHARACTER = "\ufffd"  # as it is decoded


def timed_words(
    network: WhisperNetwork,
    clip: Samples,
    prompt: Sequence[int],
    tokens: Sequence[int],
    text_of: Callable[[Sequence[int]], str],
) -> tuple[Word, ...]:
    """The words of a transcript. A word's confidence is the product of its tokens' probabilities, with no bias.

    Args:
        network: The one that transcribed the clip. Call this in inference mode.
        clip: Times are in seconds from its start.
        prompt: The marks before the text, such as those of the language and the task.
        tokens: The transcript, without the end token.
        text_of: Decodes tokens. Offsets point into `text_of(tokens)`.

    For example, the tokens of "Hi, Bo." may give `Word(0, 2, (0.3, 0.52), 0.9)` and `Word(4, 6, (0.7, 1.0), 0.4)`.
    """
    text = text_of(tokens)
    spans = _core.word_spans(text, _core.NORMALISED)
    if not spans or not (reading := network.read(clip, prompt, tokens)):
        return tuple(Word(start, end) for start, end in spans)
    # A token may hold part of a character, so each is placed by how much of the text is complete after it.
    text_ends = [len(text_of(tokens[: count + 1]).rstrip(_PART_OF_CHARACTER)) for count in range(len(tokens))]
    edges = monotonic_edges(reading.attention)
    is_speech = _is_speech(clip, network.sample_rate, np.arange(edges[-1]) * reading.frame_seconds)
    words = []
    for start, end in spans:
        first, last = np.searchsorted(text_ends, [start + 1, end])
        while first and text_ends[first - 1] == start and text_of(tokens[:first]).endswith(_PART_OF_CHARACTER):
            first -= 1
        frames = np.arange(edges[first], edges[last + 1])
        if is_speech[frames].any():  # a pause is given to the word beside it, and is no part of that
            frames = frames[is_speech[frames]]
        times = np.minimum(
            np.array([frames[0], frames[-1] + 1]) * reading.frame_seconds, len(clip) / network.sample_rate
        )
        confidence = min(1.0, float(reading.probs[first : last + 1].prod()))
        words.append(Word(start, end, tuple(times.round(3).tolist()), round(confidence, 4)))
    return tuple(words)


def monotonic_edges(scores: NDArray[np.float32]) -> NDArray[np.int64]:
    """Dynamic time warping: shares out the frames among the tokens, in order, for the greatest sum of scores.

    `scores` is (tokens, frames), and token `i` gets the frames from `edges[i]` up to `edges[i + 1]`. Each gets at least
    one, so frames are added at the end if there are too few.
    """
    scores = np.pad(scores, ((0, 0), (0, max(0, len(scores) - scores.shape[1]))))
    best = np.full(scores.shape[1] + 1, -np.inf)  # for the tokens so far to end at each edge
    best[0] = 0
    gains_by_start = []
    for sums in np.pad(scores.cumsum(1, np.float64), ((0, 0), (1, 0))):
        gains_by_start.append(best - sums)
        best = np.append(-np.inf, sums[1:] + np.maximum.accumulate(gains_by_start[-1])[:-1])
    edges = [scores.shape[1]]
    for gains in reversed(gains_by_start):
        edges.append(int(gains[: edges[-1]].argmax()))
    return np.array(edges[::-1])


def _is_speech(clip: Samples, rate: int, times: NDArray[np.float64]) -> NDArray[np.bool_]:
    probs = speech_detection.speech_probs(clip, rate)
    return probs.take((times / speech_detection.FRAME_SECONDS).astype(int), mode="clip") > _LIKELY_SPEECH

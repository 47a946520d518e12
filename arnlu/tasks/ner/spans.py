"""Spans of words, and which to keep. The loops are compiled by numba, on first use."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from arnlu.tokenization.tokens import Indices
from arnlu.tokenization.words import States, Words

Function = TypeVar("Function", bound=Callable[..., Any])


class Found(NamedTuple):
    """Spans of words, both ends included."""

    first: Indices
    last: Indices
    types: Indices
    prob: NDArray[np.floating[Any]]

    def take(self, indices: NDArray[Any]) -> "Found":
        return Found(self.first[indices], self.last[indices], self.types[indices], self.prob[indices])


class Spans(NamedTuple):
    """Every span that starts at some words, in the order of start and then width."""

    first: Indices
    last: Indices
    bounds: Indices  # where each word's spans start

    def index_of(self, first: Indices, last: Indices) -> Indices:
        return self.bounds[first] + last - first


def all_spans(words: Indices, sentence_bounds: Indices, max_width: int) -> Spans:
    counts = np.minimum(sentence_bounds[owners(sentence_bounds, words) + 1] - words, max_width)
    bounds = np.concatenate([[0], counts.cumsum()])
    first = np.repeat(words, counts)
    return Spans(first, first + np.arange(bounds[-1]) - np.repeat(bounds[:-1], counts), bounds)


def owners(bounds: Indices, indices: Indices) -> Indices:
    """The sentence that holds each of some words or windows."""
    return np.searchsorted(bounds, indices, side="right") - 1


def span_context(
    words: Words[States], first: Indices, last: Indices, take: Callable[[Any, Indices], States]
) -> tuple[States, States, States, States]:
    """The states of the word before each span, of its first and last words, and of the word after it.

    At the edge of a sentence, the span's outer word stands in for the missing one.
    """
    sentences = owners(words.word_bounds, first)
    before = np.maximum(first - 1, words.word_bounds[sentences])
    after = np.minimum(last + 1, words.word_bounds[sentences + 1] - 1)
    return take(words.last, before), take(words.first, first), take(words.last, last), take(words.first, after)


def tagged(log_probs: NDArray[np.float32], sentence_bounds: Indices) -> Found:
    """The mentions in the likeliest well-formed tags. Tag 0 is O; type t has B at 1 + 2t and I at 2 + 2t."""
    tags = np.append(best_tags(log_probs, sentence_bounds), 0)
    first = np.flatnonzero(tags % 2)
    not_inside = np.flatnonzero((tags == 0) | (tags % 2 == 1))
    last = not_inside[np.searchsorted(not_inside, first, side="right")] - 1
    types = tags[first] // 2
    return Found(first, last, types, tag_probs(first, last, types, log_probs, sentence_bounds))


def _compiled(function: Function) -> Function:
    @cache
    def native() -> Any:
        import numba  # half a second that training steps and intent models do not need

        try:
            return numba.njit(cache=True, nogil=True)(function)
        except RuntimeError:  # neither the install nor the home folder can be written, so each process compiles
            return numba.njit(nogil=True)(function)

    return cast(Function, wraps(function)(lambda *arguments: native()(*arguments)))


def select(found: Found, threshold: float, *, nested: bool) -> tuple[Found, Found]:
    """Spans over the threshold, best first, less those that clash with a better one; in the order of the text.

    Flat spans clash if they overlap; nested ones only if they cross. The spans that are left out follow, best first.
    """
    ranked = found.take(np.argsort(-found.prob, kind="stable"))
    is_kept = _without_clashes(ranked.first, ranked.last, ranked.prob.astype(np.float64), threshold, nested)
    kept = ranked.take(is_kept)
    return kept.take(np.lexsort((-kept.last, kept.first))), ranked.take(~is_kept)


@_compiled
def _without_clashes(
    first: Indices, last: Indices, probs: NDArray[np.float64], threshold: float, nested: bool
) -> NDArray[np.bool_]:
    keep = np.zeros(len(first), np.bool_)
    words = last.max() + 1 if len(last) else 0
    taken = np.zeros(words, np.bool_)
    farthest_end = np.zeros(words, np.int64)  # of the kept spans that start at each word
    earliest_start = np.full(words, words)  # of those that end at it
    for index in range(len(first)):
        if probs[index] <= threshold:
            break
        start, end = first[index], last[index]
        clashes = False
        for word in range(start, end + 1):
            if nested:
                clashes |= (word > start and farthest_end[word] > end) or (word < end and earliest_start[word] < start)
            else:
                clashes |= taken[word]
        if not clashes:
            keep[index] = True
            for word in range(start, end + 1):
                taken[word] = True
            farthest_end[start] = max(farthest_end[start], end)
            earliest_start[end] = min(earliest_start[end], start)
    return keep


@_compiled
def best_tags(log_probs: NDArray[np.float32], sentence_bounds: Indices) -> Indices:
    """Viterbi: each sentence's likeliest BIO tags in which I only follows the B or I of its own type."""
    words, count = log_probs.shape
    tags = np.zeros(words, np.int64)
    backpointers = np.zeros((words, count), np.int32)
    before, now = np.empty(count), np.empty(count)
    for sentence in range(len(sentence_bounds) - 1):
        start, end = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        before.fill(-np.inf)
        before[0] = 0.0
        best = 0
        for word in range(start, end):
            next_best = 0
            for tag in range(count):
                source = best
                if tag and tag % 2 == 0:
                    source = tag if before[tag] > before[tag - 1] else tag - 1
                now[tag] = before[source] + log_probs[word, tag]
                backpointers[word, tag] = source
                if now[tag] > now[next_best]:
                    next_best = tag
            before, now = now, before
            best = next_best
        for word in range(end - 1, start - 1, -1):
            tags[word] = best
            best = backpointers[word, best]
    return tags


@_compiled
def tag_probs(
    first: Indices, last: Indices, types: Indices, log_probs: NDArray[np.float32], sentence_bounds: Indices
) -> NDArray[np.float64]:
    """A span's probability is that of B, then of I to its end, then of anything but I."""
    probs = np.empty(len(first))
    ends = sentence_bounds[np.searchsorted(sentence_bounds, first, side="right")]
    for index in range(len(first)):
        inside = 2 + 2 * types[index]
        after = last[index] + 1
        total = np.float64(log_probs[first[index], inside - 1]) + log_probs[first[index] + 1 : after, inside].sum()
        probs[index] = np.exp(total) * (1 - np.exp(log_probs[after, inside]) if after < ends[index] else 1)
    return probs

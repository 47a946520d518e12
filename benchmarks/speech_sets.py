"""Clips of real speech whose words or slots are known, and noise to put behind them.

SOUNDS is a folder like Debian's /usr/share, with the packages asterisk-core-sounds-en, asterisk-core-sounds-en-g722
and asterisk-moh-opsound-g722: a telephone system's prompts with their texts, and its music.
"""

import gzip
import re
from typing import NamedTuple

import av
import numpy as np

import arnlu
from arnlu.alignment.spoken import spoken_form
from arnlu.audio.reading import read_samples
from arnlu.audio.segments import Segment, segment_of
from arnlu.records import read_rows

RATE = 16000
LEVELS = range(6, 25, 3)  # dB, as in Picovoice's benchmark


class Clip(NamedTuple):
    samples: np.ndarray
    text: str | None = None
    values: tuple[str, ...] = ()  # of its slots, where the text is not known


def from_rows(path):
    return [
        Clip(read_samples(segment_of(row), RATE), row.fields.get("text"), tuple(row.fields.get("state", {}).values()))
        for row in read_rows(path)
    ]


def read_g722(path):
    with av.open(str(path), format="g722") as file:
        return np.concatenate([frame.to_ndarray()[0] for frame in file.decode()]).astype(np.float32) / 32768


def prompts(sounds, fewest_words=1, most_words=40):
    """In a fixed random order. Those whose text holds a note, a symbol or a beep are left out."""
    with gzip.open(sounds / "doc/asterisk-core-sounds-en/core-sounds-en.txt.gz", "rt") as lines:
        texts = dict(re.findall(r"^([\w/-]+): ([\w .,'?!-]+)$", lines.read(), re.MULTILINE))
    paths = {sounds / f"asterisk/sounds/en_US_f_Allison/{name}.g722": text for name, text in texts.items()}
    wanted = [path for path, text in paths.items() if path.exists() and fewest_words <= len(text.split()) <= most_words]
    return [Clip(read_g722(path), paths[path]) for path in np.random.default_rng(0).permutation(wanted)]


def music(sounds):
    return np.concatenate([read_g722(path) for path in sorted(sounds.glob("asterisk/moh/*.g722"))])


def kitchen(data):
    return read_samples(Segment(str(data / "barista/kitchen.ogg")), RATE)


def in_noise(clips, noise, levels=LEVELS):
    """The clips take the levels in turn. A level is the ratio of the loudest 128 ms of speech and of noise."""

    def loudest(samples):
        return np.add.reduceat(samples**2, np.arange(0, len(samples), 2048)).max()

    random, noisy = np.random.default_rng(0), []
    for index, clip in enumerate(clips):
        stretch = noise[random.integers(len(noise) - len(clip.samples)) :][: len(clip.samples)]
        gain = (loudest(clip.samples) / loudest(stretch)) ** 0.5 * 10 ** (-levels[index % len(levels)] / 20)
        mixed = clip.samples + gain * stretch
        noisy.append(clip._replace(samples=(0.5 * mixed / np.abs(mixed).max()).astype(np.float32)))
    return noisy


def errors_of(clip, heard):
    """(errors, out of how many): of words, or else of slot values that are not in `heard` word for word."""
    if clip.text:
        rates = arnlu.wer([{"text": clip.text, "asr": heard}], normalise=True, threads=1)
        return rates.substitutions + rates.deletions + rates.insertions, rates.words
    missed = [f" {spoken_form(value)} " not in f" {spoken_form(heard, like=value)} " for value in clip.values]
    return sum(missed), len(missed)


def paired_difference(errors, other_errors, totals):
    """In points, with its 95% interval from resampling the clips."""
    differences, totals = np.subtract(errors, other_errors), np.asarray(totals)
    samples = np.random.default_rng(0).integers(len(totals), size=(4000, len(totals)))
    low, high = np.percentile(100 * differences[samples].sum(1) / totals[samples].sum(1), [2.5, 97.5])
    return f"{100 * differences.sum() / totals.sum():+.1f} [{low:+.1f}, {high:+.1f}]"

"""Whisper's word times against those of a synthetic voice, which knows when it says each sound.

    python benchmarks/word_times.py DATA [--clips 20]

Each clip is two sentences with pauses before, between and after. It needs the arnlu-piper plugin.
"""

import argparse
import time
from itertools import groupby
from pathlib import Path

import numpy as np
import soxr
from arnlu_piper.voice import _fetch
from piper import PiperVoice
from sklearn.metrics import roc_auc_score
from speech_sets import RATE, Clip, in_noise, kitchen

import arnlu
from arnlu.records import read_rows
from arnlu.speech.whisper import Whisper
from arnlu.terminal import format_table


def spoken(voice, text):
    """The samples, and when each word starts and ends. None if the voice has run words together."""
    (chunk,) = voice.synthesize(text, include_alignments=True)
    sounds = chunk.phoneme_alignments
    edges = np.cumsum([0, *(sound.num_samples for sound in sounds)]) / chunk.sample_rate
    runs = groupby(range(len(sounds)), lambda index: sounds[index].phoneme in " ^$")
    words = [list(indexes) for is_gap, indexes in runs if not is_gap]
    if len(words) != len(text.split()):
        return None
    times = np.array([(edges[word[0]], edges[word[-1] + 1]) for word in words])
    return soxr.resample(chunk.audio_float_array, chunk.sample_rate, RATE), times


def timed_clips(path, count):
    voices = [
        PiperVoice.load(*_fetch(name), include_alignments=True)
        for name in ("en_US-ljspeech-medium", "en_US-john-medium")
    ]
    texts = (text for row in read_rows(path) if (text := row.fields["text"]).replace(" ", "").isalpha())
    random = np.random.default_rng(0)
    for index in range(count):
        parts, said, times = [], [], []
        while len(said) < 2:
            if speech := spoken(voices[index % 2], text := next(texts)):
                parts.append(np.zeros(int(random.uniform(0.2, 1.5) * RATE), np.float32))
                times.append(speech[1] + sum(map(len, parts)) / RATE)
                parts.append(speech[0])
                said.append(text)
        yield Clip(np.concatenate([*parts, np.zeros(RATE, np.float32)]), " ".join(said)), np.concatenate(times)


def scores(whisper, clips, true_times):
    """Times are compared for the words that were heard rightly, and confidence for all."""
    errors, is_right, confidences = [], [], []
    for clip, times, (best, *_) in zip(
        clips, true_times, whisper.transcribe([clip.samples for clip in clips]), strict=True
    ):
        words = {(word.start, word.end): word for word in best.words}
        for pair in arnlu.align_words([clip.text], [best.text], normalise=True)[0]:
            if word := words.get(pair.hypothesis_span):
                is_right.append(pair.edit == "=")
                confidences.append(word.confidence)
                if pair.reference == pair.hypothesis.lower():
                    errors.append(np.subtract(word.time, times[clip.text.count(" ", 0, pair.reference_span[0])]))
    errors = np.abs(errors)
    shares = [f"{np.mean(errors <= limit):.0%}" for limit in (0.1, 0.2)]
    return [str(len(errors)), f"{1000 * errors.mean():.0f}", *shares, f"{roc_auc_score(is_right, confidences):.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clips", type=int, default=20)
    args = parser.parse_args()
    clips, times = zip(*timed_clips(args.data / "slurp/train.jsonl.gz", args.clips), strict=True)
    conditions = {"clean": clips, "noisy": in_noise(clips, kitchen(args.data))}
    table = [["model", "", "words", "mean error, ms", "within 0.1 s", "within 0.2 s", "AUROC", "CPU time over plain"]]
    for size in ("tiny", "base"):
        whisper = Whisper(f"openai/whisper-{size}")
        whisper.configure(language="en", nbest=1)
        whisper.transcribe([clips[0].samples])
        started = time.process_time()
        whisper.transcribe([clip.samples for clip in clips])
        plain_seconds = time.process_time() - started
        whisper.time_words()
        for name, heard in conditions.items():
            started = time.process_time()
            table.append(
                [size, name, *scores(whisper, heard, times), f"{(time.process_time() - started) / plain_seconds:.1f}"]
            )
    print(format_table(table, text_columns=2))


if __name__ == "__main__":
    main()

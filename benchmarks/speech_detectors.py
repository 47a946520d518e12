"""Silero's detector beside loudness, as ways to find the pauses that the `ctc` backend skips.

    python benchmarks/speech_detectors.py DATA SOUNDS [--clips 20]

speech_sets.py says what SOUNDS is.
"""

import argparse
import time
from pathlib import Path
from unittest import mock

import numpy as np
import speech_sets
from speech_sets import RATE, errors_of, in_noise, paired_difference

from arnlu.audio.speech_detection import kept_samples
from arnlu.speech import ctc
from arnlu.terminal import format_table


def keep_all(samples, rate):
    return np.ones(len(samples), bool)


def keep_loud(samples, rate):
    """Whatever is within 0.3 s of a frame that is 9 dB above the clip's noise floor, or within 30 dB of its peak."""
    frame = rate // 50
    powers = samples[: len(samples) // frame * frame].reshape(-1, frame).var(1)
    is_kept = np.convolve(powers > min(8 * np.quantile(powers, 0.1), powers.max() / 1000), np.ones(31), "same") > 0
    return np.pad(is_kept.repeat(frame), (0, len(samples) % frame), "edge")


DETECTORS = {"none": keep_all, "loudness": keep_loud, "Silero": kept_samples}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sounds", type=Path)
    parser.add_argument("--clips", type=int, default=20, help="in each condition")
    args = parser.parse_args()
    orders = speech_sets.from_rows(args.data / "barista/dev.jsonl.gz")[-4 * args.clips :]
    conditions = {
        "clean": orders[0::4],
        "40 dB fainter": [clip._replace(samples=np.round(clip.samples * 327.68) / 32768) for clip in orders[1::4]],
        "kitchen noise": in_noise(orders[2::4], speech_sets.kitchen(args.data)),
        "music": in_noise(orders[3::4], speech_sets.music(args.sounds)),
    }
    backend, counts = ctc.Ctc(), {name: [] for name in DETECTORS}
    kept_samples(orders[0].samples, RATE)
    table = [["", "detector", "audio kept", "detector's ms for 1 s", "all CPU seconds", "values missed"]]
    for condition, clips in conditions.items():
        for name, detector in DETECTORS.items():
            started = time.process_time()
            masks = [detector(clip.samples, RATE) for clip in clips]
            detected = time.process_time()
            with mock.patch.object(ctc, "kept_samples", side_effect=masks):
                heard = backend.transcribe([clip.samples for clip in clips])
            seconds, is_kept = time.process_time() - started, np.concatenate(masks)
            errors = [errors_of(clip, best.text) for clip, (best, *_) in zip(clips, heard, strict=True)]
            counts[name] += errors
            cost = 1000 * (detected - started) * RATE / len(is_kept)
            missed = "{} of {}".format(*np.sum(errors, 0))
            table.append([condition, name, f"{is_kept.mean():.0%}", f"{cost:.2f}", f"{seconds:.1f}", missed])
    print(format_table(table, text_columns=2))
    errors, totals = np.transpose(counts.pop("Silero"))
    for name, other in counts.items():
        print(f"Values missed, Silero - {name}: {paired_difference(errors, np.transpose(other)[0], totals)} points")


if __name__ == "__main__":
    main()

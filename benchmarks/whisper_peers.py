"""Whisper's errors beside those of the padded pass and of faster-whisper, on the same clips and with five beams.

    python benchmarks/whisper_peers.py DATA SOUNDS --work FOLDER [--model openai/whisper-base]

speech_sets.py says what SOUNDS is. The transcripts are kept in FOLDER, and a set that is there is not done again.
"""

import argparse
import json
import math
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
import speech_sets
from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel
from speech_sets import RATE, Clip, errors_of, in_noise, paired_difference

from arnlu.audio.segments import Segment
from arnlu.speech import beams
from arnlu.speech.recogniser import Recogniser
from arnlu.terminal import format_table

# faster-whisper at its quickest with five beams: it neither detects the language, nor tries again, nor writes times.
QUICKEST = {"beam_size": 5, "language": "en", "temperature": 0, "without_timestamps": True}
# Alone on a long recording it needs the times, to start each window between two words.
SEQUENTIAL = QUICKEST | {"without_timestamps": False, "condition_on_previous_text": False}


def faster_whisper(model, work):
    """The same weights in 8 bits, on one thread."""
    folder = work / f"{Path(model).name}-ctranslate2"
    if not folder.exists():
        converter = TransformersConverter(model, copy_files=["tokenizer.json", "preprocessor_config.json"])
        converter.convert(str(folder), quantization="int8")
    return WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=1)


def text_of(peer, path, **options):
    # Given a path, it collects garbage after reading, which takes 0.2 s once torch is loaded.
    samples, _ = soundfile.read(path, dtype="float32")
    return "".join(segment.text for segment in peer.transcribe(samples, **options)[0]).strip()


def texts_of(recogniser, paths, margin=beams.MARGIN):
    segments = [Segment(str(path)) for path in paths]
    with mock.patch.object(beams, "MARGIN", margin):
        outcomes = dict(recogniser.transcribe(segments))
    return [outcomes[segment][0].text for segment in segments]


def contenders(model, work):
    ours, padded = (Recogniser(f"whisper:{model}", "en", device="cpu") for _ in range(2))
    padded._backend._network._pools_padding = False  # and so it is not in 8 bits either
    peer = faster_whisper(model, work)

    def run_peer(paths):
        return [text_of(peer, path, **SEQUENTIAL if soundfile.info(path).duration > 30 else QUICKEST) for path in paths]

    return {
        "arnlu": partial(texts_of, ours),
        "padded": partial(texts_of, padded, margin=math.inf),
        "faster-whisper": run_peer,
    }


def clip_sets(data, sounds):
    """No utterance is in two of the sets of short clips, so their errors are independent."""
    orders, noise = speech_sets.from_rows(data / "barista/dev.jsonl.gz")[-160:], speech_sets.kitchen(data)
    prompts, words = speech_sets.prompts(sounds, 4), speech_sets.prompts(sounds, 1, 3)
    pause = np.zeros(RATE // 2, np.float32)
    joined = np.concatenate([part for clip in prompts[:40] for part in (clip.samples, pause)])
    return {
        "orders, clean": orders[:60],
        "orders, noisy": in_noise(orders[60:], noise),
        "prompts, clean": prompts[:55] + words[:15],
        "prompts, noisy": in_noise(prompts[55:110] + words[15:30], noise),
        "one long recording": [Clip(joined, " ".join(clip.text for clip in prompts[:40]))],
    }


def saved(clips, folder):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{index}.wav" for index in range(len(clips))]
    for path, clip in zip(paths, clips, strict=True):
        soundfile.write(path, clip.samples, RATE)
    return paths


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sounds", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--model", default="openai/whisper-base")
    args = parser.parse_args()
    runs, counts = contenders(args.model, args.work), {}
    for name, clips in clip_sets(args.data, args.sounds).items():
        paths, counts[name] = saved(clips, args.work / name), {}
        for contender, run in runs.items():
            kept = args.work / name / f"{Path(args.model).name}-{contender}.json"
            if not kept.exists():
                started = time.process_time()
                kept.write_text(json.dumps({"texts": run(paths), "cpu_seconds": time.process_time() - started}))
            counts[name][contender] = np.array(list(map(errors_of, clips, json.loads(kept.read_text())["texts"])))
    for kind in ("orders", "prompts"):
        parts = counts[f"{kind}, clean"], counts[f"{kind}, noisy"]
        counts[f"{kind}, all"] = {contender: np.concatenate([part[contender] for part in parts]) for contender in runs}
    table = [["% of values missed, or WER", "clips", "of", *runs, "arnlu - padded", "arnlu - faster-whisper"]]
    for name, by_contender in counts.items():
        (errors, totals), *others = (pairs.T for pairs in by_contender.values())
        rates = [f"{100 * pairs[:, 0].sum() / totals.sum():.1f}" for pairs in by_contender.values()]
        differences = [paired_difference(errors, other[0], totals) if len(totals) > 1 else "" for other in others]
        table.append([name, str(len(totals)), str(totals.sum()), *rates, *differences])
    print(format_table(table))


if __name__ == "__main__":
    main()

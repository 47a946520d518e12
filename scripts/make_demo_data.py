"""Writes arnlu/demo/train.jsonl and test.jsonl: python scripts/make_demo_data.py

Each sentence of demo_sentences.txt is spoken by three eSpeak NG voices, and transcribed by wav2vec2-base-960h with
greedy decoding. The `asr` column is that output, lower-cased and otherwise untouched.
Every fourth sentence is held out.

Needs the espeak-ng program.
"""

import io
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import soundfile
import soxr
import torch
from tqdm import tqdm
from transformers import AutoModelForCTC, AutoProcessor

HERE = Path(__file__).parent
RECOGNISER = "facebook/wav2vec2-base-960h"
SAMPLE_RATE = 16_000
VOICES = ["en-us", "en-gb+f3", "en-gb-scotland+m3"]


def sentences() -> Iterator[dict[str, Any]]:
    intent = ""
    for line in (HERE / "demo_sentences.txt").read_text().splitlines():
        if line.startswith("= "):
            intent = line[2:]
        elif line and not line.startswith("#"):
            text, entities = "", []
            for plain, label, words in re.findall(r"([^[]*)(?:\[(\w+): ([^]]+)\])?", line):
                text += plain + words
                if label:
                    entities.append({"start": len(text) - len(words), "end": len(text), "label": label})
            yield {"text": text, "intent": intent, "entities": entities}


def main() -> None:
    processor, model = AutoProcessor.from_pretrained(RECOGNISER), AutoModelForCTC.from_pretrained(RECOGNISER)

    @torch.inference_mode()
    def hear(text: str, voice: str) -> str:
        # eSpeak would say "$40" as "dollar forty".
        spoken = re.sub(r"\$([\d,]+)", r"\1 dollars", text)
        wave = subprocess.run(["espeak-ng", "-v", voice, "--stdout", spoken], capture_output=True, check=True).stdout
        samples, rate = soundfile.read(io.BytesIO(wave), dtype="float32")
        inputs = processor(soxr.resample(samples, rate, SAMPLE_RATE), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        return processor.batch_decode(model(**inputs).logits.argmax(-1))[0].lower()

    splits: dict[str, list[str]] = {"train": [], "test": []}
    for number, sentence in enumerate(tqdm(list(sentences()))):
        for voice in VOICES:
            row = {"id": f"{number}-{voice}", "group": str(number), **sentence, "asr": hear(sentence["text"], voice)}
            splits["test" if number % 4 == 3 else "train"].append(json.dumps(row) + "\n")
    for name, lines in splits.items():
        (HERE.parent / "arnlu" / "demo" / f"{name}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()

"""What biasing a recogniser gains, what it invents, and what it costs.

    python benchmarks/biasing.py DATA WORK orders COFFEE_MODEL whisper:openai/whisper-base [--rotate]
    python benchmarks/biasing.py DATA WORK other COFFEE_MODEL whisper:openai/whisper-base
    python benchmarks/biasing.py DATA WORK snips SNIPS_MODEL whisper:openai/whisper-base
    python benchmarks/biasing.py DATA WORK slurp whisper:openai/whisper-base
    python benchmarks/biasing.py DATA WORK names whisper:openai/whisper-base
    python benchmarks/biasing.py DATA WORK cost whisper:openai/whisper-base

The models are `--task joint` with the defaults, trained on DATA's barista/train and snips/train. Audio and transcripts
are kept in WORK, and are not made again. Spoken text needs the Piper plugin.
"""

import json
import random
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import soundfile
from rapidfuzz.distance import Levenshtein

import arnlu
from arnlu.alignment.spoken import same_speech, spoken_form
from arnlu.audio.segments import segment_of
from arnlu.formats.base import Options, read_lines
from arnlu.models.biasing import read_bias
from arnlu.records import read_rows
from arnlu.speech.recogniser import Recogniser
from arnlu.tasks.postprocessing.phrasing import shared_phrases
from arnlu.terminal import format_table
from arnlu.values.bias import Bias

LEVELS = range(6, 25, 3)  # dB
VOICES = "piper", "piper:en_US-john-medium"
OTHER_TEXTS = {"slurp": 100, "clinc150": 100, "banking77": 50, "snips": 50}
RATE = 16000


class Folders(NamedTuple):
    data: Path
    work: Path

    def rows(self, name):
        return load(self.data / f"{name}.jsonl.gz")

    def spoken(self, name, rows):
        if not (path := self.work / f"{name}.jsonl").exists():
            rows = [{key: row[key] for key in ("text", "intent", "entities") if key in row} for row in rows]
            arnlu.speak_file(save(self.work / f"{name}-text.jsonl", rows), path, tts=VOICES)
        return path

    def transcribed(self, source, asr, tag, bias):
        path = self.work / f"{source.stem}-{asr.rpartition('/')[2]}-{tag}.jsonl"
        if not path.exists():
            arnlu.transcribe_file(source, path, asr=asr, nbest=5, bias=bias)
        return load(path)


def load(path):
    return [dict(row.fields) for row in read_rows(path)]


def save(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def interval(counts, totals=None):
    """A percentage with its 95% bootstrap interval. Each item is one independent unit, such as a recording."""
    counts = np.asarray(counts, float)
    totals = np.ones(len(counts)) if totals is None else np.asarray(totals, float)
    resamples = np.random.default_rng(0).integers(len(counts), size=(2000, len(counts)))
    low, high = np.quantile(counts[resamples].sum(1) / totals[resamples].sum(1).clip(1), [0.025, 0.975])
    return f"{100 * counts.sum() / totals.sum():.1f} [{100 * low:.1f}, {100 * high:.1f}]"


def best_only(rows):
    return [{key: value for key, value in row.items() if key not in ("nbest", "asr_scores")} for row in rows]


def word_errors(rows):
    """Each row's errors and words, whatever their case and however numbers are written."""
    said = [spoken_form(row["text"], like=row["asr"]).split() for row in rows]
    heard = [spoken_form(row["asr"], like=row["text"]).split() for row in rows]
    return np.array(list(map(Levenshtein.distance, said, heard))), np.array(list(map(len, said)))


def peak_energy(samples):
    """Of frames of 2,048 samples, which is how the benchmark sets a level."""
    return max(np.square(samples[start : start + 2048]).sum() for start in range(0, len(samples), 2048))


def noisy_orders(folders, rotate):
    """Every recording at every level; or with `rotate`, at one level each."""
    path = folders.work / ("orders-rotated.jsonl" if rotate else "orders.jsonl")
    if path.exists():
        return path
    kitchen, _ = soundfile.read(folders.data / "barista/kitchen.ogg")
    (folders.work / "orders").mkdir(exist_ok=True)
    rows = []
    for index, row in enumerate(folders.rows("barista/dev")):
        speech, _ = soundfile.read(folders.data / "barista" / row["audio"])
        for level in [LEVELS[index % len(LEVELS)]] if rotate else LEVELS:
            noise = kitchen[np.random.default_rng([index, level]).integers(len(kitchen) - len(speech)) :][: len(speech)]
            mixed = speech + noise * np.sqrt(peak_energy(speech) / peak_energy(noise) / 10 ** (level / 10))
            audio = f"orders/{index}-{level}.flac"
            soundfile.write(folders.work / audio, mixed / (2 * np.abs(mixed).max()), RATE)
            rows.append({"audio": audio, "state": row["state"], "recording": index, "level": level})
    return save(path, rows)


def judge_order(row, field):
    """By the benchmark's rule, which ignores further slots, and strictly. An order that is not understood is wrong."""
    prediction = row["prediction"]
    entities = sorted(prediction["entities"], key=lambda entity: entity["score"])
    found = [(entity["label"], entity[field].lower()) for entity in entities]
    wanted = {slot: value.strip() for slot, value in row["state"].items()}
    is_right = prediction["understood"] and wanted.items() <= dict(found).items()
    return is_right, is_right and set(found) == set(wanted.items())


@click.group()
@click.argument("data", type=Path)
@click.argument("work", type=Path)
@click.pass_context
def main(context, data, work):
    work.mkdir(parents=True, exist_ok=True)
    context.obj = Folders(data.resolve(), work.resolve())


@main.command()
@click.argument("folder")
@click.argument("asr")
@click.option("--rotate", is_flag=True, help="Give each recording one level of noise, and not all seven.")
@click.option("--biased-only", is_flag=True)
@click.pass_obj
def orders(folders, folder, asr, rotate, biased_only):
    """Coffee orders that are right, in kitchen noise."""
    model, source = arnlu.load(folder), noisy_orders(folders, rotate)
    runs = {}
    if not biased_only:
        plain = folders.transcribed(source, asr, "plain", None)
        first = model.predict(best_only(plain))
        runs = {"the words as heard": (first, "text"), "values": (first, "value")}
        runs["values, hypotheses"] = model.predict(plain), "value"
    biased = folders.transcribed(source, asr, "biased", folder)
    runs["values, bias"] = model.predict(best_only(biased)), "value"
    runs["values, bias, hypotheses"] = model.predict(biased), "value"
    table = [["", "right", "strictly", *(f"{level} dB" for level in LEVELS), "even", "odd"]]
    levels = np.array([row["level"] for row in biased])
    recordings = np.array([row["recording"] for row in biased])
    for name, (rows, field) in runs.items():
        right, strict = np.array([judge_order(row, field) for row in rows]).T
        overall = [interval(np.bincount(recordings, flags), np.bincount(recordings)) for flags in (right, strict)]
        parts = [*(levels == level for level in LEVELS), recordings % 2 == 0, recordings % 2 == 1]
        table.append([name, *overall, *(f"{100 * right[part].mean():.1f}" for part in parts)])
    save(folders.work / "last-orders.jsonl", rows)
    print(format_table(table))


def non_speech(folders):
    """Silence, stretches of the kitchen, hiss, and tunes of plucked chords."""
    if (path := folders.work / "non-speech.jsonl").exists():
        return path
    draw = np.random.default_rng(0)
    kitchen, _ = soundfile.read(folders.data / "barista/kitchen.ogg")
    clips = [np.zeros(3 * RATE), draw.normal(0, 1e-4, 3 * RATE), draw.normal(0, 0.1, 3 * RATE)]
    clips += [kitchen[start : start + 6 * RATE] for start in draw.integers(len(kitchen) - 6 * RATE, size=37)]
    for _ in range(20):
        seconds = np.arange(int(RATE * draw.uniform(0.2, 0.5))) / RATE
        chords = 110 * 2 ** ((draw.integers(24, size=(16, 1)) + np.array([0, 4, 7, 12, 19])) / 12)
        notes = np.sin(2 * np.pi * chords[..., None] * seconds).sum(1) * np.exp(-6 * seconds)
        clips.append(0.1 * notes.ravel())
    (folders.work / "non-speech").mkdir(exist_ok=True)
    for index, clip in enumerate(clips):
        soundfile.write(folders.work / f"non-speech/{index}.flac", clip, RATE)
    return save(path, [{"audio": f"non-speech/{index}.flac"} for index in range(len(clips))])


def recorded_calls(folders):
    """SpokenWOZ's text is another recogniser's."""
    rows = []
    for folder in (folders.data / "speech/spokenwoz", folders.data / "speech/dstc11-tts"):
        for row in read_rows(folder / "turns.jsonl"):
            path, start, end, channel = segment_of(row)[:4]
            audio = {"path": path, "start": start, "end": end, "channel": channel}
            rows.append({"audio": audio, "text": row.fields.get("text") or row.fields["asr"]})
    return save(folders.work / "calls.jsonl", rows)


def other_speech(folders):
    texts = [random.Random(1).sample(folders.rows(f"{name}/dev"), count) for name, count in OTHER_TEXTS.items()]
    return folders.spoken("other", [{"text": row["text"]} for rows in texts for row in rows])


@main.command()
@click.argument("folder")
@click.argument("asr")
@click.pass_obj
def other(folders, folder, asr):
    """What the coffee model and its bias make of anything but orders."""
    model = arnlu.load(folder)
    sources = {"spoken text": other_speech, "data/speech": recorded_calls, "no speech": non_speech}
    table = [["", "clips", "accepted", "with bias", "WER", "with bias", "difference"]]
    for name, source in sources.items():
        runs = [folders.transcribed(source(folders), asr, *run) for run in (("plain", None), ("biased", folder))]
        accepted = [[row for row in model.predict(rows) if row["prediction"]["understood"]] for rows in runs]
        for row in accepted[1]:
            print("accepted:", row.get("text"), "|", row["asr"])
        rates = ["", "", ""]
        if "text" in runs[0][0]:
            (plain, words), (biased, _) = map(word_errors, runs)
            rates = [interval(errors, words) for errors in (plain, biased, biased - plain)]
        table.append([name, str(len(runs[0])), *(str(len(rows)) for rows in accepted), *rates])
    print(format_table(table))


def missed_values(row):
    """How many of the row's labelled values the prediction lacks, and how many it has that are not labelled."""
    found = [(entity["label"], entity["value"]) for entity in row["prediction"]["entities"]]
    missed = 0
    for entity in row["entities"]:
        said = row["text"][entity["start"] : entity["end"]]
        match = next((pair for pair in found if pair[0] == entity["label"] and same_speech(pair[1], said)), None)
        missed += match is None
        if match:
            found.remove(match)
    return missed, len(found)


def snips_catalogue(folders):
    values = defaultdict(dict)
    for row in folders.rows("snips/train") + folders.rows("snips/dev"):
        for entity in row["entities"]:
            values[entity["label"]][row["text"][entity["start"] : entity["end"]]] = None
    return {label: list(listed) for label, listed in values.items()}


@main.command()
@click.argument("folder")
@click.argument("asr")
@click.pass_obj
def snips(folders, folder, asr):
    """Value errors on Snips' dev text, spoken, with a catalogue of all its values."""
    source = folders.spoken("snips", folders.rows("snips/dev"))
    model = arnlu.load(folder).with_lists(snips_catalogue(folders))
    plain, biased = (folders.transcribed(source, asr, *run) for run in (("plain", None), ("biased", model)))
    written = [{"text": row["text"], "entities": row["entities"], "asr": row["text"]} for row in plain]
    values = [len(row["entities"]) for row in plain]
    runs = {"values, hypotheses": plain, "values, bias": best_only(biased), "all three": biased, "the text": written}
    table, before = [["", "WER", "missed", "%", "% fewer", "wrong or extra"]], None
    for name, rows in runs.items():
        missed, extra = np.array([missed_values(row) for row in model.predict(rows)]).T
        before = missed if before is None else before
        gain = interval(before - missed, before)
        table.append([name, interval(*word_errors(rows)), missed.sum(), interval(missed, values), gain, extra.sum()])
    print(f"{sum(values)} values\n{format_table([list(map(str, line)) for line in table])}")


def compare_word_errors(folders, source, asr, biases):
    plain, words = word_errors(folders.transcribed(source, asr, "plain", None))
    table = [["", "WER", "difference"], ["no bias", interval(plain, words), ""]]
    for name, bias in biases.items():
        errors, _ = word_errors(folders.transcribed(source, asr, name, bias))
        table.append([name, interval(errors, words), interval(errors - plain, words)])
    print(format_table(table))


@main.command()
@click.argument("asr")
@click.pass_obj
def slurp(folders, asr):
    """A broad domain, with the phrases that a joint model of it would keep."""
    phrases = shared_phrases(list(read_rows(folders.data / "slurp/train.jsonl.gz")), ("entities",), None)
    source = folders.spoken("slurp", random.Random(2).sample(folders.rows("slurp/dev"), 200))
    print(f"sharpness {phrases.sharpness}")
    compare_word_errors(folders, source, asr, {"biased": Bias.of(phrases, {})})


def people(folders):
    (path,) = (folders.data / "catalogues").glob("people*")
    return [line.strip() for _, line in read_lines(str(path), Options())]


@main.command()
@click.argument("asr")
@click.pass_obj
def names(folders, asr):
    """Lists of names of growing length: on sentences that have one of them, and on other speech."""
    everybody = random.Random(0).sample(listed := people(folders), len(listed))
    carriers = "please call {} tomorrow", "send it to {}", "is {} there", "I spoke to {} about it"
    rows = [{"text": carriers[index % len(carriers)].format(name)} for index, name in enumerate(everybody[:100])]
    lists = {f"names{count}": everybody[:count] for count in (100, 10_000, len(everybody))}
    compare_word_errors(folders, folders.spoken("names", rows), asr, lists)
    compare_word_errors(folders, other_speech(folders), asr, dict(list(lists.items())[::2]))


@main.command()
@click.argument("asr")
@click.option("--clips", default=96)
@click.pass_obj
def cost(folders, asr, clips):
    """CPU time with a bias over that without, taking turns on the same clips, and the time to build the bias."""
    spoken = folders.spoken("snips", folders.rows("snips/dev"))

    def phrases(name):
        return shared_phrases(list(read_rows(folders.data / f"{name}/train.jsonl.gz")), ("entities",), None)

    cases = {
        "coffee orders": (noisy_orders(folders, rotate=True), Bias.of(phrases("barista"), {})),
        "Snips, catalogue": (spoken, Bias.of(phrases("snips"), snips_catalogue(folders))),
        "139,009 names": (spoken, read_bias(people(folders), None)),
    }
    recogniser = Recogniser(asr)
    for name, (source, bias) in cases.items():
        segments = [segment_of(row) for row in read_rows(source)][:clips]
        started = time.process_time()
        bias.start()
        building = time.process_time() - started
        list(recogniser.transcribe(segments[-1:], bias))
        seconds = {None: 0.0, bias: 0.0}
        for start in range(0, clips, 16):
            for used in seconds:
                started = time.process_time()
                list(recogniser.transcribe(segments[start : start + 16], used))
                seconds[used] += time.process_time() - started
        print(f"{name}: {seconds[None]:.2f} s, {seconds[bias] / seconds[None] - 1:+.1%}; built in {building:.2f} s")


if __name__ == "__main__":
    main()

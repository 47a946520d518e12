"""Each command as a process and as a Python call, beside a plain script, on small and large generated inputs."""

import csv
import json
import shutil
from functools import cache
from pathlib import Path

import align_peer
import generated
import plain
import pytest
from racing import race, run_python, timed

import arnlu

PLAIN = Path(plain.__file__)
MODEL_ROWS = 10, 1500


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    @cache
    def of(count):
        plain.write(path := tmp_path_factory.mktemp("pairs") / "rows.jsonl", generated.pairs(count, seed=count))
        return path

    return of


@pytest.fixture(scope="module")
def model(models, pairs):
    return arnlu.train(pairs(600), models / "generated", epochs=1, resume=True).folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results" / "out"


@pytest.fixture
def commands(compare, out):
    """Races `arnlu ARGUMENTS` against a script, each with an empty folder for its output."""

    def fresh(*arguments):
        def contender():
            shutil.rmtree(out.parent, ignore_errors=True)
            out.parent.mkdir()
            return run_python(*arguments)

        return contender

    def run(title, ours, theirs, rounds=1, peer="plain script"):
        contenders = {"arnlu": fresh("-m", "arnlu", *ours), peer: fresh(*theirs)}
        compare(f"arnlu {ours[0]}, {title}", contenders, rounds)

    return run


def as_table(source):
    with (path := source.with_suffix(".csv")).open("w", newline="") as file:
        writer = csv.DictWriter(file, ["id", "text", "asr", "intent"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(plain.read(source))
    return path


@pytest.mark.parametrize("rows", [100, 50_000])
@pytest.mark.parametrize("name", ["convert", "wer", "noise", "score"])
@pytest.mark.parametrize("way", ["command", "call"])
def test_text_tools(way, name, rows, pairs, commands, compare, out):
    rows = min(rows, 5000) if name == "noise" else rows  # its peer takes a millisecond a row
    source = as_table(pairs(rows)) if name == "convert" else pairs(rows)
    ours, call = {
        "convert": (["--from", "csv", source, "-o", out], lambda: arnlu.convert_file(source, out, "csv")),
        "wer": ([source], lambda: arnlu.wer(source)),
        "noise": ([source, "-o", out], lambda: arnlu.noise_file(source, out)),
        "score": ([source], lambda: arnlu.score(source)),
    }[name]
    theirs, rounds = [source, out] if out in ours else [source], 5 if rows < 1000 else 1
    if way == "command":
        commands(f"{rows:,} rows", [name, *ours], [PLAIN, name, *theirs], rounds)
        return
    out.parent.mkdir()
    contenders = {"arnlu": timed(call), "plain script": timed(lambda: getattr(plain, name)(*theirs))}
    compare(f"{name} from Python, {rows:,} rows", contenders, rounds)


@pytest.mark.parametrize("rows", [100, 50_000])
def test_align(rows, pairs, commands, out):
    commands(f"{rows:,} rows", ["align", pairs(rows), "-o", out], [align_peer.__file__, pairs(rows), out], rounds=3)


def call_file(kind, seed):
    """A call of about 1,500 words, a quarter of a second each, in which two speakers take turns."""
    sentences = [row["asr"].split() for row in generated.pairs(130, seed) if row["asr"]]
    words, captions = [], []
    for number, sentence in enumerate(sentences):
        times = [(len(words) + count) // 4 for count in (0, len(sentence))]
        timing = " --> ".join(f"00:{time // 60:02}:{time % 60:02},000" for time in times)
        captions.append(f"{number + 1}\n{timing}\n{' '.join(sentence)}\n\n")
        for word in sentence:
            time = {"start": len(words) / 4, "end": (len(words) + 1) / 4}
            words.append({"word": word, **time, "confidence": 0.9817, "speaker": number % 2, "punctuated_word": word})
    best = {"transcript": " ".join(word["word"] for word in words), "confidence": 0.99, "words": words}
    return "".join(captions) if kind == "srt" else json.dumps({"results": {"channels": [{"alternatives": [best]}]}})


@pytest.mark.parametrize("calls", [1, 200])
@pytest.mark.parametrize(("kind", "extension"), [("deepgram", "json"), ("srt", "srt")])
def test_recognisers_files(kind, extension, calls, commands, tmp_path, out):
    (folder := tmp_path / "calls").mkdir()
    texts = [call_file(kind, seed) for seed in range(min(calls, 10))]
    for number in range(calls):
        (folder / f"{number}.{extension}").write_text(texts[number % len(texts)])
    ours = ["convert", "--from", kind, folder, "-o", out]
    commands(f"{kind}, {calls} calls", ours, [PLAIN, kind, folder, out], rounds=3)


@pytest.mark.parametrize("rows", [100, 20_000])
def test_comparing_recognisers(rows, pairs, commands, tmp_path):
    first, second = pairs(rows), tmp_path / "second.jsonl"
    arnlu.noise_file(first, second)
    commands(f"two recognisers, {rows:,} rows", ["wer", first, second], [PLAIN, "recognisers", first, second])


@pytest.mark.parametrize("rows", [100, 10_000])
def test_other_ways_in(rows, pairs, benchmark, report, out):
    """These have no peer. Each is shown beside the function on files that it shares its work with."""
    import pyarrow as pa

    out.parent.mkdir()
    source, records = pairs(rows), list(plain.read(pairs(rows)))
    table, csv_file = pa.Table.from_pylist(records), as_table(source)
    groups = {
        "aligning": {
            "arnlu.align_file": lambda: arnlu.align_file(source, out),
            "arnlu.align": lambda: arnlu.align(records),
            "arnlu.batched.Align": lambda: arnlu.batched.Align()(table),
            "arnlu.align_report": lambda: arnlu.align_report(source, out, out.with_suffix(".html")),
        },
        "noise": {
            "arnlu.noise_file": lambda: arnlu.noise_file(source, out),
            "arnlu.noise": lambda: arnlu.noise(records),
        },
        "converting": {
            "arnlu.convert_file": lambda: arnlu.convert_file(csv_file, out, "csv"),
            "arnlu.convert": lambda: arnlu.convert(csv_file, "csv"),
        },
    }
    contenders = {(group, name): timed(call) for group, calls in groups.items() for name, call in calls.items()}
    for (group, name), usage in race(benchmark, contenders, rounds=3 if rows < 1000 else 1).items():
        report(f"{group}, {rows:,} rows", name, usage.seconds, MB=round(usage.megabytes))


@pytest.mark.parametrize("rows", MODEL_ROWS)
@pytest.mark.parametrize("name", ["predict", "evaluate"])
def test_model_commands(name, rows, model, pairs, commands, out):
    ours, theirs = (["-o", out], [out]) if name == "predict" else ([], [])
    commands(
        f"{rows:,} rows", [name, model, pairs(rows), *ours], [PLAIN, name, model / "encoder", pairs(rows), *theirs]
    )


@pytest.mark.parametrize("rows", [10, 500])
def test_model_calls(rows, model, pairs, compare, out):
    out.parent.mkdir()
    source = pairs(rows)
    contenders = {
        "arnlu": timed(lambda: arnlu.evaluate(arnlu.load(model), source)),
        "arnlu.report": timed(lambda: arnlu.report(model, source, out.with_suffix(".html"))),
        "plain script": timed(lambda: plain.evaluate(model / "encoder", source)),
    }
    compare(f"load and evaluate from Python, {rows:,} rows", contenders, rounds=3 if rows < 100 else 1)


@pytest.mark.parametrize("rows", [64, 1000])
def test_train(rows, pairs, commands, out):
    options = "--method", "paper", "--epochs", 1, "--set", "dev_share=0"
    ours = ["train", "--train", pairs(rows), "--out", out, *options]
    commands(f"an epoch of {rows:,} rows", ours, [PLAIN, "train", pairs(rows), out])


def test_compare(pairs, commands, out):
    """Its peer is what a user would otherwise do: `train` once for each run, which is not even scored."""
    source, seeds = pairs(200), range(2)
    methods = ["gold", "default:noise=0"]
    ours = [
        "compare",
        *methods,
        "--train",
        source,
        "--test",
        source,
        "--out",
        out,
        "--epochs",
        1,
        "--seeds",
        len(seeds),
    ]
    runs = [
        ["train", "--train", str(source), "--out", f"{out}{seed}{number}", "--epochs=1", f"--seed={seed}", *method]
        for seed in seeds
        for number, method in enumerate((["--method=gold"], ["--set=noise=0"]))
    ]
    loop = f"import subprocess, sys\nfor run in {runs}: subprocess.check_call([sys.executable, '-m', 'arnlu', *run])"
    commands("two methods and two seeds", ours, ["-c", loop], peer="a loop over train")


def test_export(model, commands, out):
    commands("MiniLM", ["export", model, "-o", out], [PLAIN, "export", model / "encoder", out])


@pytest.mark.parametrize("rows", [1, 12])
def test_speak(rows, pairs, commands, out):
    pytest.importorskip("arnlu_piper")
    commands(f"{rows} rows", ["speak", pairs(rows), "-o", out], [PLAIN, "speak", pairs(rows), out])


@pytest.mark.parametrize("rows", [1, 12])
def test_transcribe(rows, pairs, commands, models, out):
    pytest.importorskip("arnlu_piper")
    arnlu.speak_file(pairs(rows), source := models / f"spoken-{rows}.jsonl")
    ours = ["transcribe", source, "-o", out, "--asr", "whisper:openai/whisper-tiny"]
    commands(f"{rows} clips", ours, [PLAIN, "transcribe", source, out])


@pytest.mark.parametrize("name", ["info", "demo"])
def test_commands_with_no_peer(name, commands):
    commands("beside a yardstick", [name], ["-c", "from transformers import BertModel"], peer="importing transformers")

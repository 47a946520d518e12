"""`arnlu align`, `arnlu wer` and word alignment, beside rapidfuzz and jiwer."""

import filecmp
import gzip
import json
import random
from collections import Counter
from itertools import cycle, islice

import align_peer
import jiwer
import pytest
from racing import race, run_python, timed
from rapidfuzz.distance import Levenshtein

import arnlu


def read_lines(data, pattern):
    return [line for path in sorted(data.glob(pattern)) for line in gzip.decompress(path.read_bytes()).splitlines(True)]


def write_lines(path, lines, count):
    with path.open("wb") as file:
        file.writelines(islice(cycle(lines), count))
    return path


def command(output, *arguments):
    def contender():
        output.unlink(missing_ok=True)  # deleting the last round's file is not part of the job
        return run_python(*arguments)

    return contender


def align_command(source, output, *options):
    return command(output, "-m", "arnlu", "align", source, "-o", output, *options)


SENTENCES, CALLS = "earnings21/*-[td]*.jsonl.gz", "earnings21/*-calls.jsonl.gz"


@pytest.mark.parametrize(
    ("name", "pattern", "count"),
    [
        ("300,000 sentences", SENTENCES, 300_000),
        ("1,000 whole calls", CALLS, 1000),
        ("all of Earnings-21 once", "earnings21/*.gz", None),
        ("100,000 Snips rows", "snips/train.jsonl.gz", 100_000),
        ("300,000 SLURP rows", "slurp/test-asr.jsonl.gz", 300_000),
    ],
)
def test_align_command(name, pattern, count, benchmark, report, data, tmp_path):
    lines = read_lines(data, pattern)
    source = write_lines(tmp_path / "in.jsonl", lines, count or len(lines))
    contenders = {
        "arnlu": align_command(source, tmp_path / "one", "--threads", 1),
        "arnlu, 2 threads": align_command(source, tmp_path / "two", "--threads", 2),
        "arnlu --rule paper": align_command(source, tmp_path / "paper", "--threads", 1, "--rule", "paper"),
        "baseline script": command(tmp_path / "peer", align_peer.__file__, source, tmp_path / "peer"),
    }
    usages = race(benchmark, contenders, rounds=5)
    assert filecmp.cmp(tmp_path / "one", tmp_path / "two", shallow=False)
    for contender, usage in usages.items():
        if contender == "arnlu, 2 threads":
            report(f"align, {name}, wall time", "arnlu", usage.seconds)
            report(f"align, {name}, wall time", "arnlu, 1 thread", usages["arnlu"].seconds)
        else:
            report(f"align, {name}, CPU time", contender, usage.cpu_seconds, MB=round(usage.megabytes))


def verdict(span, accepted):
    if span is None:
        return "missed" if accepted else "right"
    return "right" if list(span) in accepted else "wrong"


def verdicts(key, spans):
    return Counter(verdict(span, row["accept"]) for row, span in zip(key, spans, strict=True))


def test_transfer_key(benchmark, report, data):
    key = [json.loads(line) for line in (data / "earnings21" / "transfer-key.jsonl").read_bytes().splitlines()]

    def ours(**options):
        rows = arnlu.align(key, threads=1, **options)
        found = ([span for span in row["asr_entities"] if span["source"] == row["target"]] for row in rows)
        return [(spans[0]["start"], spans[0]["end"]) if spans else None for spans in found]

    def theirs():
        spans = (align_peer.transfer(row["text"], row["asr"], row["entities"])[row["target"]] for row in key)
        return [span and (span["start"], span["end"]) for span in spans]

    rules = {
        "arnlu": ours,
        "arnlu --min-score 0.65": lambda: ours(min_score=0.65),
        "arnlu --min-score 0.85": lambda: ours(min_score=0.85),
        "arnlu --rule paper": lambda: ours(rule="paper"),
        "baseline script": theirs,
    }
    for name, usage in race(benchmark, {name: timed(rule) for name, rule in rules.items()}, rounds=9).items():
        report("answer key, from Python", name, usage.seconds, **verdicts(key, rules[name]()))
    # The even rows were read while the rule was written; the odd rows were only ever scored.
    report("answer key, odd rows", "arnlu", timed(ours)().seconds, **verdicts(key[1::2], ours()[1::2]))
    counts = verdicts(key, ours())
    assert counts["right"] >= 0.88 * len(key) and counts["wrong"] <= 0.03 * len(key)


@pytest.mark.parametrize(
    ("name", "pattern"), [("sentences", SENTENCES), ("whole calls", CALLS), ("Snips", "snips/train*")]
)
def test_word_alignment(name, pattern, benchmark, report, data):
    rows = [json.loads(line) for line in read_lines(data, pattern)]
    references, hypotheses = [row["text"] for row in rows], [row["asr"] for row in rows]

    def peer():
        edits = 0
        for reference, hypothesis in zip(references, hypotheses, strict=True):
            words = reference.split()
            edits += len(
                Levenshtein.editops(words, hypothesis.split(), score_hint=len(words) // 4 if pattern == CALLS else None)
            )
        return edits

    assert arnlu.align_words(references, hypotheses).counts[:, 1:].sum() == peer()
    contenders = {
        "arnlu": timed(lambda: arnlu.align_words(references, hypotheses, threads=1)),
        "rapidfuzz editops": timed(peer),
    }
    for contender, usage in race(benchmark, contenders, rounds=9).items():
        report(
            f"align_words, {name}, 1 thread", contender, usage.seconds, pairs_a_second=round(len(rows) / usage.seconds)
        )


def test_error_rates(benchmark, report, data):
    rows = [json.loads(line) for line in read_lines(data, "earnings21/*-dev.jsonl.gz")]
    sides = [row["text"] for row in rows], [row["asr"] for row in rows]
    rates = arnlu.wer(rows)
    assert (rates.wer, rates.cer) == pytest.approx((jiwer.wer(*sides), jiwer.cer(*sides)))
    contenders = {
        "arnlu": timed(lambda: arnlu.wer(rows, threads=1)),
        "jiwer": timed(lambda: (jiwer.wer(*sides), jiwer.cer(*sides))),
    }
    for contender, usage in race(benchmark, contenders, rounds=3).items():
        report("WER and CER, from Python, 1 thread", contender, usage.seconds)


def long_pair(data, kind, words):
    """Real sentence pairs joined into one row, in an order that does not repeat."""
    pairs = [json.loads(line) for line in read_lines(data, "earnings21/amazon-train.jsonl.gz")]
    chooser = random.Random(0)
    gold, asr, entities, offset = [], [], [], 0
    while words > 0:
        pair = pairs[6] if kind == "repetitive" else chooser.choice(pairs)
        mentions = pair["entities"] or ([{"start": 0, "end": 5, "label": "X"}] if kind == "repetitive" else [])
        entities += [{**span, "start": span["start"] + offset, "end": span["end"] + offset} for span in mentions]
        gold.append(pair["text"])
        asr.append(chooser.choice(pairs)["asr"] if kind == "unrelated" or chooser.random() < 0.01 else pair["asr"])
        offset += len(pair["text"]) + 1
        words -= len(pair["text"].split())
    return json.dumps({"text": " ".join(gold), "asr": " ".join(asr), "entities": entities}).encode() + b"\n"


@pytest.mark.parametrize(
    ("kind", "words"),
    [("real", 10), ("real", 100_000), ("real", 1_000_000), ("unrelated", 100_000), ("repetitive", 100_000)],
)
def test_one_pair(kind, words, benchmark, report, data, tmp_path):
    source = write_lines(tmp_path / "in.jsonl", [long_pair(data, kind, words)], 1)
    usage = race(benchmark, {"arnlu": align_command(source, tmp_path / "out")}, rounds=15 if words < 100 else 3)[
        "arnlu"
    ]
    report(f"align, one {kind} pair of {words:,} words", "arnlu", usage.seconds, MB=round(usage.megabytes))


def test_three_million_rows(benchmark, report, data, tmp_path):
    source = write_lines(tmp_path / "in.jsonl", read_lines(data, SENTENCES), 3_000_000)
    usage = race(benchmark, {"arnlu": align_command(source, tmp_path / "out")}, rounds=1)["arnlu"]
    report("align, 3,000,000 sentences, all cores", "arnlu", usage.seconds, MB=round(usage.megabytes))
    source.unlink()
    (tmp_path / "out").unlink()

"""Catalogues and `correct`, beside rapidfuzz, for quality and for speed. Times are CPU time on one thread."""

import gzip
import json
import random
import re
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner
from rapidfuzz import fuzz, process, utils
from rapidfuzz.distance import Levenshtein

import arnlu
from arnlu.cli import main
from arnlu.records import read_rows

CUT_OFFS = range(70, 101, 3)
NAME_LABELS = "PERSON", "ORG"
WORD = re.compile(r"[\w&]+(?:'\w+)?")


def timed(work):
    start = time.process_time()
    result = work()
    return result, time.process_time() - start


def percent(flags):
    return round(100 * float(np.mean(list(flags))), 1)


@pytest.fixture(scope="module")
def people(data):
    return gzip.decompress((data / "catalogues/people.txt.gz").read_bytes()).decode().splitlines()


@pytest.fixture(scope="module")
def misheard(data):
    return json.loads((data / "catalogues/misheard-names.json").read_text())


def test_misheard_names(report, people, misheard):
    entries = sorted({*people, *misheard["names"]})
    said, heard = zip(*misheard["pairs"], strict=True)
    group = "a misheard name among 139,000"

    catalogue = arnlu.Catalogue(entries)
    catalogue.search(["warm up"])
    found, seconds = timed(lambda: catalogue.search(heard, limit=10, threads=1))
    ranked = [[match.value for match in matches] for matches in found]
    is_right = [values[:1] == [name] for values, name in zip(ranked, said, strict=True)]
    is_sure = [bool(matches) and matches[0].score > 0.5 for matches in found]
    report(
        group,
        "arnlu",
        seconds / len(heard),
        first=percent(is_right),
        within_ten=percent(name in values for values, name in zip(ranked, said, strict=True)),
        over_half=percent(is_sure),
        right_if_over_half=percent(np.array(is_right)[is_sure]),
    )

    choices, queries = list(map(utils.default_process, entries)), list(map(utils.default_process, heard))
    peers = {
        "rapidfuzz": lambda: [process.extractOne(query, choices, scorer=fuzz.ratio)[2] for query in queries],
        "rapidfuzz, all queries at once": lambda: process.cdist(queries, choices, dtype=np.uint8).argmax(1),
    }
    for peer, search in peers.items():
        best, seconds = timed(search)
        first = percent(entries[index] == name for index, name in zip(best, said, strict=True))
        report(group, peer, seconds / len(heard), first=first)


def test_names_that_are_not_listed(report, people, misheard):
    """How often a name is snapped to another. rapidfuzz gets the cut-off at which it mends as many listed names."""
    listed = sorted({*people, *misheard["names"]})
    others = sorted(set(people) - set(misheard["names"]))
    said, heard = zip(*misheard["pairs"], strict=True)
    queries = {"rightly_heard": misheard["names"], "misheard": heard}

    def by_catalogue(entries, texts):
        found = arnlu.Catalogue(entries).search(texts, limit=1, threads=1)
        return [(matches[0].value, matches[0].score) if matches else (None, 0) for matches in found]

    def by_rapidfuzz(entries, texts):
        scores = process.cdist(texts, entries, processor=utils.default_process, dtype=np.uint8)
        return [(entries[index], score) for index, score in zip(scores.argmax(1), scores.max(1), strict=True)]

    def mended(found, bar):
        return percent(value == name and score > bar for (value, score), name in zip(found, said, strict=True))

    ours = mended(by_catalogue(listed, heard), 0.5)
    theirs = by_rapidfuzz(listed, heard)
    cut_off = min(range(100, 0, -1), key=lambda bar: abs(mended(theirs, bar) - ours))
    for name, search, bar, share in (
        ("arnlu", by_catalogue, 0.5, ours),
        ("rapidfuzz", by_rapidfuzz, cut_off, mended(theirs, cut_off)),
    ):
        results, seconds = timed(lambda search=search: {kind: search(others, texts) for kind, texts in queries.items()})
        snapped = {f"{kind}_snapped": percent(score > bar for _, score in found) for kind, found in results.items()}
        report("indexing, and names that are not listed", name, seconds, bar=bar, listed_mended=share, **snapped)


MILLION = """
import sys, time
import arnlu
entries = sys.stdin.read().splitlines()
start = time.process_time()
catalogue = arnlu.Catalogue(entries)
catalogue.search(["warm up"])
built = time.process_time()
catalogue.search([entry[1:] for entry in entries[:200]], threads=1)
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(built - start, (time.process_time() - built) / 200, int(peak) / 1024)
"""


def test_a_million_entries(report, people):
    rng = random.Random(0)
    names = [name.split() for name in people]
    entries = {}
    while len(entries) < 1_000_000:
        entries[f"{rng.choice(names)[0]} {rng.choice(names)[-1]}"] = None
    run = subprocess.run(
        [sys.executable, "-c", MILLION], input="\n".join(entries), capture_output=True, text=True, check=True
    )
    seconds, each_query, megabytes = map(float, run.stdout.split())
    report("indexing a million entries", "arnlu", seconds, MB=round(megabytes), query_us=round(each_query * 1e6))
    assert seconds < 10
    assert megabytes < 500


def words(text):
    return WORD.findall(text.lower())


def errors(rows, hypotheses, listed_in):
    """The word error rates on listed words and on the others, as Le et al. (2021) count them, and all the errors."""
    wrong, total = [0, 0], [0, 0]
    for row, hypothesis in zip(rows, hypotheses, strict=True):
        said, heard, listed = words(row["text"]), words(hypothesis), listed_in(row)
        for word in said:
            total[word not in listed] += 1
        for edit, said_index, heard_index in Levenshtein.editops(said, heard):
            wrong[(heard[heard_index] if edit == "insert" else said[said_index]) not in listed] += 1
    return {
        "listed": round(100 * wrong[0] / total[0], 2),
        "other": round(100 * wrong[1] / total[1], 2),
        "errors": sum(wrong),
    }


def rapidfuzz_correct(rows, glossary, cut_off):
    """Replaces runs of one to three words by their nearest entry, the nearest first."""

    def squeezed(text):
        return "".join(words(text))

    glossary_keys = list(map(squeezed, glossary))
    for row in rows:
        text, entries = row["asr"], glossary or row["vocabulary"]
        spans = [word.span() for word in WORD.finditer(text)]
        runs = [(start, end) for index, (start, _) in enumerate(spans) for _, end in spans[index : index + 3]]
        scores = process.cdist(
            [squeezed(text[start:end]) for start, end in runs],
            glossary_keys or entries,
            score_cutoff=cut_off,
            dtype=np.uint8,
        )
        best = scores.max(1)
        taken = []
        for run in sorted(best.nonzero()[0], key=lambda run: -int(best[run])):
            start, end = runs[run]
            if all(end <= other_start or start >= other_end for other_start, other_end, _ in taken):
                taken.append((start, end, entries[scores[run].argmax()]))
        for start, end, entry in sorted(taken, reverse=True):
            text = text[:start] + entry + text[end:]
        yield text


def compare_correction(report, group, tuning_rows, rows, glossary, listed_in):
    """rapidfuzz gets the cut-off that leaves the fewest errors in `tuning_rows`."""
    measure = partial(errors, listed_in=listed_in)
    arnlu.correct(rows[:1])  # loads the dictionary and the word frequencies
    mended, seconds = timed(lambda: arnlu.correct(rows, vocabulary=glossary or None, threads=1))
    before = {f"{name}_before": value for name, value in measure(rows, [row["asr"] for row in rows]).items()}
    report(group, "arnlu", seconds, **measure(rows, [row["asr"] for row in mended]), **before)
    cut_off = min(
        CUT_OFFS, key=lambda bar: measure(tuning_rows, rapidfuzz_correct(tuning_rows, glossary, bar))["errors"]
    )
    hypotheses, seconds = timed(lambda: list(rapidfuzz_correct(rows, glossary, cut_off)))
    report(group, "rapidfuzz", seconds, **measure(rows, hypotheses), cut_off=cut_off)


def load(path):
    return [dict(row.fields) for row in read_rows(path)]


def test_librispeech_with_each_rows_vocabulary(report, data):
    """The scores were fitted on every other speaker, and the figures are for the rest.

    The bar for replacing a word was chosen with all speakers in view.
    """
    rows = load(data / "librispeech-bias/dev.jsonl.gz")
    tuning_speakers = set(sorted({row["group"] for row in rows})[::2])
    tuning_rows = [row for row in rows if row["group"] in tuning_speakers]
    held_out = [row for row in rows if row["group"] not in tuning_speakers]
    compare_correction(report, "correct LibriSpeech", tuning_rows, held_out, [], lambda row: set(row["vocabulary"]))


def names_in(row):
    return [
        row["text"][entity["start"] : entity["end"]] for entity in row["entities"] if entity["label"] in NAME_LABELS
    ]


@pytest.mark.parametrize("recogniser", ["amazon", "google", "microsoft", "rev_kaldi"])
def test_earnings_with_one_glossary(report, data, recogniser):
    """The glossary has the people and organisations of all 33 calls, and the figures are for the dev calls."""
    train, dev = (load(data / f"earnings21/{recogniser}-{part}.jsonl.gz") for part in ("train", "dev"))
    names = (name for row in train + dev for name in names_in(row))
    usable = (name for name in names if name[0].isupper() and len(name.split()) <= 4 and "<" not in name)
    glossary = sorted({name.lower(): name for name in usable}.values())
    compare_correction(
        report,
        f"correct Earnings-21, {recogniser}",
        train[::25],
        dev,
        glossary,
        lambda row: set(words(" ".join(names_in(row)))),
    )


def test_correcting_a_file(report, data, tmp_path):
    source = data / "librispeech-bias/dev.jsonl.gz"
    arnlu.correct([])
    _, seconds = timed(lambda: arnlu.correct_file(source, tmp_path / "function.jsonl", threads=1))
    report("correct a file", "arnlu", seconds)
    arguments = ["correct", str(source), "-o", str(tmp_path / "command.jsonl")]
    _, seconds = timed(lambda: CliRunner().invoke(main, arguments, catch_exceptions=False))
    report("correct a file", "arnlu, the command on all cores", seconds)
    assert (tmp_path / "function.jsonl").read_bytes() == (tmp_path / "command.jsonl").read_bytes()

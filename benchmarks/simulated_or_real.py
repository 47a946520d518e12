"""How well a classifier tells simulated errors from a recogniser's. At an AUROC of 50, it cannot.

    python benchmarks/simulated_or_real.py TRAIN TEST

Each row of TEST gets a simulated twin, at the WER of the real rows. The simulator reads the text of both files, as it
would in training. If TRAIN has ASR text too, errors that were learnt from it are also tried. Logistic regression is
then cross-validated by group on the rows that have errors, without case and punctuation. It needs scikit-learn.
"""

import re
from collections import Counter
from difflib import SequenceMatcher
from typing import NamedTuple

import click
import numpy as np
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

import arnlu
from arnlu.records import read_rows
from arnlu.simulation.learning import learn_profile
from arnlu.simulation.simulator import Run, Simulator

FOLDS = 5
RESAMPLES = 200


class Features(NamedTuple):
    ngrams: list[str]  # of the ASR text
    shapes: list[str]  # of the pair's differences. They name no word, so a recogniser's pet words do not count.


def plain(text):
    return " ".join(re.findall(r"\w+(?:'\w+)?", text.lower()))


def ngrams(words, size):
    return [" ".join(words[start : start + size]) for start in range(len(words) - size + 1)]


def count_ngrams(texts):
    padded = (["^", *text.split(), "$"] for text in set(texts))
    return Counter(ngram for words in padded for size in (1, 2, 3) for ngram in ngrams(words, size))


def error_shapes(said, heard, left, right, counts):
    """For one run of wrong words: their number, length and likeness, and how common they are in their context."""
    kind = "replaced" if said and heard else "deleted" if said else "inserted"
    yield f"{min(len(said), 4)} words for {min(len(heard), 4)}"
    yield f"{kind}, at the start {left == '^'}, at the end {right == '$'}"
    if said and heard:
        yield f"likeness {int(5 * SequenceMatcher(None, ' '.join(said), ' '.join(heard)).ratio())}"
    for side, words in (("said", said), ("heard", heard)):
        yield from (f"{kind}, {side} {min(len(word), 8)} letters" for word in words)
        for size in (1, 2, 3):
            for ngram in ngrams([left, *words, right] if size > 1 else words, size):
                yield f"{kind}, {side} {size}-gram of frequency {(counts[ngram].bit_length() + 1) // 2}"


def describe(texts, transcripts, counts):
    """The features of each pair, or None if it has no error."""
    aligned = arnlu.align_words(texts, transcripts)
    edits, bounds = aligned.edits.decode(), aligned.bounds.tolist()
    for index, (text, transcript) in enumerate(zip(texts, transcripts, strict=True)):
        said, heard = ["^", *text.split(), "$"], ["^", *transcript.split(), "$"]
        row_edits = edits[bounds[index] : bounds[index + 1]]
        shapes = []
        for run in re.finditer("[SDI]+", row_edits):
            before, through = row_edits[: run.start()], row_edits[: run.end()]
            start, end = (1 + len(part) - part.count("I") for part in (before, through))
            heard_start, heard_end = (1 + len(part) - part.count("D") for part in (before, through))
            shapes += error_shapes(said[start:end], heard[heard_start:heard_end], said[start - 1], said[end], counts)
        wrong_share = 1 - row_edits.count("=") / max(len(row_edits), 1)
        row_shape = f"{int(5 * wrong_share)} fifths wrong"
        yield Features(heard + ngrams(heard, 2), [*shapes, row_shape]) if shapes else None


def held_out_scores(features, is_real, groups):
    matrix = FeatureHasher(2**16, input_type="string").transform(features)
    model = LogisticRegression(C=0.1, solver="liblinear", tol=0.01)
    return cross_val_predict(model, matrix, is_real, groups=groups, cv=GroupKFold(FOLDS), method="decision_function")


def auroc_with_interval(scores, is_real, groups):
    random, size = np.random.default_rng(0), groups.max() + 1
    weights = (np.bincount(random.integers(size, size=size), minlength=size)[groups] for _ in range(RESAMPLES))
    low, high = np.percentile([roc_auc_score(is_real, scores, sample_weight=weight) for weight in weights], [2.5, 97.5])
    return f"{100 * roc_auc_score(is_real, scores):.1f} [{100 * low:.1f}, {100 * high:.1f}]"


def compare(real, simulated, row_groups):
    """A line of the table."""
    labelled = [
        (features, is_real, group)
        for is_real, rows in ((True, real), (False, simulated))
        for features, group in zip(rows, row_groups, strict=True)
        if features
    ]
    features, is_real, groups = zip(*labelled, strict=True)
    groups = np.unique(groups, return_inverse=True)[1]
    words, shapes = zip(*features, strict=True)
    both = [row.ngrams + row.shapes for row in features]
    cells = [f"{100 * roc_auc_score(is_real, held_out_scores(part, is_real, groups)):.1f}" for part in (words, shapes)]
    cells.append(auroc_with_interval(held_out_scores(both, is_real, groups), is_real, groups))
    cells.append(" / ".join(f"{100 * rows.count(None) / len(rows):.0f}" for rows in (simulated, real)))
    return " | ".join(cells)


@click.command(help=__doc__)
@click.argument("train")
@click.argument("test")
def main(train, test):
    train_rows, test_rows = list(read_rows(train)), list(read_rows(test))
    train_texts = [plain(row.fields["text"]) for row in train_rows]
    texts, transcripts = ([plain(row.fields[name]) for row in test_rows] for name in ("text", "asr"))
    counts, wer = count_ngrams(train_texts), arnlu.align_words(texts, transcripts).wer
    real = list(describe(texts, transcripts, counts))
    groups = [str(row.group()) for row in test_rows]
    profiles = {"general": None}
    if pairs := [row for row in train_rows if row.is_paired()]:
        profiles["learnt"] = learn_profile(pairs)
    click.echo("| errors | n-grams | shapes | both | rows right, simulated / real |\n|---|---|---|---|---|")
    for name, profile in profiles.items():
        heard = Run(Simulator(texts + train_texts, profile), wer, 0, [0]).hear(texts, [[]] * len(texts))
        simulated = list(describe(texts, list(map(plain, heard.texts)), counts))
        click.echo(f"| {name} | {compare(real, simulated, groups)} |")


if __name__ == "__main__":
    main()

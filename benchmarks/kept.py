"""Prints the share of entities that `arnlu align` keeps, as Markdown: python benchmarks/kept.py DATA"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import arnlu

RECOGNISERS = ("amazon", "google", "microsoft", "rev_kaldi")


def fates(paths, rule):
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for path in paths:
            for label, label_fates in arnlu.align_file(path, Path(folder) / "out", rule=rule).by_label.items():
                for name in (label, "all"):
                    counts.update({(name, "kept"): label_fates["kept"], (name, "entities"): label_fates.total()})
    return counts


def share(counts, label="all"):
    return f"{100 * counts[label, 'kept'] / counts[label, 'entities']:.1f}"


def main(data):
    files = [list(data.glob(f"earnings21/{name}-[td]*.gz")) for name in RECOGNISERS]
    columns = [fates(paths, "spoken") for paths in files]
    print(f"| label | entities | {' | '.join(RECOGNISERS)} |\n{'|---' * 6}|")
    for (label, kind), count in columns[0].most_common():
        if kind == "entities":
            print(f"| {label} | {count:,} | {' | '.join(share(column, label) for column in columns)} |")
    print(f"| all, `--rule paper` | | {' | '.join(share(fates(paths, 'paper')) for paths in files)} |")
    for name in ("snips/train", "slurp/test-asr"):
        print(name, *(f"{rule} {share(fates([data / f'{name}.jsonl.gz'], rule))}" for rule in ("spoken", "paper")))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Earnings-21's four recognisers compared: `python benchmarks/recognisers.py DATA [MODEL]`.

Their own errors are counted on all 33 calls. A model is scored on the dev calls, so train it on the others.
"""

import sys
from pathlib import Path

import arnlu
from arnlu.records import read_rows

RECOGNISERS = "amazon", "google", "microsoft", "rev_kaldi"


def rows_of(data, recogniser, splits):
    """Without the recogniser's name in their ids, so that they can be paired."""
    files = (Path(data) / "earnings21" / f"{recogniser}-{split}.jsonl.gz" for split in splits)
    rows = (row.fields for file in files for row in read_rows(file))
    return [{**row, "id": row["id"].removeprefix(f"{recogniser}-")} for row in rows]


def main(data, model=None):
    splits = ["dev"] if model else ["train", "dev"]
    print(arnlu.compare_recognisers({name: rows_of(data, name, splits) for name in RECOGNISERS}, model))


if __name__ == "__main__":
    main(*sys.argv[1:])

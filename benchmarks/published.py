"""SLUE's and SLURP's own files as arnlu records, as far as the benchmarks need them.

python benchmarks/published.py slue-voxpopuli_dev.tsv.gz > dev.jsonl
"""

import ast
import csv
import gzip
import json
import sys

_MERGED = {"DATE": "WHEN", "TIME": "WHEN", "GPE": "PLACE", "LOC": "PLACE"}
SLUE_TAGS = _MERGED | dict.fromkeys(["CARDINAL", "ORDINAL", "QUANTITY", "MONEY", "PERCENT"], "QUANT")
SLUE_TAGS |= {tag: tag for tag in ("NORP", "ORG", "LAW", "PERSON")}


def read_json_lines(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def slue_rows(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            entities = [
                {"start": start, "end": start + length, "label": SLUE_TAGS[tag]}
                for tag, start, length in ast.literal_eval(row["normalized_ner"]) or ()
                if tag in SLUE_TAGS
            ]
            yield {"id": row["id"], "text": row["normalized_text"], "entities": entities}


def phrase_row(gold, predicted):
    """A record from two lists of (label, phrase)."""
    text, entities = "", []
    for label, phrase in gold:
        entities.append({"start": len(text), "end": len(text) + len(phrase), "label": label})
        text += phrase + " "
    guesses = [{"label": label, "text": phrase} for label, phrase in predicted]
    return {"text": text, "entities": entities, "prediction": {"entities": guesses}}


def slurp_rows(sentences, predictions):
    """One for each recording that has a prediction, since SLURP's scorer skips the others."""
    said = {recording["file"]: row for row in read_json_lines(sentences) for recording in row["recordings"]}
    for guess in read_json_lines(predictions):
        gold = said[guess["file"]]
        words = [token["surface"].lower() for token in gold["tokens"]]
        fillers = [(each["type"], " ".join(words[index] for index in each["span"])) for each in gold["entities"]]
        row = phrase_row(fillers, [(each["type"], each["filler"]) for each in guess["entities"]])
        row["intent"], row["prediction"]["intent"] = (f"{each['scenario']}_{each['action']}" for each in (gold, guess))
        yield row


if __name__ == "__main__":
    for record in slue_rows(sys.argv[1]):
        print(json.dumps(record))

"""What a user would write to convert one export: `python plain_exports.py FORMAT SOURCE OUTPUT`.

They check nothing, keep no lists, and know only the shapes that generated_exports.py writes.
"""

import sys
from pathlib import Path

import orjson
from plain import read, write


def dialogflow(source):
    import zipfile

    archive = zipfile.ZipFile(source)
    for name in archive.namelist():
        if "_usersays_" in name:
            intent = orjson.loads(archive.read(name.replace("_usersays_en", "")))["name"]
            for phrase in orjson.loads(archive.read(name)):
                text, entities = "", []
                for chunk in phrase["data"]:
                    if "alias" in chunk:
                        entities.append({"start": len(text), "end": len(text + chunk["text"]), "label": chunk["alias"]})
                    text += chunk["text"]
                yield {"text": text, "intent": intent, "entities": entities}


def luis(source):
    """It finds only entries of one word."""
    import re

    app = orjson.loads(Path(source).read_bytes())
    labels = {
        form: listed["name"]
        for listed in app["closedLists"]
        for entry in listed["subLists"]
        for form in (entry["canonicalForm"], *entry["list"])
    }
    for utterance in app["utterances"]:
        words = (word for word in re.finditer(r"\w+", utterance["text"]) if word[0].lower() in labels)
        entities = [{"start": word.start(), "end": word.end(), "label": labels[word[0].lower()]} for word in words]
        yield {**utterance, "entities": entities}


def doccano(source):
    for example in read(source):
        entities = [{"start": start, "end": end, "label": label} for start, end, label in example["entities"]]
        yield {"id": example["id"], "text": example["text"], "intent": example["cats"][0], "entities": entities}


def label_studio(source):
    for task in orjson.loads(Path(source).read_bytes()):
        row = {"id": task["id"], "text": task["data"]["text"], "entities": []}
        for result in task["annotations"][0]["result"]:
            value = result["value"]
            if result["type"] == "choices":
                row["intent"] = value["choices"][0]
            else:
                row["entities"].append({"start": value["start"], "end": value["end"], "label": value["labels"][0]})
        yield row


if __name__ == "__main__":
    format, source, output = sys.argv[1:]
    write(output, globals()[format.replace("-", "_")](source))

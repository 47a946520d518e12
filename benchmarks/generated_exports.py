"""Large exports of bots and annotation tools, in which each request has a class and one of 5,000 listed towns."""

import json
import zipfile
from collections import defaultdict
from random import Random
from typing import NamedTuple


class Request(NamedTuple):
    id: int
    text: str
    intent: str
    start: int
    end: int


def write(format, count, path):
    random = Random(0)
    towns = [f"{''.join(random.choices('abdeiklmnorstu', k=6))}ton" for _ in range(5000)]
    requests = []
    for number in range(count):
        before, town = f"could you book {number % 9 + 1} tickets to ", random.choice(towns)
        requests.append(
            Request(number, f"{before}{town} for me", f"intent{number % 200}", len(before), len(before + town))
        )
    WRITERS[format](requests, towns, path)


def dialogflow(requests, towns, path):
    phrases = defaultdict(list)
    for _, text, intent, start, end in requests:
        town = {"text": text[start:end], "alias": "town", "meta": "@town"}
        phrases[intent].append({"data": [{"text": text[:start]}, town, {"text": text[end:]}], "isTemplate": False})
    files = {
        "agent.json": {"language": "en"},
        "entities/town.json": {"name": "town"},
        "entities/town_entries_en.json": [{"value": town, "synonyms": [town, town[:-3]]} for town in towns],
    }
    for intent, examples in phrases.items():
        files |= {f"intents/{intent}.json": {"name": intent}, f"intents/{intent}_usersays_en.json": examples}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, json.dumps(content))


def luis(requests, towns, path):
    utterances = [{"text": request.text, "intent": request.intent, "entities": []} for request in requests]
    lists = [{"name": "town", "subLists": [{"canonicalForm": town, "list": [town[:-3]]} for town in towns]}]
    path.write_text(json.dumps({"luis_schema_version": "7.0.0", "closedLists": lists, "utterances": utterances}))


def doccano(requests, towns, path):
    examples = (
        {"id": number, "text": text, "cats": [intent], "entities": [[start, end, "town"]], "Comments": []}
        for number, text, intent, start, end in requests
    )
    path.write_text("".join(json.dumps(example) + "\n" for example in examples))


def label_studio(requests, towns, path):
    tasks = []
    for number, text, intent, start, end in requests:
        span = {"start": start, "end": end, "text": text[start:end], "labels": ["town"]}
        results = [
            {"id": "a", "type": "labels", "from_name": "label", "to_name": "text", "value": span},
            {"id": "b", "type": "choices", "from_name": "intent", "to_name": "text", "value": {"choices": [intent]}},
        ]
        annotation = {"id": number, "completed_by": 1, "was_cancelled": False, "lead_time": 4.2, "result": results}
        tasks.append({"id": number, "data": {"text": text}, "annotations": [annotation], "predictions": []})
    path.write_text(json.dumps(tasks))


WRITERS = {"dialogflow": dialogflow, "luis": luis, "doccano": doccano, "label-studio": label_studio}

"""Wrote the archives beside it: model folders, each with the answers that it gave. It runs only at that release.

git worktree add ../released 033941d    # build it, then from an empty folder:
PYTHONPATH=../released:../released/tests python make.py
"""

import json
import tarfile
from pathlib import Path

from dialogues.talks import dialogue_rows, make_t5
from helpers import intent_rows, make_tiny_model, slot_rows
from speech.sounds import WORDS, record
from speech.tiny_models import make_whisper

import arnlu

SETTINGS = {"learning_rate": 3e-3, "head_learning_rate": 1e-2, "batch_size": 16, "precision": "fp32", "dev_share": 0}
TEXTS = ["Play Radio Song, for me!", "", "wake me timer please " * 20, "the forecast for rain"]

bert, t5 = f"hf:{make_tiny_model('bert', 'bert')}", f"t5:{make_t5('t5', WORDS)}"
whisper = f"whisper:{make_whisper('whisper')}"
Path("models").mkdir()
clips = [
    {"audio": record(Path(f"{word}.flac"), word), "text": word, "dialogue": word, "turn": 0}
    | {"state": {"digit": word}}
    for word in WORDS[:3]
]
sentences = [*slot_rows(8, 1), *({"text": text} for text in TEXTS)]
runs = {
    "intent": (intent_rows(60), [*intent_rows(8, 1), *sentences], {"encoder": bert, "epochs": 16}),
    "ner": (slot_rows(120), sentences, {"task": "ner", "method": "both", "encoder": bert, "epochs": 30}),
    "joint": (slot_rows(120), sentences, {"task": "joint", "encoder": bert, "epochs": 12}),
    "dst": (dialogue_rows(150), dialogue_rows(6, 1), {"task": "dst", "encoder": t5, "epochs": 16}),
    "spoken-dst": (clips, clips, {"task": "dst", "encoder": whisper, "epochs": 250}),
    "ctc": (clips, clips, {"task": "ctc", "method": "gold", "encoder": whisper, "epochs": 300}),
}
cases = {}
for name, (train, rows, options) in runs.items():
    settings = SETTINGS | ({"text_model": "t5"} if name == "spoken-dst" else {})
    arnlu.train(train, f"models/{name}", settings=settings, **options)
    cases[name] = arnlu.load(f"models/{name}").predict(rows)
for name, int8 in (("intent", False), ("joint", True)):
    arnlu.export(f"models/{name}", f"models/{name}-export", int8=int8, check=runs[name][0])
    cases[f"{name}-export"] = arnlu.load(f"models/{name}-export").predict(runs[name][1])


def anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


for name, answers in cases.items():
    Path("answers.json").write_text(json.dumps(answers))
    with tarfile.open(f"{name}.tar.xz", "w:xz") as archive:
        archive.add(f"models/{name}", "model", filter=anonymous)
        for path in ["answers.json", *(row["audio"] for row in answers if "audio" in row)]:
            archive.add(path, filter=anonymous)

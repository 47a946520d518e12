"""A tiny run of each task and encoder, for tests on a device."""

from dialogues.talks import dialogue_rows, make_t5
from helpers import intent_rows, make_tiny_model, slot_rows
from speech.sounds import WORDS, record
from speech.tiny_models import make_ctc, make_whisper

NAMES = (
    "intent",
    "intent-paper",
    "intent-few-shot",
    "ner-paper",
    "joint",
    "dst",
    "dst-both-streams",
    "dst-whisper",
    "dst-whisper-paper",
    "intent-whisper",
    "ctc",
)


def make_cases(folder):
    """By name, the arguments of `arnlu.train`."""
    bert, t5 = f"hf:{make_tiny_model(folder / 'bert', 'bert')}", str(make_t5(folder / "t5", WORDS))
    whisper = f"whisper:{make_whisper(folder / 'whisper')}"
    wav2vec2 = f"wav2vec2:{make_ctc(folder / 'wav2vec2', 'wav2vec2')}"
    spoken = []
    for number in range(8):
        text = " ".join(WORDS[number : number + 2])
        audio = str(folder / record(folder / f"{number}.wav", text))
        labels = {"intent": number % 2, "state": {"digit": WORDS[number]}}
        spoken.append({"dialogue": number, "turn": 0, "audio": audio, "text": text, **labels})
    tracker = {"train": dialogue_rows(8), "task": "dst", "encoder": f"t5:{t5}"}
    listener = {"train": spoken, "task": "dst", "encoder": whisper}
    cases = {
        "intent": {"train": intent_rows(16), "encoder": bert},
        "intent-paper": {"train": intent_rows(16), "encoder": bert, "method": "paper"},
        "intent-few-shot": {"train": intent_rows(16), "encoder": bert, "method": "few-shot"},
        "ner-paper": {"train": slot_rows(16), "task": "ner", "encoder": bert, "method": "paper"},
        "joint": {"train": slot_rows(16), "task": "joint", "encoder": bert},
        "dst": tracker | {"settings": {"own_states": 0}},  # or some steps would predict, and wait for that
        "dst-both-streams": tracker | {"settings": {"streams": "both", "kl_weight": 1, "own_states": 0}},
        "dst-whisper": listener | {"settings": {"text_model": t5, "fusion": "tokens"}},
        "dst-whisper-words": listener | {"settings": {"text_model": t5, "fusion": "words"}},
        "dst-whisper-paper": listener | {"method": "paper", "settings": {"text_model": t5}},
        "intent-whisper": {"train": spoken, "encoder": whisper},
        "ctc": {"train": spoken, "task": "ctc", "encoder": wav2vec2},
    }
    for case in cases.values():
        case["settings"] = {"batch_size": 4, "checkpoint_seconds": 0} | case.get("settings", {})
        case |= {"dev": case["train"][:4], "epochs": 2, "progress": False}
    return cases

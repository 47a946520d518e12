"""How many times as long each peer takes as arnlu. Unlike a time, that carries over from one run to the next."""

import json

TOLERANCE = 0.3  # repeats on a shared machine differ by up to a quarter


def ratios_of(figures):
    """From {input: {contender: {"seconds": ...}}}. A contender whose name starts with "arnlu" is no peer."""
    return {
        f"{group} | {name}": round(measured["seconds"] / contenders["arnlu"]["seconds"], 2)
        for group, contenders in figures.items()
        for name, measured in contenders.items()
        if "arnlu" in contenders and not name.startswith("arnlu")
    }


def regressions(found, recorded):
    return [
        f"{name}: {ratio} is down from {recorded[name]}"
        for name, ratio in found.items()
        if ratio < (1 - TOLERANCE) * recorded.get(name, 0)
    ]


def read(path):
    return json.loads(path.read_text()) if path.exists() else {}


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2, sort_keys=True) + "\n")

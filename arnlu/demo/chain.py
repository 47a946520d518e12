"""align, train twice, evaluate, and recover some misheard names."""

import logging
import shutil
from pathlib import Path

from arnlu.alignment.error_rates import wer
from arnlu.alignment.transfer import align_file
from arnlu.errors import ArnluError
from arnlu.evaluation.evaluate import evaluate
from arnlu.records import read_rows
from arnlu.terminal import format_table
from arnlu.training.run import train
from arnlu.values.correction import correct

DATA = Path(__file__).parent
_EPOCHS = 4
# The set is too small to spare dev rows, and small batches give it enough steps.
_SETTINGS = {"dev_share": 0, "batch_size": 16}
_NAMED = "person", "place", "shop"

log = logging.getLogger(__name__)


def run_demo(folder: Path, encoder: str, device: str | None = None) -> str:
    """Work in `folder`, which must be new or empty, and return the table of results."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ArnluError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    if any(folder.iterdir()):
        raise ArnluError(f"{folder} is not empty.\nGive --out a new or empty folder.")
    aligned = folder / "aligned.jsonl"
    pairs, test = (shutil.copyfile(DATA / name, folder / name) for name in ("train.jsonl", "test.jsonl"))

    log.info("The example: banking requests in synthetic speech, as a real recogniser heard them.")
    log.info(f"\n$ arnlu align train.jsonl -o {aligned.name}\n{align_file(pairs, aligned)}")
    table = [["trained on", "accuracy on gold text", "accuracy on ASR text"]]
    for method, description in (("gold", "gold text only"), ("default", "gold and ASR text (robust)")):
        log.info(f"\n$ arnlu train --task intent --method {method} --train {aligned.name} --out {method}")
        model = train(
            aligned, folder / method, encoder=encoder, method=method, epochs=_EPOCHS, device=device, settings=_SETTINGS
        )
        log.info(f"$ arnlu evaluate {method} test.jsonl")
        result = evaluate(model, test)
        table.append([description, *(str(scores["accuracy"]) for scores in (result.gold, result.asr) if scores)])
    errors = wer(test, normalise=True)
    return (
        f"\nIntent on {errors.rows} recordings of held-out sentences, at {errors.wer:.0%} WER "
        f"(percent, with 95% intervals):\n{format_table(table)}\n\n{_recovered_names(pairs, test)}"
    )


def _recovered_names(pairs: Path, test: Path) -> str:
    """The rows hold too few names to train an entity model on, and a list of them needs none."""
    rows = [row.fields for path in (pairs, test) for row in read_rows(path)]
    names = {
        row["text"][entity["start"] : entity["end"]]
        for row in rows
        for entity in row["entities"]
        if entity["label"] in _NAMED
    }
    lines: dict[str, str] = {}  # one for each sentence, which was recorded in several voices
    for heard, mended in zip(read_rows(test), correct(test, vocabulary=sorted(names)), strict=True):
        for found in mended.get("corrections", ()):
            value = mended["asr"][found["start"] : found["end"]]
            lines.setdefault(mended["text"], f'  {heard.fields["asr"]}\n      "{found["heard"]}" -> {value}')
    title = f"Misheard requests, and the values that `arnlu correct` recovers from a list of {len(names)} names:"
    return "\n".join([title, *lines.values()])

"""align, train twice, evaluate."""

import logging
import shutil
from pathlib import Path

from arnlu.alignment.error_rates import wer
from arnlu.alignment.transfer import align_file
from arnlu.errors import ArnluError
from arnlu.evaluation.evaluate import evaluate
from arnlu.terminal import format_table
from arnlu.training.run import train

DATA = Path(__file__).parent
_EPOCHS = 4
# The set is too small to spare dev rows, and small batches give it enough steps.
_SETTINGS = {"dev_share": 0, "batch_size": 16}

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
        f"(percent, with 95% intervals):\n{format_table(table)}"
    )

"""Compares arnlu with SetFit and with a logistic regression on frozen vectors, on a few examples of each intent.

    python benchmarks/few_shot.py --train train-10shot.jsonl --test dev.jsonl --test dev-oos.jsonl

Each learner trains in a process of its own, whose CPU time, start-up included, is its time. Test rows are scored as
they are and with simulated errors. Rows whose intent is "oos" only count in the AUROC, which ranks by confidence.
"SetFit" needs the setfit package, and is run with its defaults but for --setfit-steps.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import msgspec
import numpy as np

import arnlu
from arnlu.records import read_rows
from arnlu.records.scope import is_out_of_scope

RESAMPLES = 1000


def train_arnlu(rows, source, folder, method="default"):
    model = arnlu.train(rows, folder / "model", encoder=f"hf:{source}", method=method, progress=False)

    def predict(texts):
        return [(row["prediction"]["intent"], row["prediction"]["confidence"]) for row in model.predict(texts)]

    return predict


def train_regression(rows, source):
    import torch
    from sklearn.linear_model import LogisticRegression
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(source), AutoModel.from_pretrained(source)

    @torch.inference_mode()
    def embed(texts):
        vectors = []
        for start in range(0, len(texts), 32):
            batch = tokenizer(texts[start : start + 32], padding=True, return_tensors="pt")
            vectors.append((model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1))
        return torch.nn.functional.normalize(torch.cat(vectors)).numpy()

    texts, intents = [row["text"] for row in rows], [row["intent"] for row in rows]
    regression = LogisticRegression(C=100, max_iter=1000).fit(embed(texts), intents)
    return lambda texts: best_of(regression.predict_proba(embed(texts)), regression.classes_)


def train_setfit(rows, source, folder, steps):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(source)
    # Its default is every pair of rows, which would take days. `num_iterations` draws the pairs as its paper does.
    arguments = TrainingArguments(str(folder), num_iterations=20, max_steps=steps, save_strategy="no", report_to="none")
    examples = Dataset.from_list([{"text": row["text"], "label": row["intent"]} for row in rows])
    Trainer(model, arguments, train_dataset=examples).train()
    return lambda texts: best_of(model.predict_proba(texts, as_numpy=True), model.model_head.classes_)


def best_of(probs, labels):
    return list(zip(labels[probs.argmax(1)].tolist(), probs.max(1).tolist(), strict=True))


def work(folder):
    """One learner's process."""
    job = msgspec.json.decode((folder / "job.json").read_bytes())
    rows, source = job["rows"], job["source"]
    if job["learner"] == "regression":
        predict = train_regression(rows, source)
    elif job["learner"] == "setfit":
        predict = train_setfit(rows, source, folder, job["setfit_steps"])
    else:
        predict = train_arnlu(rows, source, folder, job["learner"])
    seconds = time.process_time()
    (folder / "result.json").write_bytes(msgspec.json.encode([seconds, predict(job["texts"])]))


def with_interval(statistic, *samples):
    """In percent, with the 95% interval from resampling each sample's rows."""
    random = np.random.default_rng(0)
    resampled = [statistic(*(random.choice(sample, len(sample)) for sample in samples)) for _ in range(RESAMPLES)]
    low, high = 100 * np.quantile(resampled, [0.025, 0.975])
    return f"{100 * statistic(*samples):.1f} [{low:.1f}, {high:.1f}]"


def auroc(in_scope, out_of_scope):
    ordered = np.sort(in_scope)
    below = np.searchsorted(ordered, out_of_scope, "left") + np.searchsorted(ordered, out_of_scope, "right")
    return 1 - below.mean() / (2 * len(ordered))


@click.command(help=__doc__)
@click.option("--train", required=True)
@click.option("--test", "tests", required=True, multiple=True)
@click.option("--source", default="sentence-transformers/all-MiniLM-L6-v2", help="The sentence encoder.")
@click.option("--wer", default=0.2, help="Of the simulated errors.")
@click.option("--setfit-steps", default=200, help="Each is 16 pairs of rows.")
@click.argument("learners", nargs=-1)
def main(train, tests, source, wer, setfit_steps, learners):
    test_rows = [row for path in tests for row in read_rows(path)]
    requests = [dict(row.fields) for row in test_rows if not is_out_of_scope(row)]
    texts = [row["text"] for row in requests] + [row["asr"] for row in arnlu.noise(requests, wer=wer, seed=1234)]
    texts += [row.fields["text"] for row in test_rows if is_out_of_scope(row)]
    job = {"rows": [row.fields for row in read_rows(train)], "texts": texts, "source": source}
    gold, count, baseline = np.array([row["intent"] for row in requests] * 2), len(requests), None
    print("| learner | CPU seconds | accuracy | gain | with errors | gain | out-of-scope AUROC |\n" + "|---" * 7 + "|")
    for learner in learners or ("regression", "setfit", "full", "default"):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "job.json").write_bytes(
                msgspec.json.encode(job | {"learner": learner, "setfit_steps": setfit_steps})
            )
            subprocess.run([sys.executable, __file__, "--work", folder], check=True, stdout=sys.stderr)
            seconds, answers = msgspec.json.decode((folder / "result.json").read_bytes())
        intents, confidences = map(np.array, zip(*answers, strict=True))
        right = (intents[: 2 * count] == gold).reshape(2, count).astype(float)
        baseline = right if baseline is None else baseline  # gains are over the first learner
        cells = [learner, f"{seconds:.0f}"]
        for side, base in zip(right, baseline, strict=True):
            cells += [with_interval(np.mean, side), with_interval(np.mean, side - base)]
        others = confidences[2 * count :]
        cells.append(with_interval(auroc, confidences[:count], others) if len(others) else "")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--work"]:
        work(Path(sys.argv[2]))
    else:
        main()

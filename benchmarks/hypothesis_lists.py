"""What a model gains from reading a row's whole list, beside the first hypothesis alone and averaged answers.

    python benchmarks/hypothesis_lists.py MODEL TEST [--no-averaging] [--halves] [--against OTHER_MODEL]

TEST has labelled rows with `nbest`. Gains are paired with the first hypothesis alone, on the same rows.
"""

import time
from collections import Counter

import click

import arnlu
from arnlu.alignment.confusion import fold, hypothesis_shares
from arnlu.evaluation.metrics.bootstrap import PairedTally
from arnlu.evaluation.metrics.score import Column, Scoreboard
from arnlu.records import read_rows, with_fields
from arnlu.tasks.postprocessing.resolving.phrases import Projection
from arnlu.terminal import format_table

METRICS = "accuracy", "value_f1", "label_f1", "slu_f1"
WARM_UP = [{"asr": "play some jazz", "nbest": ["play some jam"]}]


def changed(row, **fields):
    return row._replace(fields=with_fields(row.fields, {"nbest": None, "asr_scores": None} | fields))


def first_alone(pipeline, rows):
    return pipeline.predict_all(map(changed, rows))


def confidences_alone(pipeline, rows):
    """As from a recogniser that gives no list, but the share of its list that agrees with each word."""

    def with_confidences(row):
        bins = [word for word in fold(row.hypotheses()).bins if word.start < word.end]
        return changed(
            row, asr_words=[{"start": start, "end": end, "confidence": prob} for start, end, prob, _ in bins]
        )

    return pipeline.predict_all(map(with_confidences, rows))


def folded(pipeline, rows):
    return pipeline.predict_all(rows)


def averaged(pipeline, rows):
    """Each hypothesis is answered by itself. Intents' confidences are averaged, and an entity needs a majority."""
    lists = [hypothesis_shares(row.hypotheses()) for row in rows]
    texts = list(dict.fromkeys(text for shares in lists for text in shares))
    answers = dict(zip(texts, pipeline.predict_all(read_rows({"asr": text} for text in texts)), strict=True))
    return [average(shares, answers) for shares in lists]


def average(shares, answers):
    best = next(iter(shares))
    intents, votes, scores, entities = Counter(), Counter(), Counter(), {}
    for text, share in shares.items():
        for guess in answers[text].get("ranking", ()):
            intents[guess["intent"]] += share * guess["confidence"]
        for key, entity in {
            (found["label"], found["value"]): found for found in answers[text].get("entities", ())
        }.items():
            votes[key] += share
            scores[key] += share * entity["score"]
            if key not in entities and (span := Projection(text, best)(entity["start"], entity["end"])):
                entities[key] = entity | {"start": span[0], "end": span[1], "text": best[slice(*span)]}
    answer = {
        "entities": [entity | {"score": min(scores[key], 1)} for key, entity in entities.items() if votes[key] >= 0.5]
    }
    for intent, confidence in intents.most_common(1):
        answer |= {"intent": intent, "confidence": min(confidence, 1)}
    return answer


def table_of(board, rows, predictions, indices):
    """The first of `predictions` is what the others are compared with."""
    lines, baseline = [], None
    for name, answers in predictions.items():
        column, paired = Column(board), PairedTally()
        judged = [board.judge(rows[index], answers[index]) for index in indices]
        baseline = baseline or judged
        for index, (counts, verdicts), (first_counts, _) in zip(indices, judged, baseline, strict=True):
            column.add(rows[index], counts, verdicts)
            paired.add(rows[index].group(), counts, first_counts)
        scores, gains = column.scores().metrics, paired.estimate(board.scores)
        metrics = [metric for metric in METRICS if metric in scores]
        calibration = [metric for metric in scores if metric.endswith("calibration_error")]
        errors = sum(answers[index].get("intent") != rows[index].fields.get("intent") for index in indices)
        cells = [f"{100 * scores[metric].value:.1f}, gain {gains[metric]}" for metric in metrics]
        lines = lines or [[f"{len(indices)} rows", "intent errors", *metrics, *calibration]]
        lines.append([name, str(errors), *cells, *(str(scores[metric]) for metric in calibration)])
    return format_table(lines)


@click.command(help=__doc__)
@click.argument("model")
@click.argument("test")
@click.option("--averaging/--no-averaging", default=True, help="It takes ten times as long as the rest.")
@click.option("--halves", is_flag=True, help="Also score the even and the odd rows apart.")
@click.option("--against", metavar="OTHER_MODEL", help="Also give this model's scores, as gains over MODEL's.")
def main(model, test, averaging, halves, against):
    rows, predictions = list(read_rows(test)), {}
    ways = {"first alone": first_alone, "with confidences": confidences_alone, "folded": folded}
    runs = [(name, model, way) for name, way in (ways | ({"averaged": averaged} if averaging else {})).items()]
    runs += [(f"other, {name}", against, ways[name]) for name in ("first alone", "folded") if against]
    for name, folder, way in runs:
        loaded = arnlu.load(folder)  # anew, so that no way finds the resolver's caches filled
        loaded.predict(WARM_UP)
        started = time.process_time()
        predictions[name] = way(loaded.pipeline, rows)
        click.echo(f"{name}: {1000 * (time.process_time() - started) / len(rows):.2f} ms of CPU time a row")
    board = Scoreboard(loaded.pipeline.predicts)
    everything = range(len(rows))
    for indices in (everything, everything[::2], everything[1::2]) if halves else (everything,):
        click.echo(table_of(board, rows, predictions, indices))


if __name__ == "__main__":
    main()

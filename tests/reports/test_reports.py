import base64
import json
import re
from html.parser import HTMLParser
from itertools import pairwise
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from dialogues.talks import dialogue_rows
from helpers import MISHEARD, intent_rows, marked_row, read_rows, slot_rows, write_rows

import arnlu
from arnlu import records
from arnlu.evaluation.reports import failures
from arnlu.evaluation.reports.correction import partly_corrected

HOSTILE = '<script>alert(1)</script><img src=x onerror="y">{{7*7}}$\\frac'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def charts(self):
        assert all(source.startswith("data:image/svg+xml;base64,") for source in self.sources)
        return [
            "".join(ElementTree.fromstring(base64.b64decode(source.partition(",")[2])).itertext())
            for source in self.sources
        ]


@pytest.fixture(scope="module")
def gold_model(tmp_path_factory, tiny_encoder, train_file):
    settings = {"learning_rate": 3e-3, "batch_size": 16}
    return arnlu.train(
        train_file,
        tmp_path_factory.mktemp("g") / "plain",
        encoder=tiny_encoder,
        method="gold",
        epochs=12,
        settings=settings,
    )


def test_corrections_are_nested_and_end_at_the_two_transcripts():
    pairs = [
        ("Hello, big wide world.", "oh hello pig world"),
        ("请把闹钟关掉", "把脑中关掉吧"),
        ("a b", ""),
        ("", "uh"),
        ("x y", "y"),
    ] * 200
    rows = list(
        records.read_rows([{"text": text, "asr": asr, "asr_entities": []} for text, asr in pairs] + [{"text": "alone"}])
    )
    levels = [[row.fields for row in level[:-1]] for level in partly_corrected(rows, [0, 0.25, 0.5, 0.75, 1])]
    assert levels[0] == [{"text": text, "asr": asr} for text, asr in pairs]
    rates = [arnlu.wer(level, normalise=True).wer for level in levels]
    assert rates == pytest.approx([rates[0] * share for share in (1, 0.75, 0.5, 0.25, 0)], abs=0.04)
    assert not any(" " in level[1]["asr"] for level in levels)


def test_the_figures_show_what_errors_cost_and_where(gold_model, model_folder, cli, tmp_path):
    rows = write_rows(tmp_path / "test.jsonl", intent_rows(300, seed=1))
    printed = json.loads(
        cli(
            "evaluate", gold_model.folder, rows, "--compare", model_folder, "--report", tmp_path / "r.json", "--json"
        ).stdout
    )
    figures = json.loads((tmp_path / "r.json").read_text())
    assert printed.pop("report") == figures
    plain, robust = figures["models"]
    assert plain["evaluation"] == printed == json.loads(cli("evaluate", gold_model.folder, rows, "--json").stdout)

    curve = [(point["wer"], point["scores"]["accuracy"]["value"]) for point in plain["curve"]]
    on_gold, on_asr = (printed[column]["metrics"]["accuracy"]["value"] for column in ("gold", "asr"))
    assert (curve[0], curve[-1]) == ((0, on_gold), (arnlu.wer(rows).wer, on_asr))
    assert all(left[0] < right[0] and left[1] > right[1] for left, right in pairwise(curve))

    (difference,) = robust["behind_first"]
    assert difference["estimate"]["value"] == pytest.approx(
        on_asr - robust["evaluation"]["asr"]["metrics"]["accuracy"]["value"]
    )
    assert difference["estimate"]["high"] < 0
    assert difference["p"] < 0.01
    assert plain["by_label"]["asr"]["intent music"]["mentions"] == 100
    assert plain["failures"]["flipped"] == round(300 * (on_gold - on_asr))
    assert all(
        confusion["asr"] == MISHEARD[confusion["gold"]] and confusion["flips"] == confusion["rows"]
        for confusion in plain["failures"]["confusions"][:3]
    )
    example = plain["failures"]["examples"][0]
    (said,), (heard,) = ([piece["text"] for piece in example[side] if piece.get("differs")] for side in ("gold", "asr"))
    assert heard == MISHEARD[said]


def test_a_model_does_not_differ_from_itself(model_folder):
    (difference,) = arnlu.report([model_folder, model_folder], intent_rows(30)).models[1].behind_first
    assert (difference.estimate.value, difference.p) == (0, 1)


def test_users_text_stays_text_and_the_page_stays_small(gold_model, tmp_path):
    rows = [{**row, "id": HOSTILE} for row in intent_rows(60)]
    rows += [{"text": "play " * 30_000, "asr": "niar " * 30_000, "intent": "music"}]
    rows += [{"text": "a", "asr": "a", "intent": f"{HOSTILE}{number}"} for number in range(300)]
    arnlu.report({HOSTILE: gold_model}, rows, tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert "script" not in page.tags
    assert page.text.count(HOSTILE) > 200
    assert "commonest 200 of 303 labels" in page.text
    assert [HOSTILE[:10] in chart for chart in page.charts()] == [True] * 3
    assert (tmp_path / "r.html").stat().st_size < 300_000


def test_joint_models_get_two_curves_and_marked_entities(tiny_encoder, model_folder, tmp_path):
    model = arnlu.train(
        slot_rows(90), tmp_path / "m", task="joint", encoder=tiny_encoder, epochs=15, settings={"learning_rate": 3e-3}
    )
    rows = slot_rows(40, seed=1)
    for row in rows[:12]:
        row["asr"] = "for me"  # an error that the resolver cannot mend
    figures = arnlu.report(model, arnlu.align(rows), tmp_path / "r.html").models[0]
    assert sum("word error rate" in chart for chart in Page(tmp_path / "r.html").charts()) == 2
    assert {"music_slot", "intent music"} <= figures.by_label["asr"].keys()
    assert any(piece.closes for example in figures.failures.examples for piece in example.gold)
    with pytest.raises(arnlu.ArnluError, match="models of one task"):
        arnlu.report([model, model_folder], slot_rows(3))


def test_a_trackers_page_has_accuracy_by_turn_and_blames_only_the_first_wrong_turn(tracker_folder, tmp_path):
    misheard = [("south", "east"), ("thanks", "thanks uh"), ("thanks", "thanks uh")]
    rows = [
        {"dialogue": "x", "turn": turn, "text": text, "asr": asr, "state": {"area": "south"}}
        for turn, (text, asr) in enumerate(misheard)
    ]
    failures = arnlu.report(tracker_folder, rows + dialogue_rows(9), tmp_path / "r.html").models[0].failures
    assert [(confusion.gold, confusion.asr) for confusion in failures.confusions] == [("south", "east")]
    assert (failures.examples[0].on_gold, failures.examples[0].on_asr) == ("area: south", "area: east")
    assert "turn" in Page(tmp_path / "r.html").charts()[1]


def test_rows_with_one_transcript_still_get_a_page(model_folder, tmp_path):
    arnlu.report(model_folder, [{"text": "play", "intent": "music"}], tmp_path / "r.html")
    assert "gold text" in Page(tmp_path / "r.html").text


def test_the_transfer_report(cli, tmp_path):
    filler = "and so on " * 200
    rows = [
        marked_row("call {Margaret} at {noon}", "call margret at"),
        marked_row(f"{filler} ask {{Oleg Popov}} {filler}", f"{filler} ask oh leg pop off {filler}"),
        {**marked_row("{Paris}", "bananas"), "id": HOSTILE},
    ]
    source = write_rows(tmp_path / "in.jsonl", rows)
    for name in ("r.json", "r.html"):
        cli("align", source, "-o", tmp_path / "out", "--report", tmp_path / name)
    assert read_rows(tmp_path / "out") == arnlu.align(rows)
    figures = json.loads((tmp_path / "r.json").read_text())
    assert figures["total"] == {"kept": 2, "deleted": 1, "dissimilar": 1}
    assert [kept["score"] for kept in figures["lowest"]] == sorted(
        entity["score"] for row in arnlu.align(rows) for entity in row["asr_entities"]
    )
    found = {"".join(piece["text"] for piece in kept["asr"] if piece.get("inside")) for kept in figures["lowest"]}
    assert found == {"margret", "oh leg pop off"}
    page = Page(tmp_path / "r.html")
    assert HOSTILE in page.text
    assert not page.sources
    assert re.search(r"2\s+of 4 entities", page.text)


def test_an_example_shows_roles_and_the_values_that_differ_from_their_words():
    row = next(iter(records.read_rows([{"text": "six to Oslo", "asr": "sex to Oslo"}])))
    entities = [
        {"start": 0, "end": 3, "label": "count", "text": "six", "value": "6"},
        {"start": 7, "end": 11, "label": "city", "text": "Oslo", "value": "Oslo", "role": "destination"},
    ]
    trial = SimpleNamespace(row=row, prediction={"entities": entities})
    captions = [caption for piece in failures._example(trial, trial).gold for caption in piece.closes]
    assert captions == ["count = 6", "city (destination)"]


def test_the_page_shows_calibration_and_the_share_accepted(model_folder, tmp_path):
    rows = [*intent_rows(60), {"text": "um", "asr": "um", "intent": "out_of_scope"}]
    figures = arnlu.report(model_folder, rows, tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    reliability, acceptance = page.charts()[-2:]
    assert "confidence (%)" in reliability
    assert "share accepted (%)" in acceptance
    assert "out of scope recall" in page.text
    assert sum(found.answers for found in figures.models[0].evaluation.asr.curves["intent"].reliability) == 61

import json

import numpy as np
import pytest
from helpers import intent_rows, slot_rows, write_rows

import arnlu
from arnlu.evaluation.metrics.seeds import over_seeds

QUICK = {"learning_rate": 3e-3, "batch_size": 16, "dev_share": 0}
METHODS = ["gold", "asr:epochs=8"]


@pytest.fixture(scope="module")
def compared(tmp_path_factory, tiny_encoder, train_file):
    folder = tmp_path_factory.mktemp("compared")
    test = write_rows(folder / "test.jsonl", intent_rows(90, seed=1))
    options = {"encoder": tiny_encoder, "epochs": 6, "seeds": 2, "settings": QUICK}
    return folder, test, arnlu.compare(METHODS, train_file, test, folder / "runs", **options)


def test_each_seed_scores_as_its_model_does(compared):
    folder, test, comparison = compared
    results = comparison.results[str(test)]
    scores = [arnlu.evaluate(folder / f"runs/gold/seed-{seed}", test) for seed in range(2)]
    assert results["asr"]["gold"]["accuracy"].by_seed == [score.asr["accuracy"].value for score in scores]
    assert results["gold"]["gold"]["accuracy"].by_seed == [score.gold["accuracy"].value for score in scores]
    assert arnlu.load(folder / "runs/gold/seed-1").manifest.training["settings"]["seed"] == 1


def test_gains_are_over_the_first_method_and_a_methods_own_settings_win(compared):
    _, test, comparison = compared
    first, second = (comparison.results[str(test)]["asr"][method]["accuracy"] for method in METHODS)
    assert first.gain is None
    assert second.gain.value == pytest.approx(second.mean.value - first.mean.value)
    assert second.gain.low < second.gain.value < second.gain.high
    assert comparison.steps == {"gold": 48, "asr:epochs=8": 64}


def test_the_command_reuses_finished_runs(compared, cli, refused, tiny_encoder, train_file):
    folder, test, comparison = compared
    written = {path: path.stat().st_mtime_ns for path in folder.glob("runs/*/*/head.safetensors")}
    command = ["compare", *METHODS, "--train", train_file, "--test", test, "--out", folder / "runs"]
    command += ["--encoder", tiny_encoder, *(f"--set={key}={value}" for key, value in QUICK.items())]
    assert cli(*command, "--epochs", 6, "--seeds", 2).stdout.strip() == str(comparison)
    one_seed = json.loads(cli(*command, "--epochs", 6, "--seeds", 1, "--json").stdout)
    assert len(one_seed["results"][str(test)]["asr"]["gold"]["macro_f1"]["by_seed"]) == 1
    assert "epochs was 6 and is now 7" in refused(*command, "--epochs", 7)
    assert len(written) == 4
    assert all(path.stat().st_mtime_ns == time for path, time in written.items())


def test_a_table_shows_the_scores_that_are_asked_for(compared):
    comparison = compared[2]
    assert "macro_f1 on " in comparison.tables(["macro_f1"])
    with pytest.raises(arnlu.ArnluError, match='Did you mean "accuracy"'):
        comparison.tables(["acuracy"])


def test_rows_may_come_from_generators_and_labels_have_scores(tiny_encoder, tmp_path):
    rows = iter(slot_rows(30)), iter(slot_rows(12, seed=1))
    comparison = arnlu.compare(["tagger"], *rows, tmp_path, task="ner", encoder=tiny_encoder, epochs=1, seeds=2)
    assert len(comparison.results["the test rows"]["gold"]["tagger"]["label_f1:music_slot"].by_seed) == 2


@pytest.mark.parametrize(
    ("methods", "test_row", "cause"),
    [
        (["gold", "papr"], {"intent": "a"}, 'Did you mean "paper"'),
        (["gold", "paper:margin"], {"intent": "a"}, "NAME:KEY=VALUE"),
        (["gold", "paper:seed=4"], {"intent": "a"}, "sets seed for each run"),
        (["gold", "gold"], {"intent": "a"}, "different methods"),
        (["gold"], {}, 'no "intent" field'),
    ],
)
def test_a_mistake_shows_before_anything_is_trained(methods, test_row, cause, train_file, tmp_path):
    with pytest.raises(arnlu.ArnluError, match=cause):
        arnlu.compare(methods, train_file, [{"text": "hello", **test_row}], tmp_path / "runs")
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(("seed_spread", "row_spread"), [(1.0, 0.1), (1.0, 1.0), (0.1, 1.0)])
def test_three_seeds_cover_the_true_score(seed_spread, row_spread):
    random, covered = np.random.default_rng(1), 0
    for _ in range(400):
        resampled = random.normal(0, row_spread) + np.append(0, random.normal(0, row_spread, 1000))
        estimate = over_seeds([resampled + random.normal(0, seed_spread) for _ in range(3)])
        covered += estimate.low < 0 < estimate.high
    assert 0.92 < covered / 400 < 0.995

"""What a newcomer types first must say what to type instead."""

import shlex

import pytest
from helpers import read_rows

from arnlu import registry


def test_help_names_every_task_and_encoder(cli):
    listed = {line.split()[0] for line in cli("train", "--help").stdout.splitlines() if line.strip()}
    assert listed >= {*registry.offers("task"), *registry.offers("encoder")}


def test_the_settings_are_listed_as_the_task_and_method_have_them(cli):
    lines = cli("train", "--task", "joint", "--method", "paper", "--set", "seed=7", "--list-settings").stdout
    table = {name: rest for name, *rest in (line.split(maxsplit=2) for line in lines.splitlines())}
    assert table["span_weight"][0] == "0.6" and table["seed"][0] == "7"
    assert table["threshold"] == ["0.5", "a number from 0 to under 1"]
    assert set(table["finder"][1].split(", ")) == {"binder", "tagger", "both"}


@pytest.mark.parametrize("words", [["it's rain today."], ["rain"], ["rain", "today"]])
def test_a_sentence_given_to_predict_gets_a_command_that_works(words, model_folder, cli, refused, tmp_path):
    _, row, _, _, *command = shlex.split(refused("predict", model_folder, *words).partition("type: ")[2])
    (tmp_path / "out").write_text(cli(*command, stdin=row).stdout)
    (predicted,) = read_rows(tmp_path / "out")
    assert (predicted["text"], predicted["prediction"]["intent"]) == (" ".join(words), "weather")


def test_predict_without_an_output_says_how_to_print(model_folder, train_file, refused):
    assert "-o -" in refused("predict", model_folder, train_file)


def test_a_setting_that_a_model_lacks_is_not_sent_to_train(model_folder, train_file, refused):
    message = refused("predict", model_folder, train_file, "-o", "-", "--set", "threshold=0.3")
    assert "It takes only precision, ask_again, bias." in message


def test_a_language_is_given_as_a_code(model_folder, train_file, refused, tmp_path):
    assert "not a language code" in refused("predict", model_folder, train_file, "-o", "-", "--language", "German")
    assert "not a language code" in refused("train", "--train", train_file, "--out", tmp_path, "--language", "?")

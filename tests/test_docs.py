import re
from pathlib import Path

import click
import pytest

from arnlu.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("plugins/**/README.md")]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_lists_each_commands_options(name):
    (line,) = re.findall(rf"^\| \[?`{name}\b.*", (ROOT / "docs/commands.md").read_text(), re.MULTILINE)
    options = {
        each.opts[-1 if each.opts[0] == "-o" else 0]
        for each in main.get_command(None, name).params
        if isinstance(each, click.Option)
    }
    assert set(re.findall(r"--[a-z0-9-]+", line)) == options - {"--output"}


def test_the_guides_example_is_the_plugin():
    for name in ("__init__.py", "encoder.py"):
        assert (ROOT / "plugins/arnlu-hubert/arnlu_hubert" / name).read_text() in (ROOT / "docs/plugins.md").read_text()


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)  # Rasa marks entities as links are
        for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", prose)):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            broken += [f"{page.name}: {path}#{anchor}"] * (not target.exists() or anchor not in ("", *anchors))
    assert broken == []

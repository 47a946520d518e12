"""Dialogflow, Lex, LUIS and CLU exports become rows, with their lists in `catalogue`."""

import re
import zipfile
from random import Random

import pytest
from exports import converted, marked, zipped

import arnlu
from arnlu.formats import archives
from arnlu.formats.bots import builtin_types
from arnlu.formats.bots.filling import MOST_ROWS_A_TEMPLATE
from arnlu.formats.bots.patterns import sample_matches
from arnlu.values.lists import as_lists


def phrase(*chunks, template=False):
    data = [
        {"text": one} if isinstance(one, str) else dict(zip(("text", "meta", "alias"), one, strict=False))
        for one in chunks
    ]
    return {"data": data, "isTemplate": template}


def agent(*phrases, **entities):
    files = {
        "agent.json": {"language": "en"},
        "intents/a_b.json": {"name": "a/b"},
        "intents/a_b_usersays_en.json": phrases,
    }
    for name, entries in entities.items():
        files[f"entities/{name}.json"] = {"name": name, "isRegexp": name == "code"}
        files[f"entities/{name}_entries_en.json"] = [{"value": value, "synonyms": forms} for value, *forms in entries]
    return files


def unpacked(saved, folder, files):
    for name, content in files.items():
        saved(f"{folder}/{name}", content)
    return saved(f"{folder}/notes.txt", "").parent


TEAS = [("SENCHA", "sencha", "green tea"), ("chai", "chai")]


@pytest.fixture
def dialogflow(saved):
    return lambda files: converted(saved("agent.zip", zipped(files)), "dialogflow")


def test_dialogflow_labels_are_parameters_and_get_their_types_lists(dialogflow):
    chunks = "🍵 ", ("two", "@sys.ignore"), (" Green Tea ", "@tea", "drink"), "to ", ("Cork", "@sys.geo-city")
    (row,), _ = dialogflow(agent(phrase(*chunks), tea=TEAS))
    assert (row["text"], row["intent"], row["language"]) == ("🍵 two Green Tea to Cork", "a/b", "en")
    assert marked(row) == [("drink", "Green Tea", "SENCHA"), ("geo-city", "Cork")]
    assert row["catalogue"] == {"drink": [{"value": "chai"}, {"value": "SENCHA", "synonyms": ["green tea"]}]}


def test_dialogflow_templates_use_every_form_and_leave_addresses_alone(dialogflow):
    rows, _ = dialogflow(agent(phrase("mail bo@tea.org a @tea:drink.", template=True), tea=TEAS))
    assert sorted(row["text"] for row in rows) == [
        f"mail bo@tea.org a {tea}." for tea in ("chai", "green tea", "sencha")
    ]
    assert {marked(row)[0][1:] for row in rows} == {("chai",), ("green tea", "SENCHA"), ("sencha", "SENCHA")}
    assert len({row["group"] for row in rows}) == 1


def test_dialogflow_composites_and_regexes(dialogflow):
    phrases = (
        phrase(("3 pots of chai", "@order", "order")),
        phrase("@order:order for @code:code, @any:pick", template=True),
    )
    entities = {"order": [("@sys.number:pots pots of @tea:kind",)], "code": [(r"^T\d{3}$",)], "any": [("@tea",)]}
    rows, _ = dialogflow(agent(*phrases, tea=TEAS, **entities))
    assert marked(rows[0]) == [("order", "3 pots of chai"), ("kind", "chai")]
    assert rows[0]["catalogue"]["code"] == [{"pattern": r"T\d{3}"}]
    assert rows[0]["catalogue"]["pick"] == rows[0]["catalogue"]["kind"]
    for row in rows[1:]:
        assert re.fullmatch(r".+ pots of .+ for T\d{3}, (chai|sencha|green tea)", row["text"])
        assert [entity["label"] for entity in row["entities"]] == ["order", "kind", "code", "pick"]


def test_a_composite_that_holds_itself_ends(dialogflow):
    rows, _ = dialogflow(agent(phrase("say @echo:echo", template=True), echo=[("ha @echo",)]))
    assert [row["text"] for row in rows] == ["say ha ha ha ha ha"]
    with pytest.raises(arnlu.ArnluError, match="over the limit of 10,000 parts"):
        dialogflow(agent(phrase("@echo", template=True), echo=[("@echo " * 30,)]))


def test_dialogflow_languages_fallbacks_and_what_is_left_out(dialogflow):
    files = agent(phrase(("chai", "@tea", "tea")), tea=TEAS, cake=[("@home", "@home")]) | {
        "intents/a_b_usersays_pt-br.json": [phrase(("chá verde", "@tea", "Tea"), " e ", ("x", "@tea", "tea"))],
        "entities/tea_entries_pt-br.json": [{"value": "SENCHA", "synonyms": ["chá verde"]}],
        "intents/huh.json": {"name": "huh", "fallbackIntent": True, "userSays": [phrase("sing")]},
        "intents/off.json": {"name": "off", "priority": -1},
        "intents/off_usersays_en.json": [phrase("never")],
        "intents/event.json": {"name": "event"},
    }
    rows, summary = dialogflow(files)
    assert [(row["intent"], row["language"]) for row in rows] == [
        ("a/b", "en"),
        ("out_of_scope", "en"),
        ("a/b", "pt-BR"),
    ]
    assert marked(rows[2]) == [("tea", "chá verde", "SENCHA"), ("tea", "x")]
    assert rows[0]["catalogue"]["cake"] == ["@home"] and "catalogue" in rows[2]
    assert all(words in summary for words in ('"off"', "in en: event", "learn them: cake", "en, pt-BR"))


def test_a_zip_its_folder_and_both_give_the_same_rows(saved):
    files = agent(phrase("one @tea:tea at @sys.time:time", template=True), tea=TEAS)
    as_on_a_mac = {f"my bot/{name}": content for name, content in files.items()} | {
        "__MACOSX/my bot/._agent.json": b"\0"
    }
    rows = arnlu.convert(saved("both/agent.zip", zipped(as_on_a_mac)), "dialogflow")
    folder = unpacked(saved, "both/unpacked", files)
    backslashed = saved("windows.zip", zipped({name.replace("/", "\\"): content for name, content in files.items()}))
    assert len(rows) == MOST_ROWS_A_TEMPLATE
    for source in (folder, folder / "agent.json", folder.parent, backslashed):
        assert arnlu.convert(source, "dialogflow") == rows


def locale(code, *utterances, slots=(), types=()):
    root = f"Bot/BotLocales/{code}"
    files = {
        f"{root}/BotLocale.json": {"identifier": code},
        f"{root}/Intents/Go/Intent.json": {
            "name": "Go",
            "sampleUtterances": [{"utterance": one} for one in utterances],
        },
        f"{root}/Intents/F/Intent.json": {"name": "F", "parentIntentSignature": "AMAZON.FallbackIntent"},
    }
    files |= {f"{root}/Intents/Go/Slots/{name}/Slot.json": {"name": name, "slotTypeName": kind} for name, kind in slots}
    return files | {f"{root}/SlotTypes/{one['name']}/SlotType.json": one for one in types}


CARS = {
    "name": "Cars",
    "identifier": "ID1",
    "slotTypeValues": [
        {"sampleValue": {"value": "van"}, "synonyms": [{"value": "people carrier"}]},
        {"sampleValue": {"value": "coupe"}, "synonyms": None},
    ],
}


def test_lex_templates_are_filled_from_the_slots_types(saved):
    plates = {
        "name": "Plates",
        "parentSlotTypeSignature": "AMAZON.AlphaNumeric",
        "valueSelectionSetting": {"regexFilter": {"pattern": "[A-C]{2}[0-9]{2}"}},
    }
    slots = ("Car", "Cars"), ("Plate", "Plates"), ("Spare", "Cars"), ("PickUpCity", "AMAZON.FreeFormInput")
    files = locale("en_GB", "hire a car", "a {Car} with {plate} in {PickUpCity}", slots=slots, types=[CARS, plates])
    files |= locale("de_DE", "am {Tag}", slots=[("Tag", "AMAZON.Date")])
    rows, summary = converted(saved("bot.zip", zipped(files)), "lex")
    german, (plain, *filled) = ([row for row in rows if row["language"] == code] for code in ("de-DE", "en-GB"))
    assert plain["text"] == "hire a car" and set(plain["catalogue"]) == {"Car", "Plate", "Spare"}
    assert {marked(row)[0] for row in filled} == {("Car", "van"), ("Car", "coupe"), ("Car", "people carrier", "van")}
    assert all(re.fullmatch(r"[A-C]{2}\d\d", marked(row)[1][1]) for row in filled)
    assert any(re.search("tag|heute|morgen", row["text"]) for row in german)
    assert '"PickUpCity" with values of the kind "city"' in summary and "learn them: Spare" in summary
    assert arnlu.convert(folder := unpacked(saved, "bot", files), "lex") == rows
    assert arnlu.convert(folder, "lex", language="de") == german


def test_lex_composite_slots(saved):
    parts = [{"name": "count", "slotTypeId": "AMAZON.Number"}, {"name": "model", "slotTypeId": "ID1"}]
    types = CARS, {"name": "Fleet", "compositeSlotTypeSetting": {"subSlots": parts}}
    files = locale("en_US", "just a {Hire.model}", "get {Hire}", slots=[("Hire", "Fleet")], types=types)
    rows = arnlu.convert(saved("bot.zip", zipped(files)), "lex")
    labels = {tuple(entity["label"] for entity in row["entities"]) for row in rows}
    assert labels == {("model",), ("Hire", "count", "model")} and list(rows[0]["catalogue"]) == ["model"]


def label(entity, start, end, **more):
    return {"entity": entity, "startPos": start, "endPos": end, **more}


PORTS = {"name": "Port", "subLists": [{"canonicalForm": "Oslo", "list": ["OSL"]}, {"canonicalForm": "Oslo Torp"}]}


@pytest.fixture
def luis(saved):
    def convert(*utterances, **parts):
        rows = [{"text": text, "intent": "Fly", "entities": labels} for text, *labels in utterances]
        return converted(saved("app.json", {"luis_schema_version": "7.0.0", "utterances": rows, **parts}), "luis")

    return convert


def test_luis_ends_are_inclusive_and_count_utf16(luis):
    trip = label("Trip", 3, 12, children=[label("Stop::To", 6, 8), label("Port", 10, 12, role="via")])
    (row,), _ = luis(("🛫 to Rio osl", trip), closedLists=[PORTS], patterns=None, composites=None)
    assert marked(row) == [("Trip", "to Rio osl"), ("Stop", "Rio", "To"), ("Port", "osl", "Oslo", "via")]


def test_luis_lists_and_regexes_are_marked_where_they_match(luis):
    regexes = [{"name": "Flight", "regexPattern": r"(?<line>SK)\d+"}, {"name": "Bad", "regexPattern": "["}]
    utterances = (
        ("sk12 to oslo torp, not Oslofjord",),
        ("Oslo Nights", label("Film", 0, 10)),
        ("去奥斯陆吧 Bode\u0301",),
    )
    ports = PORTS | {"subLists": [*PORTS["subLists"], {"canonicalForm": "奥斯陆"}, {"canonicalForm": "Bodé"}]}
    rows, summary = luis(*utterances, closedLists=[ports], regex_entities=regexes)
    assert list(map(marked, rows)) == [
        [("Flight", "sk12"), ("Port", "oslo torp", "Oslo Torp")],
        [("Film", "Oslo Nights")],
        [("Port", "奥斯陆"), ("Port", "Bode\u0301", "Bodé")],
    ]
    assert 'Left out the regex "Bad"' in summary and as_lists(rows[0]["catalogue"])


def test_luis_entities_take_the_lists_of_their_features_and_children(luis):
    entities = [{"name": "Leg", "children": [{"name": "End", "features": [{"modelName": "Port"}]}]}]
    composites = [{"name": "From", "children": ["Port"]}, {"name": "Pair", "children": ["Port", "number"]}]
    utterances = ("osl", label("End", 0, 2)), ("osl", label("From", 0, 2)), ("2 to osl", label("Pair", 0, 7))
    rows, _ = luis(*utterances, closedLists=[PORTS], entities=entities, composites=composites)
    assert list(map(marked, rows)) == [
        [("End", "osl", "Oslo")],
        [("From", "osl", "Oslo")],
        [("Pair", "2 to osl"), ("Port", "osl", "Oslo")],
    ]


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        ("^[[this]is] a form^", {"this is a form", "is a form", "a form"}),
        ("(a | the) seat[s]", {"a seat", "a seats", "the seat", "the seats"}),
        (r"go \(now\) [please] [?]", {"go (now)", "go (now) please", "go (now) ?", "go (now) please ?"}),
    ],
)
def test_luis_optional_and_alternative_parts(luis, pattern, texts):
    rows, _ = luis(patterns=[{"pattern": pattern, "intent": "None"}])
    assert {row["text"] for row in rows} == texts and rows[0]["intent"] == "out_of_scope"


def test_luis_patterns_take_roles_and_the_examples_words(luis):
    patterns = [{"pattern": one, "intent": "Fly"} for one in ("{Port:to} with {Pet}", "(broken")]
    rows, summary = luis(("my cat", label("Pet", 3, 5)), closedLists=[PORTS], patterns=patterns)
    assert len(rows) == 4 and """pattern '(broken': it lacks a ")\"""" in summary
    assert all(row["entities"][0]["role"] == "to" and marked(row)[1] == ("Pet", "cat") for row in rows[1:])


def test_rows_grow_no_faster_than_the_templates(luis):
    patterns = [{"pattern": f"{number} " + "(a|b|c) [{Port}] " * 30, "intent": "Fly"} for number in range(100)]
    rows, _ = luis(closedLists=[PORTS], patterns=patterns)
    assert len(rows) == 300


def clu_project(*utterances, entities=(), **more):
    return {"metadata": {"language": "en-us"}, "assets": {"utterances": utterances, "entities": entities}, **more}


def said(text, *labels, **more):
    entities = [{"category": name, "offset": offset, "length": length} for name, offset, length in labels]
    return {"text": text, "intent": "Light", "entities": entities, **more}


def test_clu_languages_splits_and_components(saved):
    synonyms = [{"language": "en-us", "values": ["den"]}, {"language": "fr", "values": ["salon"]}]
    room = {"category": "Room", "list": {"sublists": [{"listKey": "lounge", "synonyms": synonyms}]}}
    bulb = {"category": "Bulb", "regex": {"expressions": [{"regexPattern": r"E\d\d", "language": "en-us"}]}}
    utterances = (
        said("den off", dataset="Test"),
        said("💡💡 E27 den", ("Room", 9, 3), dataset="Train"),
        said("le salon E27", ("Room", 3, 5), language="fr", intent="None"),
    )
    path = saved("project.json", clu_project(*utterances, entities=[room, bulb]))
    rows = arnlu.convert(path, "clu")
    assert list(map(marked, rows)) == [[], [("Bulb", "E27"), ("Room", "den", "lounge")], [("Room", "salon", "lounge")]]
    assert [row["split"] for row in rows] == ["test", "train", "train"] and rows[2]["intent"] == "out_of_scope"
    english, french = (row["catalogue"]["Room"] for row in arnlu.convert(path, "clu", split="train"))
    assert (english[0]["synonyms"], french[0]["synonyms"]) == (["den"], ["salon"])


def test_clu_counts_as_its_file_says_and_reads_a_list_of_utterances(saved):
    project = clu_project(said("💡 den", ("Room", 2, 3)), stringIndexType="UnicodeCodePoint")
    for content in (project, [said("💡 den", ("Room", 3, 3))]):
        assert marked(arnlu.convert(saved("project.json", content), "clu")[0]) == [("Room", "den")]


@pytest.mark.parametrize("language", ["en", "de", "es", "fr", "zh", "fi"])
def test_every_built_in_type_has_values(language):
    for kind in [*builtin_types._table()["kinds"], builtin_types.FREE_TEXT]:
        values = builtin_types.sample_values(kind, language, 10, Random(0))
        assert len(values) == 10 and len(set(values)) > 1, kind


@pytest.mark.parametrize("pattern", [r"\d{3}-[^a-z\d]?\w+", "(a|bc)*?x.", r"[\u4e00-\u9fff]{2}", r"(?<n>\d)\s\D"])
def test_samples_of_a_pattern_match_it(pattern):
    samples = sample_matches(pattern, 20, Random(1))
    assert len(samples) == 20 and all(re.fullmatch(pattern.replace("?<n>", ""), text) for text in samples)


@pytest.mark.parametrize("pattern", ["a{999999}", "((){9999}){9999}", r"\p{L}+"])
def test_a_pattern_that_is_out_of_reach_gives_no_samples(pattern):
    assert sample_matches(pattern, 2, Random(1)) == []


GOOD_ZIP = zipped(agent(phrase("hello there")), zipfile.ZIP_STORED)


@pytest.mark.parametrize(
    ("format", "name", "content", "message"),
    [
        ("lex", "a.zip", GOOD_ZIP, "no BotLocale.json.*\n.*--from dialogflow"),
        ("luis", "a.zip", GOOD_ZIP, "it is a zip.*\n.*--from dialogflow"),
        ("dialogflow", "a.zip", zipped(locale("en_US")), "no agent.json.*\n.*--from lex"),
        ("dialogflow", "a.zip", zipped({"intents/a/trainingPhrases/en.json": {}}), "Dialogflow CX"),
        ("dialogflow", "a.zip", GOOD_ZIP[:-30], "not a complete zip"),
        ("dialogflow", "a.zip", GOOD_ZIP.replace(b"hello", b"jello"), "usersays_en.json is damaged"),
        ("dialogflow", "a.zip", zipped(agent(), zipfile.ZIP_BZIP2), "another method"),
        ("dialogflow", "a.zip", zipped(agent() | {"intents/a_b.json": "{"}), "a.zip/intents/a_b.json: not valid JSON"),
        ("dialogflow", "a.zip", zipped(agent() | {"intents/c_usersays_en.json": []}), 'no "c.json" beside it'),
        ("dialogflow", "a_usersays_en.json", [phrase("hi")], "give the whole export"),
        ("lex", "bot.json", {"metadata": {"importType": "LEX"}}, "Lex V1"),
        ("lex", "Pizza_1_Export.json", {"metadata": {"importType": "LEX"}}, "Lex V1"),
        ("clu", "a.json", {"luis_schema_version": "7.0.0"}, "--from luis"),
        ("luis", "a.json", clu_project(projectFileVersion="1"), "--from clu"),
        ("luis", "a.json", {"luis_schema_version": "1.3.0", "utterances": []}, "counts words"),
        ("luis", "a.json", [{"text": "hi", "intent": "a", "entities": [label("E", 0, 2)]}], '"E" at 0 with length 3'),
        ("luis", "a.json", [said("hi", ("E", 0, 2))], "--from clu"),
        ("clu", "a.json", [said("💡", ("E", 0, 1))], "does not fit"),
        ("clu", "a.json", clu_project(stringIndexType="TextElements_v8"), "TextElements_v8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(saved, format, name, content, message):
    with pytest.raises(arnlu.ArnluError, match=message):
        arnlu.convert(saved(name, content), format)


def test_a_zip_is_bounded_and_never_unpacked(saved, monkeypatch, tmp_path):
    path = saved("a.zip", zipped(agent(phrase("hi")) | {"../outside.json": " " * 5000}))
    assert len(arnlu.convert(path, "dialogflow")) == 1
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 4000)
    with pytest.raises(arnlu.ArnluError, match="over the limit for a zip"):
        arnlu.convert(path, "dialogflow")


def test_the_oldest_dialogflow_intents_have_only_templates(saved):
    files = {
        "agent.json": {"language": "en"},
        "intents/add.json": {"name": "add", "templates": ["add @fruit:kind ", "more please"]},
        "intents/go.json": {"name": "go", "templates": ["go @fruit"], "userSays": [phrase("go on")]},
        "entities/fruit.json": {"name": "fruit", "entries": [{"value": "figs", "synonyms": ["figs"]}]},
    }
    rows = arnlu.convert(saved("agent.zip", zipped(files)), "dialogflow")
    expected = {"more please": [], "go on": [], "add figs": [("kind", "figs")]}
    assert {row["text"]: marked(row) for row in rows} == expected

import gzip

import pytest

from arnlu.errors import InputError
from arnlu.values import lists
from arnlu.values.catalogue import Entry
from arnlu.values.lists import read_entries, read_lists

LONDON = Entry("London", ("the big smoke", "Londinium"), 50)


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        data = content.encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.json",
            '\ufeff{"city": ["Leeds", {"value": "London", "synonyms": ["the big smoke", "Londinium"], "weight": 50}],'
            ' "stars": [4, " "]}',
        ),
        (
            "a.toml",
            'city = ["Leeds", {value = "London", synonyms = ["the big smoke", "Londinium"], weight = 50}]\nstars = [4]',
        ),
        ("a.csv", "value,label,synonyms,weight\nLeeds,city,,\nLondon,city,the big smoke|Londinium,50\n4,stars\n"),
        (
            "A.CSV.gz",
            "\ufeffPlaces\r\n\r\nSlot;Name;Notes;Synonyms;Count\r\ncity; Leeds ;x;;\r\n;;;;\r\n"
            'city;London;;"the big smoke, Londinium";5.00E+01\r\nstars;4;;;\r\n',
        ),
        (
            "a.tsv",
            "value\tlabel\tsynonym 1\tsynonym 2\tweight\n"
            "Leeds\tcity\nLondon\tcity\tthe big smoke\tLondinium\t50\n4\tstars",
        ),
    ],
)
def test_every_labelled_format_gives_the_same_lists(saved, name, content):
    assert read_lists(saved(name, content)) == {"city": ["Leeds", LONDON], "stars": ["4"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Washington, DC\n#1 Hits\n0142\n[redacted]\n"),
        ("glossary", "\ufeff Washington, DC \r\n\r\n#1 Hits\t\r\n0142\r[redacted]"),
        ("a.json", '["Washington, DC", "#1 Hits", "0142", "[redacted]"]'),
        ("a.csv", 'value\n"Washington, DC"\n#1 Hits\n0142\n[redacted]\n'),
    ],
)
def test_entries_without_labels_are_kept_as_written(saved, name, content):
    assert read_lists(saved(name, content)) == {None: ["Washington, DC", "#1 Hits", "0142", "[redacted]"]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Leeds\nYork\n", 'Add the header "value"'),
        ("a.csv", "value\nWashington, DC\n", "line 2: the row has 2 cells"),
        ("a.csv", "value,weight\nLeeds,many\n", "line 2: the weight 'many'"),
        ("a.csv", 'value,weight\nLeeds,"1,5"\n', "line 2: the weight '1,5'"),
        ("a.csv", "value,weight\nLeeds,0\n", "above 0"),
        ("a.csv", "value,weight\nLeeds,inf\n", "above 0"),
        ("a.csv", "value,weight\nShell,2\nBP,3\nTotal,5\n", "line 4: the row holds the sum"),
        ("a.json", '[{"value": " "}]', 'empty "value"'),
        ("a.csv", "value,label\n,city\n", "line 2: the row has no value"),
        ("a.csv", 'value\n"Leeds\n', r"Check the row's quotes\.$"),
        ("a.txt", "Leeds\nZürich\n".encode("cp1252"), "(?s)line 2: .*Save the file as UTF-8"),
        ("a.txt", "Leeds\n".encode("utf-16"), "Save the file as UTF-8"),
        ("a.txt", "Leeds\n" + "x" * 257, "line 2: .* the limit is 256"),
        ("a.txt", "Leeds\tcity\n", r"must end in \.json"),
        ("a.cfg", 'city = ["Leeds"]\n', r"must end in \.json"),
        ("a.txt", '{"city": ["Leeds"]}', r"must end in \.json"),
        ("a.txt", "\n \n", "has no entries"),
        ("a.json", '{"city": ["Leeds"], "city": ["York"]}', '"city" is given twice'),
        ("a.json", '{"city": "Leeds"}', "does not hold lists of values"),
        ("a.json", '{"city": [{"value": "Leeds", "weight": -1}]}', "does not hold lists of values"),
        ("a.json", "[" * 100_000, "does not hold lists of values"),
        ("a.toml", "city = [", "does not hold lists of values"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_list_gets_one_clear_message(saved, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read_entries(saved(name, content))
    assert name in str(caught.value)
    assert "--" not in str(caught.value).partition("\n")[2]


def test_entries_above_a_word_that_looks_like_a_header_are_not_lost(saved):
    with pytest.raises(InputError):
        read_lists(saved("a.csv", "Excel\nWord\nOutlook\n"))


def test_a_missing_file_and_the_limits(saved, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Cannot read"):
        read_lists(tmp_path / "none.txt")
    monkeypatch.setattr(lists, "MAX_ENTRIES", 2)
    monkeypatch.setattr(lists, "_MAX_DOCUMENT_CHARACTERS", 5)
    with pytest.raises(InputError, match="more than 2 values"):
        read_lists(saved("a.txt", "a\nb\nc\n"))
    with pytest.raises(InputError, match="over the limit"):
        read_lists(saved("a.json", '["Leeds"]'))

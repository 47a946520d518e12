import csv
import gzip

import pytest
from helpers import marked_row, phrases, write_rows

import arnlu

CLEAN = 'id,text,label\n007,NA,null\n2,"wake me, at [time : 9:30] in [city:Zürich]",7\n3,[laughter] at [00:15],1e3\n'
EXPECTED = [
    {"id": "007", "text": "NA", "intent": "null", "entities": []},
    {
        "id": "2",
        "text": "wake me, at 9:30 in Zürich",
        "intent": "7",
        "entities": [{"start": 12, "end": 16, "label": "time"}, {"start": 20, "end": 26, "label": "city"}],
    },
    {"id": "3", "text": "[laughter] at [00:15]", "intent": "1e3", "entities": []},
]


def delimited(delimiter):
    return "".join(delimiter.join(cells) + "\n" for cells in csv.reader(CLEAN.splitlines()))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("id,text,label", " ID , Text ,LABEL"),
        "Text\n\nExported; by hand, today\n" + CLEAN,
        "sep=;\n" + delimited(";"),
        delimited("\t"),
        CLEAN + "Total,,3\n",
        CLEAN.replace("ü", "u\u0308").replace(" : ", "\xa0:\xa0"),
        CLEAN.replace("\n3,", "\nid,text,label\n3,").rstrip(),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_records(saved, content):
    assert arnlu.convert(saved("rows.csv", content), "csv") == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(saved, encoding):
    path = saved("rows.csv.gz", gzip.compress(CLEAN.encode(encoding)))
    with pytest.raises(
        arnlu.ArnluError, match=rf"line {3 if encoding == 'cp1252' else 1}: .*not utf-8.*\n.*--encoding"
    ):
        arnlu.convert(path, "csv")
    assert arnlu.convert(path, "csv", encoding=encoding) == EXPECTED


def test_columns_are_mapped_and_others_pass_through(saved):
    path = saved("a.csv", 'What they said;Text;Call;turn;state\nhello [a : b];x;c1;01;"{""a"": 1}"\n')
    rows = arnlu.convert(path, "csv", columns={"text": "what they SAID", "dialogue": "Call"}, markup=False)
    assert rows == [{"text": "hello [a : b]", "Text": "x", "dialogue": "c1", "turn": 1, "state": {"a": 1}}]


def test_a_table_with_no_markup_is_unlabelled(saved):
    assert arnlu.convert(saved("a.csv", "text\na\n"), "csv") == [{"text": "a"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "no header with a column named"),
        ("text,label\nhello, there,x\n", "line 2: the row has 3 cells, and the header has 2"),
        ('title\ntext,label\na,x\n"open,x\nb,y\n', "line 4: not a valid table"),
        ('text\tlabel\n"open\tx\nshut"\ty\n', "line 2: not a valid table: a quote that opens here"),
        ("id,text\n1,a\nTotal: 1\n", "line 3: the row has 1 cells"),
        ("text,Text\na,b\n", 'two columns are named "text"'),
        ("utterance,sentence\na,b\n", "could be the text"),
        ("text,turn\na,first\n", 'line 2: the "turn" cell is not a whole number'),
        ('text,entities\na,"[{""start"":0,""end"":4,""label"":""x""}]"\n', "line 2: entity 0 ends at 4"),
        ("text,label\n,a\n", 'the column "text" has no values'),
        ("text,label\n", "No rows came from"),
    ],
)
def test_a_faulty_table_is_explained_and_old_output_kept(saved, refused, content, message):
    out = saved("out.jsonl", "old")
    assert message in refused("convert", "--from", "csv", saved("a.csv", content), "-o", out)
    assert out.read_text() == "old"


def test_quotes_can_be_just_text(saved):
    assert (
        arnlu.convert(saved("a.tsv", 'text\tlabel\n"Hi" he said\tx\n'), "tsv", quotes=False)[0]["text"]
        == '"Hi" he said'
    )


def test_csv_output_runs_no_formula_and_reads_back_whole(tmp_path, cli):
    texts = ["=1+1", "+44 20", "-x", "@a", "\t=1", " =1", "'=1", "a;=1", "two\nlines", "it's"]
    rows = [{"text": text, "=name": "x", "entities": [{"start": 0, "end": 2, "label": "-L"}]} for text in texts]
    cli("convert", write_rows(tmp_path / "in.jsonl", rows), "-o", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        assert not [cell for line in csv.reader(file) for cell in line if cell.lstrip().startswith(tuple("=+-@"))]
    assert '"a;=1"' in (tmp_path / "out.csv").read_text()
    back = arnlu.convert(tmp_path / "out.csv", "csv")
    assert [(row["text"], row["entities"]) for row in back] == [(row["text"], row["entities"]) for row in rows]


def test_conll_output_carries_the_transferred_labels(tmp_path, cli):
    rows = [
        marked_row("Pay {$40} to {Bank of {New York}}.", "pay forty dollars to bank of new york"),
        {"text": "Europe's best", "entities": [{"start": 0, "end": 6, "label": "a place"}]},
        marked_row("{gone}", ""),
    ]
    result = cli("convert", write_rows(tmp_path / "in.jsonl", rows), "--to", "conll", "-o", tmp_path / "out")
    assert "1 entities that overlap" in result.stderr
    assert "1 rows with no token" in result.stderr
    assert list(map(phrases, arnlu.convert(tmp_path / "out", "conll"))) == [
        [("L0", "forty dollars"), ("L1", "bank of new york")],
        [("a_place", "Europe")],
    ]

"""One format as different tools and corpora write it."""

import json

import h5py
import numpy as np
import pytest
from helpers import phrases

import arnlu


def conllu(*tokens):
    return "".join("\t".join([index, form, *"_______", misc]) + "\n" for index, form, misc in tokens)


@pytest.mark.parametrize(
    "content",
    [
        "fly O\nSan Remo B-LOC\nnow O\n",
        "fly\tO\nSan Remo\tB-LOC\nnow\tO\n",
        "fly VB B-VP O\nSan Remo NN B-NP B-LOC\nnow RB B-ADVP O\n",
        "0 fly O\n1 San B-LOC\n2 Remo I-LOC\n3 now O\n",
        "# text = I said O\n1\tfly\tO\t-\n2\tSan\tB-LOC\tann\n3\tRemo\tI-LOC\tann\n4\tnow\tO\t-\n",
        "#\tsource\n1\tfly\tO\tO\n2\tSan\tB-LOC\tO\n3\tRemo\tI-LOC\tB-LOC\n4\tnow\tO\tO\n",
        "s7 fly O\ns7 San B-LOC\ns7 Remo I-LOC\ns7 now O\n",
        "doc 1 fly VB O\ndoc 2 San NN B-LOC\ndoc 3 Remo NN I-LOC\ndoc 4 now RB O\n",
        "41\tfly\tO\n42\t \tO\n43\tSan\tB-LOC\n44\tRemo\tI-LOC\n45\tnow\tO\n",
        "O\tfly\nB-LOC\tSan\nI-LOC\tRemo\nO\tnow\n",
        "fly\tO\nSan\tB-LOC\n \tI-LOC\nRemo\tI-LOC\n\tO\nnow\tO\n",
        "fly VB O\n  SP O\nSan NN B-LOC\nRemo NN I-LOC\nnow RB O\n",
        "  fly O\n  San B-LOC\n  Remo I-LOC\n  now O\n",
        conllu(("1", "fly", "_"), ("2", "San", "NE=B-LOC"), ("3", "Remo", "a=b|NE=I-LOC"), ("4", "now", "_")),
    ],
)
def test_conll_layouts_give_the_same_row(saved, content):
    (row,) = arnlu.convert(saved("a.conll", content), "conll")
    assert (row["text"], phrases(row)) == ("fly San Remo now", [("LOC", "San Remo")])


def test_conllu_gives_the_text_as_it_is_written(saved):
    tokens = ("1-2", "zum", "_"), ("1", "zu", "_"), ("2", "dem", "_"), ("2.1", "x", "_"), ("3", "Zoo", "SpaceAfter=No")
    path = saved("a.conllu", "# sent_id = s1\n# intent = go\n" + conllu(*tokens, ("4", "!", "_")))
    assert arnlu.convert(path, "conll") == [{"id": "s1", "text": "zum Zoo!", "intent": "go"}]


def test_conll_columns_are_printed_and_can_be_chosen(saved, tmp_path):
    path = saved("a.conll", "1 CD B-N\n2 CD I-N\n")
    assert "tokens from column 2 of 3" in str(arnlu.convert_file(path, tmp_path / "o", "conll"))
    assert phrases(arnlu.convert(path, "conll", columns={"text": "1"})[0]) == [("N", "1 2")]
    assert arnlu.convert(saved("b.conll", "7 CD O\ndays NN O\n"), "conll")[0]["text"] == "7 days"


@pytest.mark.parametrize(
    "content",
    [
        "nlu:\n- intent: a\n  examples: |\n    - one\nnlu:\n- intent: b\n  examples: |\n    - two\n",
        "nlu:\n- intent: a\n  examples: |\n    - one\n---\nnlu:\n- intent: b\n  examples: |-\n    - two\n",
        'nlu:\n- intent: a\n  examples: "- one\\n"\n- intent: b\n  examples: "# x\\n- two"\n',
        "nlu:\n- intent: a\n  examples: |\n    # - no\n    - one\n    -\n- intent: c\n- intent: b\n  examples: [two]\n",
    ],
)
def test_rasa_layouts_give_the_same_rows(saved, content):
    rows = arnlu.convert(saved("nlu.yml", content), "rasa")
    assert [(row["intent"], row["text"]) for row in rows] == [("a", "one"), ("b", "two")]


@pytest.mark.parametrize(
    ("text", "annotated", "expected"),
    [
        ("明日の明日に起こして", "明日の [date : 明日] に起こして", (3, 5)),
        ("播放 hey jude吧", "播放 [song : hey jude] 吧", (3, 11)),
        ("olly, play jazz", "olly play [genre : jazz]", (11, 15)),
    ],
)
def test_massive_keeps_the_spacing_of_utt(saved, text, annotated, expected):
    (row,) = arnlu.convert(saved("a.jsonl", {"id": 1, "intent": "x", "utt": text, "annot_utt": annotated}), "massive")
    assert (row["text"], [(entity["start"], entity["end"]) for entity in row["entities"]]) == (text, [expected])


@pytest.mark.parametrize(
    "content",
    [
        "ID\tNormalized Text\tNORMALIZED-NER\nx\tin may\t[['DATE', 3, 3]]\n",
        '"id"\t"normalized_text"\t"normalized_ner"\n"x"\t"in may"\t"[[\'DATE\', 3, 3]]"\n',
        "id,normalized_text,normalized_ner\nx,in may,\"[['DATE', 3, 3]]\"\n",
    ],
)
def test_slue_as_a_spreadsheet_saves_it(saved, content):
    path = saved("a.tsv", content)
    (row,) = arnlu.convert(path, "slue")
    assert (row["id"], phrases(row)) == ("x", [("DATE", "may")])


def manifest(*entries):
    return "\n".join(map(json.dumps, entries))


def test_nemo_ids_are_distinct_and_still_join(saved):
    def entries(root, **fields):
        return ({"audio_filepath": f"{root}/{name}.wav", **fields} for name in ("ann/wav/1", "bo/wav/1", "bo/wav/2"))

    gold = saved("gold.json", manifest(*entries("/a", text="x")))
    rows = arnlu.convert(gold, "nemo", hypotheses=saved("asr.json", manifest(*entries("/b/c", pred_text="y"))))
    assert [(row["id"], row["asr"]) for row in rows] == [("ann/wav/1", "y"), ("bo/wav/1", "y"), ("2", "y")]
    twice = [saved(name, {"audio_filepath": "/a/1.wav"}) for name in ("a.json", "b.json")]
    assert [row["id"] for row in arnlu.convert(twice, "nemo")] == ["1", "1#2"]


@pytest.mark.parametrize("placeholders", [{"text": "-", "label": "infer"}, {"text": "", "label": ""}])
def test_nemo_placeholders_are_no_labels(saved, placeholders):
    path = saved("a.json", {"audio_filepath": "/a.wav", **placeholders})
    assert arnlu.convert(path, "nemo") == [{"id": "a", "audio": "/a.wav"}]


def test_each_dstc11_speaker_reads_a_dialogue_of_their_own(saved, tmp_path):
    names = [f"line_nr: 0 dialog_id: d.json turn_id: {turn}" for turn in (1, 3)]
    folder = saved("d/a.txt", "".join(f"{name} text: user: hi state:\n" for name in names)).parent
    for speaker in ("va", "vb"):
        with h5py.File(folder / f"{speaker}.hd5", "w") as file:
            for name in names:
                group = file.create_group(f"{speaker}_{name}")
                group["audio"] = np.zeros(16, np.int16)
                group.attrs["hyp"] = speaker
    rows = arnlu.convert(folder, "dstc11", audio_folder=tmp_path / "audio")
    assert [(row["id"], row["dialogue"], row["group"], row["text"], row["asr"]) for row in rows] == [
        (f"d-{speaker}-{turn}", f"d-{speaker}", "d", "hi", speaker) for speaker in ("va", "vb") for turn in (0, 1)
    ]
    assert len(list((tmp_path / "audio").iterdir())) == 4
    assert len({row["id"] for row in arnlu.convert(sorted(folder.glob("*.hd5")), "dstc11")}) == 4


def segments(*texts):
    return [{"start": 0, "text": text} for text in texts]


@pytest.mark.parametrize(
    ("kind", "content", "expected"),
    [
        ("whisper", segments(" Go on.", " Now."), "Go on. Now."),
        ("whisper", {"segments": segments(" Go on.", "Now.")}, "Go on. Now."),
        ("whisper", {"segments": segments("おはよう。", "元気")}, "おはよう。元気"),
        ("whisper", {"segments": segments("안녕", "하세요")}, "안녕 하세요"),
        ("whisper", {"chunks": segments(" Go", " on")}, "Go on"),
        ("whisper", {"text": " Go", "segments": [{"text": " Go", "no_speech_prob": float("nan")}]}, "Go"),
        ("whisper", {"transcription": segments("", " Rey", "kjavik", ".", " [BLANK_AUDIO]")}, "Reykjavik."),
        ("whisper", {"transcription": segments("Go", "on")}, "Go on"),
        ("whisper", b'{"transcription": [{"text": "\xe5\x8c"}, {"text": "\x97\xe4\xba\xac"}]}', "北京"),
        ("amazon", {"Transcript": [{"Content": "B.", "BeginOffsetMillis": 9}, {"Content": "A."}]}, "A. B."),
        ("ctm", "r 1 0 1 a\nr 1 * * <ALT_BEGIN>\nr 1 1 1 @\nr 1 * * <ALT>\nr 1 1 1 uh\nr 1 * * <ALT_END>\n", "a"),
        ("ctm", "r\t1\t0\t1\tSan Remo\t0.9\nr\t1\t1\t1\t<sil>\t1\n", "San Remo"),
        ("ctm", "r 1 0 1 北\nr 1 1 1 京\n", "北京"),
    ],
)
def test_a_recognisers_output_gives_its_transcript(saved, kind, content, expected):
    assert [row["asr"] for row in arnlu.convert(saved("r.json", content), kind)] == [expected]


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("conll", "San Remo B-LOC\nNew York B-LOC\nnow O\n", "line 3: the line has 2 columns, and most have 3"),
        ("conll", "a B-NP O\nb B-NP 0\nc B-VP O\n", 'line 2: "0" is not a tag'),
        ("conll", "a B-NP PER\nb I-NP PER\nc B-VP O\n", 'line 1: "PER" is not a tag'),
        ("rasa", "nlu:\n- intent: a\n  examples: [x]\n  intent: b\n", 'line 4: the entry has "intent" twice'),
        ("rasa", "nlu:\n- intent: a\n  examples: >\n    - x\n    - y\n", "this is not an example"),
        ("rasa", "nlu:\n- intent: a\n  example: [x]\n", 'needs an "intent" and its "examples"'),
        ("ctm", "r 0.5 0.2 word 0.9\n", "line 1: not a line of CTM"),
        ("ctm", "r 1 * * <ALT_BEGIN>\nr 1 0 1 a\n", "no <ALT_END>"),
        ("whisper", '{"text": "café"}'.encode("cp1252"), "not utf-8"),
        ("kaldi", "```\na b\n```\n", "code fence"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_cannot_be_known_is_refused(saved, refused, kind, content, message):
    assert message in refused("convert", "--from", kind, saved("file", content), "-o", "-")

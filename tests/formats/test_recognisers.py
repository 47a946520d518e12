"""Each vendor's shapes, written by hand after its documentation."""

import json

import pytest
from exports import converted

import arnlu
from arnlu.formats import Options, read_json
from arnlu.formats.recognisers import Alternative, Segment, TimedWord, transcript_format
from arnlu.records import Row

# One call, which every vendor writes in its own way: text, start, end, confidence and speaker.
CALL = [("Pay", 0.0, 0.5, 0.75, 1), ("Oleg.", 0.5, 1.0, 0.5, 1), ("Yes.", 2.0, 2.5, 1.0, 2)]
TEXT = "Pay Oleg. Yes."


def words(row):
    Row(row, None, 1).hypotheses()  # refuses what a model could not read
    return [
        (row["asr"][word["start"] : word["end"]], *word.get("time", (None, None)), word.get("confidence"))
        for word in row.get("asr_words", ())
    ]


def lines(*messages):
    return "\n".join(json.dumps(message, indent=1) for message in messages)


def deepgram(call, **more):
    listed = [
        {"word": text.lower().strip("."), "punctuated_word": text, "start": start, "end": end, "confidence": sure}
        | ({"speaker": who} if who else {})
        for text, start, end, sure, who in call
    ]
    return {"alternatives": [{"transcript": " ".join(word[0] for word in call), "words": listed, **more}]}


def assemblyai(call):
    return [
        {"text": text, "start": 1000 * start, "end": 1000 * end, "confidence": sure, "speaker": str(who)}
        for text, start, end, sure, who in call
    ]


def google(call, keys=("startTime", "endTime", "speakerTag"), time="{}s".format, tagged=True):
    return [
        {"word": text, keys[1]: time(end), "confidence": sure}
        | ({keys[0]: time(start)} if start else {})
        | ({keys[2]: str(who) if "abel" in keys[2] else who} if tagged else {})
        for text, start, end, sure, who in call
    ]


def result(transcript, listed=(), **more):
    return {"alternatives": [{"transcript": transcript, "words": listed}], **more}


def azure(call, text_key, offset_key, duration_key, unit, confidence_key="confidence"):
    return [
        {text_key: text, offset_key: start * unit, duration_key: (end - start) * unit, confidence_key: sure}
        for text, start, end, sure, _ in call
    ]


def speechmatics(call):
    for text, start, end, sure, who in call:
        said = {"confidence": sure, "speaker": f"S{who}"}
        time = {"start_time": start, "end_time": end}
        yield {"type": "word", "alternatives": [{"content": text.strip("."), **said}], **time}
        if text.endswith("."):
            yield {"type": "punctuation", "is_eos": True, "alternatives": [{"content": ".", **said}], **time}


def revai(call):
    for text, start, end, sure, _ in call:
        yield {"type": "text", "value": text.strip("."), "ts": start, "end_ts": end, "confidence": sure}
        yield from ({"type": "punct", "value": mark} for mark in (". " if text.endswith(".") else " "))


def amazon(call):
    for text, start, end, sure, _ in call:
        said = [{"content": text.strip("."), "confidence": str(sure)}]
        yield {"type": "pronunciation", "start_time": str(start), "end_time": str(end), "alternatives": said}
        if text.endswith("."):
            yield {"type": "punctuation", "alternatives": [{"content": ".", "confidence": "0.0"}]}


def utterance(call, role, **more):
    items = [
        {"Content": text, "BeginOffsetMillis": 1000 * start, "EndOffsetMillis": 1000 * end, "Confidence": sure}
        for text, start, end, sure, _ in call
    ]
    return {"ParticipantRole": role, "Transcript": " ".join(word[0] for word in call), "Items": items, **more}


def whisper(call, key):
    return [{"word": f" {text}", "start": start, "end": end, key: sure} for text, start, end, sure, _ in call]


TURNS = {1: CALL[:2], 2: CALL[2:]}
SAID = {1: "Pay Oleg.", 2: "Yes."}
MARKS = list(speechmatics(CALL))
FILES = {
    "deepgram": {"results": {"channels": [deepgram(CALL)], "utterances": [{"transcript": TEXT}]}},
    "deepgram channels": {"results": {"channels": [deepgram(CALL[2:]), deepgram(CALL[:2])]}},
    "deepgram live": lines(
        {"type": "SpeechStarted", "channel": [0, 1]},
        {"type": "Results", "channel": deepgram(CALL[:1]), "is_final": False},
        {"type": "Results", "channel": deepgram(CALL[:2]), "is_final": True},
        {"type": "Results", "channel": deepgram([]), "is_final": True},
        {"type": "Results", "channel": deepgram(CALL[2:]), "is_final": False},
        {"type": "Metadata"},
    ),
    "assemblyai": {"status": "completed", "text": TEXT, "words": assemblyai(CALL), "utterances": assemblyai(CALL)},
    "assemblyai channels": {
        "status": "completed",
        "words": [word | {"channel": word["speaker"]} for word in assemblyai(CALL)],
    },
    "assemblyai live": [
        {"type": "Begin"},
        {"type": "Turn", "turn_order": 0, "end_of_turn": False, "transcript": "", "words": assemblyai(CALL[:1])},
        {"type": "Turn", "turn_order": 0, "end_of_turn": True, "transcript": "pay oleg", "words": assemblyai(CALL[:2])},
        {"type": "Turn", "turn_order": 0, "end_of_turn": True, "transcript": SAID[1], "words": assemblyai(CALL[:2])},
        {"type": "Turn", "turn_order": 1, "end_of_turn": True, "transcript": SAID[2], "words": assemblyai(CALL[2:])},
    ],
    "google speakers": {
        "results": [
            *(result(SAID[who], google(turn, tagged=False), channelTag=1) for who, turn in TURNS.items()),
            {"alternatives": [{"words": google(CALL)}]},
        ]
    },
    "google operation": {
        "name": "1",
        "done": True,
        "response": {"results": [result(SAID[1]), result(" Yes.", google(CALL))]},
    },
    "google live": lines(
        {"results": [result("pay", stability=0.9), result(" all", stability=0.01)]},
        {"results": [result(SAID[1], google(CALL[:2]), isFinal=True)]},
        {"results": [result(" yet", stability=0.01)]},
        {"results": [result(" Yes.", google(CALL), isFinal=True)]},
    ),
    "google v2": {
        "results": {
            "gs://bucket/a.wav": {
                "inlineResult": {
                    "transcript": {
                        "results": [
                            result(SAID[who], google(turn, ("startOffset", "endOffset", "speakerLabel")))
                            for who, turn in TURNS.items()
                        ]
                    }
                }
            }
        }
    },
    "google sdk": [
        result(
            TEXT,
            google(
                CALL,
                ("start_time", "end_time", "speaker_tag"),
                lambda time: {"seconds": str(int(time)), "nanos": int(time % 1 * 1e9)},
            ),
        )
    ],
    "azure batch": {
        "duration": "PT2.5S",
        "recognizedPhrases": [
            {
                "channel": who,
                "offsetInTicks": turn[0][1] * 1e7,
                "durationInTicks": 1e7,
                "nBest": [
                    {
                        "display": SAID[who],
                        "words": [{"word": "lexical"}],
                        "displayWords": azure(turn, "displayText", "offsetInTicks", "durationInTicks", 1e7),
                    }
                ],
            }
            for who, turn in reversed(TURNS.items())
        ],
    },
    "azure sdk": lines(
        {"Text": "pay", "Offset": 0, "Duration": 5},
        *(
            {
                "RecognitionStatus": "Success",
                "SpeakerId": f"Guest-{who}",
                "NBest": [
                    {"Display": SAID[who], "Words": azure(turn, "Word", "Offset", "Duration", 1e7, "Confidence")}
                ],
            }
            for who, turn in TURNS.items()
        ),
        {"RecognitionStatus": "EndOfDictation", "Offset": 3e7, "Duration": 0},
    ),
    "azure fast": {
        "combinedPhrases": [{"text": TEXT}],
        "phrases": [
            {
                "speaker": who,
                "text": SAID[who],
                "words": azure(turn, "text", "offsetMilliseconds", "durationMilliseconds", 1000),
            }
            for who, turn in TURNS.items()
        ],
    },
    "speechmatics": {"results": MARKS},
    "speechmatics live": lines(
        {"message": "RecognitionStarted"},
        {"message": "AddPartialTranscript", "results": MARKS[:1]},
        {"message": "AddTranscript", "results": MARKS[:2]},
        {"message": "AddTranscript", "results": MARKS[2:]},
        {"message": "EndOfTranscript"},
    ),
    "revai": {"monologues": [{"speaker": who, "elements": list(revai(turn))} for who, turn in TURNS.items()]},
    "revai live": lines(
        {"type": "connected"},
        {"type": "partial", "elements": [{"type": "text", "value": "pay"}]},
        *({"type": "final", "speaker_id": who, "elements": list(revai(turn))} for who, turn in TURNS.items()),
    ),
    "amazon": {
        "results": {
            "transcripts": [{"transcript": TEXT}],
            "items": list(amazon(CALL)),
            "speaker_labels": {
                "segments": [
                    {"speaker_label": f"spk_{who}", "items": list(amazon(turn))} for who, turn in TURNS.items()
                ]
            },
        }
    },
    "amazon channels": {
        "results": {
            "transcripts": [{"transcript": "Yes. Pay Oleg."}],
            "channel_labels": {
                "channels": [{"channel_label": f"ch_{who}", "items": list(amazon(TURNS[who]))} for who in (2, 1)]
            },
        }
    },
    "amazon analytics stream": [
        {"UtteranceEvent": utterance(CALL[:1], "AGENT", IsPartial=True)},
        {"UtteranceEvent": utterance(CALL[2:], "CUSTOMER", IsPartial=False)},
        {"CategoryEvent": {"MatchedCategories": []}},
        {"UtteranceEvent": utterance(CALL[:2], "AGENT", IsPartial=False)},
    ],
    "azure v2": {
        "AudioFileResults": [
            {
                "SegmentResults": [
                    {
                        "ChannelNumber": None,
                        "NBest": [
                            {
                                "Display": SAID[who],
                                "Words": azure(TURNS[who], "Word", "Offset", "Duration", 1e7, "Confidence"),
                            }
                        ],
                    }
                ]
            }
            for who in (2, 1)
        ]
    },
    "whisper x": {
        "segments": [
            {"text": SAID[who], "speaker": who, "words": whisper(turn, "score")} for who, turn in TURNS.items()
        ]
    },
    "whisper segments": {
        "text": f" {TEXT}",
        "segments": [{"text": f" {SAID[who]}", "words": whisper(turn, "probability")} for who, turn in TURNS.items()],
    },
    "whisper tuples": [
        {
            "start": 0,
            "text": SAID[who],
            "speaker": who,
            "words": [[start, end, text, sure] for text, start, end, sure, _ in turn],
        }
        for who, turn in TURNS.items()
    ],
    "vosk": lines({"partial": "pay"}, *({"text": SAID[who], "result": whisper(TURNS[who], "conf")} for who in TURNS)),
    "ctm": "".join(f"call 1 {start} {end - start} {text} {sure} lex {who}\n" for text, start, end, sure, who in CALL),
}


@pytest.mark.parametrize("name", FILES)
def test_every_word_comes_once_with_its_time_and_its_speaker(saved, name):
    kind, path = name.split()[0], saved("call.json", FILES[name])
    (row,) = arnlu.convert(path, kind)
    assert (row["id"], row["asr"]) == ("call", TEXT)
    assert [(text.strip("."), *rest) for text, *rest in words(row)] == [
        (word[0].strip("."), *word[1:4]) for word in CALL
    ]
    turns = arnlu.convert(path, kind, turns=True)
    assert [(turn["id"], turn["group"], turn["asr"]) for turn in turns] == [
        (f"call-{who}", "call", said) for who, said in SAID.items()
    ]
    assert [word for turn in turns for word in words(turn)] == words(row)
    if name not in ("vosk", "whisper segments"):
        assert turns[0]["speaker"] != turns[1]["speaker"]


@pytest.mark.parametrize("name", FILES)
def test_another_vendors_file_is_refused(saved, name):
    path = saved("call.json", FILES[name])
    for kind in {other.split()[0] for other in FILES} - {name.split()[0]} | {"srt"}:
        with pytest.raises(arnlu.ArnluError, match=r"call\.json"):
            arnlu.convert(path, kind)


def test_the_message_names_the_right_format(saved, refused):
    path = saved("call.json", FILES["deepgram"])
    assert "looks like Deepgram's.\nGive --from deepgram" in refused("convert", "--from", "google", path, "-o", "-")
    assert "convert --from deepgram" in refused("convert", path, "-o", "-")


def only(saved, kind, content, **options):
    (row,) = arnlu.convert(saved("call.json", content), kind, **options)
    return row


def test_the_other_channel_does_not_break_into_a_sentence(saved):
    caller = [("four", 0, 1, 1, 0), ("two", 1.1, 2, 1, 0), ("thanks", 5, 6, 1, 0)]
    agent = [("mhm", 0.5, 0.9, 1, 0)]
    row = only(saved, "deepgram", {"results": {"channels": [deepgram(caller), deepgram(agent)]}})
    assert row["asr"] == "four two mhm thanks"
    assert [word["speaker"] for word in row["asr_words"]] == [0, 0, 1, 0]


def test_alternatives_are_cut_where_their_turns_are(saved):
    channel = deepgram(CALL, confidence=0.75)
    channel["alternatives"].append({"transcript": "Pay a leg. Yes.", "confidence": 0.5})
    path = saved("call.json", {"results": {"channels": [channel]}})
    (row,) = arnlu.convert(path, "deepgram")
    assert (row["nbest"], row["asr_scores"]) == (["Pay a leg. Yes."], [0.75, 0.5])
    first, second = arnlu.convert(path, "deepgram", turns=True)
    assert (first["nbest"], first["asr_scores"]) == (["Pay a leg."], [0.75, 0.5])
    assert ("nbest" in second, second["asr_scores"]) == (False, [1])


@pytest.mark.parametrize(
    ("kind", "content", "nbest", "scores"),
    [
        (
            "google",
            [{"alternatives": [{"transcript": "ab", "confidence": 0.75}, {"transcript": "ap"}]}, result(" cd")],
            ["ap cd"],
            [0.75, 0.25],
        ),
        (
            "azure",
            [
                {"NBest": [{"Display": "ab", "Confidence": 1}, {"Display": "ap", "Confidence": 0.5}]},
                {"NBest": [{"Display": "cd", "Confidence": 0.5}]},
            ],
            ["ap cd"],
            [0.75, 0.5],
        ),
        ("vosk", {"alternatives": [{"text": t, "confidence": 230.5} for t in (" ab cd", " ap")]}, ["ap"], [0.5, 0.5]),
        (
            "nemo",
            {"audio_filepath": "a", "pred_text": "ab cd", "beams": [["ab cd", -9], ["ap", -9]]},
            ["ap"],
            [0.5] * 2,
        ),
        (
            "ctm",
            "r 1 * * <ALT_BEGIN>\nr 1 0 1 ab\nr 1 * * <ALT>\nr 1 0 1 ap\nr 1 * * <ALT_END>\nr 1 1 1 cd",
            ["ap cd"],
            None,
        ),
        (
            "amazon",
            {
                "results": {
                    "transcripts": [],
                    "segments": [{"alternatives": [{"transcript": t} for t in ("ab cd", "ap")]}],
                }
            },
            ["ap"],
            None,
        ),
    ],
)
def test_alternatives_and_scores_are_kept(saved, kind, content, nbest, scores):
    row = only(saved, kind, content)
    assert (row["asr"], row["nbest"], row.get("asr_scores")) == ("ab cd", nbest, scores)


def timed(*found):
    return [{"word": text, "start": start, "end": end} for text, start, end in found]


@pytest.mark.parametrize(
    ("kind", "content", "text", "expected"),
    [
        (
            "openai",
            {"text": "Pay $25, Oleg.", "words": timed(("pay", 0, 1), ("twenty", 1, 2), ("five", 2, 3), ("oleg", 3, 4))},
            "Pay $25, Oleg.",
            [("Pay", 0, 1), ("$25", 1, 3), ("Oleg", 3, 4)],
        ),
        (
            "openai",
            {"text": "A: Hi you\nB: Hi", "segments": [{"text": "Hi you", "speaker": "A", "start": 1, "end": 2}]},
            "Hi you",
            [("Hi", 1, 2), ("you", 1, 2)],
        ),
        (
            "openai",
            lines({"type": "transcript.text.delta", "delta": "Hi"}, {"type": "transcript.text.done", "text": "Hi."}),
            "Hi.",
            [],
        ),
        (
            "whisper",
            {
                "segments": [
                    {"text": "in 2014 we", "words": [*timed(("in", 0, 1)), {"word": "2014"}, *timed(("we", 3, 4))]}
                ]
            },
            "in 2014 we",
            [("in", 0, 1), ("2014", 1, 3), ("we", 3, 4)],
        ),
        (
            "whisper",
            {"text": " Go on", "chunks": [{"text": " Go", "timestamp": [0, 1]}, {"text": " on", "timestamp": [1, 2]}]},
            "Go on",
            [("Go", 0, 1), ("on", 1, 2)],
        ),
        (
            "whisper",
            {
                "transcription": [
                    {
                        "text": " Oleg",
                        "tokens": [
                            {"text": token, "offsets": {"from": 500 * index, "to": 500 * index + 500}, "p": 1}
                            for index, token in enumerate(["[_BEG_]", " Ol", "eg"])
                        ],
                    }
                ]
            },
            "Oleg",
            [("Oleg", 0.5, 1.5)],
        ),
        (
            "google",
            [
                result(
                    "今日は",
                    [{"word": "今日|キョー", "endTime": "1s"}, {"word": "は|ワ", "startTime": "1s", "endTime": "2s"}],
                )
            ],
            "今日は",
            [("今日", 0, 1), ("は", 1, 2)],
        ),
        (
            "google",
            [result("a", resultEndTime="3s"), result("a", resultEndTime="5s")],
            "a a",
            [("a", 0, 3), ("a", 3, 5)],
        ),
        (
            "vosk",
            {"text": "你好 北京", "result": timed(("你好", 0, 1), ("北京", 1, 2))},
            "你好北京",
            [("你好", 0, 1), ("北京", 1, 2)],
        ),
        (
            "azure",
            {
                "NBest": [
                    {"Lexical": "six", "Display": "6.", "Words": [{"Word": "six", "Offset": 1e7, "Duration": 1e7}]}
                ]
            },
            "six",
            [("six", 1, 2)],
        ),
        (
            "azure",
            {"RecognitionStatus": "Success", "DisplayText": "6.", "Offset": "0", "Duration": "10000000"},
            "6.",
            [("6.", 0, 1)],
        ),
        (
            "nemo",
            {"audio_filepath": "a", "offset": 10, "pred_text": "go", "word": timed(("go", 1, 2))},
            "go",
            [("go", 11, 12)],
        ),
        (
            "amazon",
            [
                {
                    "Transcript": {
                        "Results": [
                            {
                                "IsPartial": is_partial,
                                "Alternatives": [
                                    {"Transcript": text, "Items": [{"Content": text, "StartTime": 1, "EndTime": 2}]}
                                ],
                            }
                        ]
                    }
                }
                for text, is_partial in (("go", True), ("gold", False))
            ],
            "gold",
            [("gold", 1, 2)],
        ),
    ],
)
def test_words_are_found_in_the_text(saved, kind, content, text, expected):
    row = only(saved, kind, content)
    assert (row["asr"], [word[:3] for word in words(row)]) == (text, expected)


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("deepgram", {"results": {"channels": [deepgram([], confidence=0)]}}),
        ("assemblyai", {"status": "completed", "text": "", "words": [], "confidence": None}),
        ("google", {}),
        ("google", {"totalBilledTime": "3s"}),
        ("google", {"results": [{"alternatives": [{}], "resultEndTime": "3s"}]}),
        ("azure", {"RecognitionStatus": "InitialSilenceTimeout", "Offset": 0, "Duration": 0}),
        ("speechmatics", {"results": []}),
        ("revai", {"monologues": []}),
        ("openai", {"text": ""}),
        ("vosk", {"text": ""}),
        ("vtt", "WEBVTT\n"),
    ],
)
def test_silence_is_an_empty_transcript(saved, kind, content):
    assert only(saved, kind, content) == {"id": "call", "asr": ""}
    assert only(saved, kind, content, turns=True) == {"id": "call-1", "group": "call", "asr": ""}


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("deepgram", {"err_code": "Bad Request", "err_msg": "no audio"}),
        ("deepgram", {"category": "INVALID_JSON", "message": "no audio", "details": "at line 1"}),
        ("deepgram", {"result": None, "error": {"name": "DeepgramApiError", "message": "no audio"}}),
        ("amazon", {"__type": "BadRequestException", "Message": "no audio"}),
        ("amazon", {"BadRequestException": {"Message": "no audio"}}),
        ("azure", {"AudioFileResults": [{"SegmentResults": []}], "error": {"message": "no audio"}}),
        ("assemblyai", {"status": "error", "error": "no audio", "text": None, "words": None}),
        ("google", {"name": "1", "done": True, "error": {"code": 3, "message": "no audio"}}),
        ("azure", {"status": "Failed", "properties": {"error": {"message": "no audio"}}}),
        ("speechmatics", {"job": {"status": "rejected", "errors": [{"message": "no audio"}]}}),
        ("revai", {"status": "failed", "failure_detail": "no audio"}),
        ("openai", {"error": {"message": "no audio", "type": "invalid_request_error"}}),
        ("amazon", {"TranscriptionJob": {"TranscriptionJobStatus": "FAILED", "FailureReason": "no audio"}}),
    ],
)
def test_a_failed_job_is_never_taken_for_silence(saved, refused, kind, content):
    failed = saved("a.json", content)
    assert "a.json has no transcript: no audio." in refused("convert", "--from", kind, failed, "-o", "-")
    saved("b.json", FILES.get(kind) or FILES.get(f"{kind} v2") or FILES.get(f"{kind} fast") or {"text": TEXT})
    gold = saved("text", "a Hello\nb Pay Oleg\n")
    first, second = arnlu.convert(gold, "kaldi", hypotheses=failed.parent, hypotheses_format=kind)
    assert (first, second["asr"]) == ({"id": "a", "text": "Hello", "asr_error": "no audio"}, TEXT)


def test_recordings_that_share_a_file_or_a_name_stay_apart(saved):
    rows = arnlu.convert(saved("all.json", [{"text": "x"}, {"text": "y"}]), "openai")
    assert rows == [{"id": "all#1", "asr": "x"}, {"id": "all#2", "asr": "y"}]
    batch = {f"gs://bucket/{name}.wav": {"transcript": {"results": [result(name)]}} for name in "xy"}
    assert arnlu.convert(saved("all.json", {"results": batch}), "google") == [{"id": n, "asr": n} for n in "xy"]
    paths = [saved("mon/1.json", FILES["revai"]), saved("tue/1.json", {"monologues": []})]
    rows = arnlu.convert(paths, "revai", turns=True)
    assert [(row["id"], row["group"]) for row in rows] == [
        ("mon/1-1", "mon/1"),
        ("mon/1-2", "mon/1"),
        ("tue/1-1", "tue/1"),
    ]


def test_googles_replies_in_one_file_lose_no_words_by_starting_alike(saved):
    replies = [
        {"results": [result(text, google(call, tagged=False))]} for text, call in (("Pay", CALL[:1]), (TEXT, CALL))
    ]
    rows = arnlu.convert(saved("all.jsonl", lines(*replies)), "google")
    assert [(row["id"], row["asr"]) for row in rows] == [("all#1", "Pay"), ("all#2", TEXT)]


def test_a_phrases_confidence_goes_to_words_that_have_none_unless_it_is_of_the_whole_text(saved):
    phrases = [
        {"alternatives": [{"transcript": text, "confidence": sure}]} for text, sure in (("a b", 0.5), ("c d", 1))
    ]
    row = only(saved, "google", phrases)
    assert (row["asr_scores"], [word[3] for word in words(row)]) == ([0.75], [0.5, 0.5, 1, 1])
    hypotheses = [{"text": text, "confidence": 200, "result": timed((text, 0, 1))} for text in "ab"]
    assert words(only(saved, "vosk", {"alternatives": hypotheses})) == [("a", 0, 1, None)]


def test_azures_two_forms(saved):
    def word(key, text, start, length, **more):
        return {key: text, "offset": f"PT1M{start}S", "duration": f"PT{length}S", **more}

    lexical = [word("word", "pay", 0, 1, confidence=1)]
    lexical += [word("word", "six", start, 0.5, confidence=sure) for start, sure in ((1, 0.75), (1.5, 0.5))]
    best = {"lexical": "pay six six", "display": "Pay 66.", "words": lexical, "confidence": 0.0}
    path = saved("call.json", {"recognizedPhrases": [{"nBest": [best]}]})
    (row,), summary = converted(path, "azure")
    assert words(row) == [("pay", 60, 61, 1), ("six", 61, 61.5, 0.75), ("six", 61.5, 62, 0.5)]
    assert "lexical form" in summary and "asr_scores" not in row
    best["displayWords"] = [word("displayText", "Pay", 0, 1), word("displayText", "66.", 1, 1)]
    (row,), summary = converted(saved("call.json", {"recognizedPhrases": [{"nBest": [best]}]}), "azure")
    assert words(row) == [("Pay", 60, 61, 1), ("66.", 61, 62, 0.5)] and "lexical form" not in summary


@pytest.mark.parametrize(
    ("kind", "content", "speakers"),
    [
        (
            "speechmatics",
            {
                "results": [
                    {"start_time": 0, "end_time": 1, "alternatives": [{"content": "Pay Oleg."}]},
                    {"start_time": 1, "end_time": 1, "type": "speaker_change"},
                    {"start_time": 1, "end_time": 2, "alternatives": [{"content": "Yes."}]},
                ]
            },
            [None, None],
        ),
        ("azure", [{"DisplayText": text, "SpeakerId": "Unknown"} for text in SAID.values()], [None, None]),
        (
            "deepgram",
            [{"event": "EndOfTurn", "turn_index": who, "transcript": SAID[who]} for who in SAID],
            [None, None],
        ),
        ("amazon", {"Transcript": [{"Content": SAID[who], "ParticipantId": f"P{who}"} for who in SAID]}, ["P1", "P2"]),
    ],
)
def test_other_marks_of_a_turn(saved, kind, content, speakers):
    rows = arnlu.convert(saved("call.json", content), kind, turns=True)
    assert [(row.get("speaker"), row["asr"]) for row in rows] == list(zip(speakers, SAID.values(), strict=True))


def test_a_turn_that_is_sent_again_late_is_read_once(saved):
    def turn(number, text, **more):
        return {"type": "Turn", "turn_order": number, "transcript": text, **more}

    session = [
        {"type": "Begin"},
        turn(0, "pay oleg"),
        turn(1, "ye", end_of_turn=False),
        turn(0, "Pay Oleg.", turn_is_formatted=True),
        turn(1, "Yes.", turn_is_formatted=True),
    ]
    assert only(saved, "assemblyai", session * 2)["asr"] == f"{TEXT} {TEXT}"


def test_a_stream_that_ends_in_an_error_says_so(saved):
    event = {"Transcript": {"Results": [{"Alternatives": [{"Transcript": "Pay"}], "StartTime": 1, "EndTime": 2}]}}
    (row,), summary = converted(saved("a.json", [event, {"LimitExceededException": {"Message": "too long"}}]), "amazon")
    assert words(row) == [("Pay", 1, 2, None)] and "too long" in summary


def test_a_plugin_names_only_its_fields(saved):
    def read(path, options):
        for text, start in read_json(path, options, list[tuple[str, float]], "pairs"):
            yield Segment(
                words=[TimedWord(text, start, start + 1)], confidence=0.5, alternatives=[Alternative("x", 0.25)]
            )

    (row,) = transcript_format(read, ("*.json",)).read(str(saved("a.json", [["go", 3]])), Options())
    timed_word = {"start": 0, "end": 2, "time": [3, 4], "confidence": 0.5}
    assert row.fields == {"id": "a", "asr": "go", "nbest": ["x"], "asr_scores": [0.5, 0.25], "asr_words": [timed_word]}


def cues(*texts):
    return "".join(f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{text}\n\n" for n, text in enumerate(texts))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            cues("{\\an8}<i>Tom &amp; Jerry</i>\n- 3 < 5", '<font color="red">-5</font>\n\n42'),
            "Tom & Jerry 3 < 5 -5 42",
        ),
        (cues("No.", "No.", "No. I won't."), "No. No. No. I won't."),
        (cues("one two", "one two\nthree", "three\nthree", "three\nfour"), "one two three three four"),
        (cues("one", "one two", "one two three", "four"), "one two three four"),
        (cues("<u>go</u> go", "go go", "go <u>go</u>", "<u>go</u> go", "go <u>go</u>"), "go go go go"),
        (cues("東<00:00.5>京", "東京", "東京\n大<00:02.5>学"), "東京大学"),
        (cues("你好\n北京", "大学"), "你好北京大学"),
        (cues("Note: this", "and that", ">> so"), "Note: this and that so"),
        (
            "WEBVTT x\nKind: y\n\nSTYLE\n::cue {}\n\nintro\n0:01.0 --> 0:02.0 line:0\n"
            "NOTE it\n\nNOTE no\n\nb\n0:02.0 --> 0:03.0\n7",
            "NOTE it 7",
        ),
        ("WEBVTT\n\n0:01.0 --> 0:02.0\n<ruby>東<rt>とう</rt></ruby><0:01.5>京", "東京"),
    ],
)
def test_captions_give_each_word_once(saved, content, expected):
    row = only(saved, "srt", content)
    assert row["asr"] == expected
    assert "".join(word[0] for word in words(row)) == expected.replace(" ", "")


@pytest.mark.parametrize("blank", [" ", ""])
def test_rolling_captions_keep_their_words_times(saved, blank):
    content = (
        f"WEBVTT\n\n00:00.000 --> 00:02.000\n{blank}\npay<00:01.000><c> oleg</c>\n\n00:02.000 --> 00:02.010\npay oleg\n"
        f"{blank}\n\n00:02.010 --> 00:04.000\npay oleg\nright<00:03.000><c> now</c>\n"
    )
    expected = [("pay", 0, 1), ("oleg", 1, 2), ("right", 2.01, 3), ("now", 3, 4)]
    assert [word[:3] for word in words(only(saved, "vtt", content))] == expected


@pytest.mark.parametrize(
    ("texts", "speakers"),
    [
        (["<v.loud Ann Lee>Pay", "<v Ann Lee>Oleg.</v> <v Bo>Yes."], ["Ann Lee", "Bo"]),
        (["[SPEAKER_00]: Pay Oleg.", "[SPEAKER_01]: Yes."], ["SPEAKER_00", "SPEAKER_01"]),
        (["[speaker 0]\nPay", "Oleg.", "[speaker 1]\nYes."], ["speaker 0", "speaker 1"]),
        (["Ann Lee: Pay", "Ann Lee: Oleg.", "Bo: Yes."], ["Ann Lee", "Bo"]),
    ],
)
def test_captions_name_their_speakers(saved, texts, speakers):
    rows = arnlu.convert(saved("a.vtt", "WEBVTT\n\n" + cues(*texts)), "vtt", turns=True)
    assert [(row["speaker"], row["asr"]) for row in rows] == list(zip(speakers, SAID.values(), strict=True))


def test_accents_may_be_saved_as_separate_characters(saved):
    assert only(saved, "srt", cues("Hi, Zoe\u0308!")) == only(saved, "srt", cues("Hi, Zo\u00eb!"))


def test_a_broken_time_is_explained(saved, refused):
    path = saved("a.srt", cues("a") + "2\n00:00:01,000 -> 00:00:02,000\nb\n")
    assert "line 6: not the time of a caption" in refused("convert", "--from", "srt", path, "-o", "-")


def test_speechmatics_messages_with_no_transcript_are_not_taken_for_silence(tmp_path):
    (path := tmp_path / "call.json").write_text('[{"message": "AddTranslation", "results": [{"content": "hallo"}]}]')
    with pytest.raises(arnlu.ArnluError, match="speechmatics"):
        arnlu.convert(path, "speechmatics")

"""SubRip and WebVTT. The two are so alike, and so often misnamed, that one reader takes both."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise

from arnlu.formats.base import Options, read_lines
from arnlu.formats.recognisers.rows import transcript_format
from arnlu.formats.recognisers.segments import Segment, TimedWord, joined_text
from arnlu.records import Row
from arnlu.records.files import display_name

_TIME = r"(?:\d+:)?\d+:\d\d(?:[.,]\d+)?"
_TIMING = re.compile(rf"\s*({_TIME})\s*-->\s*({_TIME})(?:\s.*)?")
_LIKE_TIMING = re.compile(r"\s*\d+[:.]\d.*->")
_NO_CUE = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")
_MARKUP = re.compile(
    rf"<(?P<time>{_TIME})>|<v(?:\.[^\s>]*)?\s+(?P<voice>[^<>]*)>|<rt\b[^<>]*>[^<]*|\{{\\[^{{}}]*\}}"
    r"|</?(?:[bcisuv]|lang|ruby|rt|font|span|(?P<line_break>br))(?:[.\s][^<>]*)?/?>",
    re.IGNORECASE,
)
_NUMBERED_SPEAKER = re.compile(r"\s*[\[(]?(speaker[ _]?(?:\d+|[a-z]\b))(?:[\])]:?|:)", re.IGNORECASE)
_NAMED_SPEAKER = re.compile(r"\s*(?![a-z])([^\W\d][^:?!<>]{0,40}):\s")
_CHANGE_OF_SPEAKER = re.compile(r"^\s*(?:>>+|[-–](?![\d.-]))|\s>>+(?=\s)")
_MOST_LINES = 15  # that a screen shows at once


@dataclass
class _Cue:
    start: float
    end: float
    marked: list[str] = field(default_factory=list)  # its lines, with their tags
    lines: list[list[TimedWord]] = field(default_factory=list)  # a word has any space that comes before it

    def words(self) -> list[TimedWord]:
        return [word for line in self.lines for word in line]

    @cached_property
    def shown(self) -> list[str]:
        """Its lines as a viewer sees them."""
        return ["".join([word.text for word in line]) for line in self.lines]


def read_subtitles(path: str, options: Options) -> Iterator[Segment]:
    cues = [cue for cue in _cues(path, options) if cue.marked]
    has_names = _start_with_names(cues)
    if has_names:
        options.report_choice('Read the "Name:" at the start of captions as the speaker.')
    for cue in cues:
        cue.lines = _lines(cue, has_names)
    cues = _without_highlighting([cue for cue in cues if cue.lines])
    repeats = _repeated_words(cues)
    options.notes["words that captions repeat as they roll, read once"] += sum(repeats)
    for cue, repeated in zip(cues, repeats, strict=True):
        if words := cue.words()[repeated:]:
            yield Segment(_text(cue, repeated), words)


def _cues(path: str, options: Options) -> list[_Cue]:
    """Every timing line starts a cue. An empty line should end it, but many files have one inside."""
    file = display_name(path)
    cues: list[_Cue] = []
    is_vtt = is_skipping = False
    block_length = 0  # the lines of text since the last empty line or timing line
    follows_empty_line = True
    for number, line in read_lines(path, options):
        line = line.rstrip("\n")
        if not line.strip():
            if not line or block_length:
                is_skipping, follows_empty_line, block_length = False, True, 0
        elif "-->" in line and (timing := _TIMING.fullmatch(line)):
            if block_length and cues and not is_skipping:
                is_name = is_vtt and follows_empty_line and block_length == 1
                if is_name or cues[-1].marked[-1].strip().isdigit():
                    cues[-1].marked.pop()
            cues.append(_Cue(_seconds(timing[1]), _seconds(timing[2])))
            is_skipping, follows_empty_line, block_length = False, False, 0
        elif _LIKE_TIMING.match(line):
            cause = f"not the time of a caption: {line.strip()[:60]!r}."
            raise Row({}, file, number).error(cause, "It should be like 00:01:02,500 --> 00:01:04,000.")
        else:
            is_vtt |= not cues and line.startswith("WEBVTT")
            is_skipping |= is_vtt and follows_empty_line and not block_length and bool(_NO_CUE.match(line))
            if cues and not is_skipping:
                cues[-1].marked.append(line)
            elif not is_vtt and not line.strip().isdigit():
                cause = f"not SRT or WebVTT: it begins {line.strip()[:40]!r}, and not with a caption's number or time."
                raise Row({}, file, number).error(cause, "If another tool wrote it, name that with --from.")
            block_length += 1
    return cues


def _seconds(time: str) -> float:
    *larger, seconds = time.replace(",", ".").split(":")
    hours, minutes = ["0", *larger][-2:]
    return round(3600 * int(hours) + 60 * int(minutes) + float(seconds), 3)


def _start_with_names(cues: Sequence[_Cue]) -> bool:
    """As Zoom's do. A name that comes only now and then cannot be told from words such as "Note:"."""
    return sum(bool(_NAMED_SPEAKER.match(cue.marked[0])) for cue in cues) >= max(2, 0.8 * len(cues))


def _lines(cue: _Cue, has_names: bool) -> list[list[TimedWord]]:
    """Each word lasts from the timestamp before it to the one after it, which are the cue's own if it has no others."""
    marked = "\n".join(cue.marked)
    speaker = None
    if named := _NUMBERED_SPEAKER.match(marked) or (has_names and _NAMED_SPEAKER.match(marked)):
        speaker, marked = named[1].strip(), marked[named.end() :]
    runs = [TimedWord("", cue.start, cue.end, None, speaker)]  # of text that has one time and one speaker
    read = 0
    for tag in _MARKUP.finditer(marked):
        run = runs[-1]
        run.text += marked[read : tag.start()] + ("\n" if tag["line_break"] else "")
        read = tag.end()
        if tag["time"]:
            run.end = _seconds(tag["time"])
            runs.append(TimedWord("", run.end, cue.end, None, run.speaker))
        elif tag["voice"]:
            runs.append(TimedWord(" ", run.start, cue.end, None, html.unescape(tag["voice"]).strip()))
    runs[-1].text += marked[read:]
    return _split(runs)


def _split(runs: Sequence[TimedWord]) -> list[list[TimedWord]]:
    lines: list[list[TimedWord]] = [[]]
    is_in_word = False
    for run in runs:
        for index, line in enumerate(_unescaped(run.text).split("\n")):
            if index:
                lines.append([])
                is_in_word = False
            texts = (line if is_in_word else _CHANGE_OF_SPEAKER.sub(" ", line)).split()
            words = [TimedWord(f" {text}", run.start, run.end, None, run.speaker) for text in texts]
            if words and is_in_word and not line[0].isspace():
                words[0].text = texts[0]
            lines[-1] += words
            is_in_word = not line[-1].isspace() if line else is_in_word
    return list(filter(None, lines))


def _unescaped(text: str) -> str:
    """Only references that end in a semicolon: "R&D&copy" is as it was written. Marks of direction are dropped."""
    if "&" in text:
        text = re.sub(r"&#?\w+;", lambda reference: html.unescape(reference[0]), text)
    return text if text.isascii() else re.sub("[\u200e\u200f\u202a-\u202e]", "", text)


def _text(cue: _Cue, repeated: int) -> str:
    """Of the words after the first `repeated`."""
    texts = []
    for line in cue.lines:
        texts.append("".join([word.text for word in line[repeated:]]))
        repeated = max(0, repeated - len(line))
    return joined_text(texts)


def _without_highlighting(cues: Sequence[_Cue]) -> list[_Cue]:
    """Whisper's --highlight_words shows a caption once for each word, which it underlines for as long as it lasts."""
    if not any("<u>" in line for cue in cues for line in cue.marked):
        return list(cues)
    kept: list[_Cue] = []
    last_underlined = -1
    for cue in cues:
        before, tag, _ = "\n".join(cue.marked).partition("<u>")
        underlined = sum(map(len, _lines(_Cue(0, 0, [before]), False))) if tag else None
        is_again = bool(kept) and kept[-1].shown == cue.shown and last_underlined >= 0
        if not is_again or (underlined is not None and underlined < last_underlined):
            kept.append(cue)
            last_underlined = -1
        if underlined is not None:
            last_underlined = underlined + 1
            words = kept[-1].words()
            for word in words[underlined : underlined + 1]:
                word.start = cue.start
            for word in words[underlined:]:
                word.end = cue.end
    return kept


def _repeated_words(cues: Sequence[_Cue]) -> list[int]:
    """How many of each cue's first words were already on the screen.

    A speaker may say "No." twice, so repeats count only in a file whose captions mostly roll up or grow.
    """
    overlaps = [_overlap(before, cue) for before, cue in pairwise(cues)]
    rolled = grown = 0
    for overlap, (before, cue) in zip(overlaps, pairwise(cues), strict=True):
        if overlap and before.shown != cue.shown:
            is_whole_line = len(cue.lines[0]) <= overlap
            rolled += is_whole_line
            grown += not is_whole_line
    is_rolling = (rolled or grown > 1) and 3 * sum(map(bool, overlaps)) >= len(overlaps)
    repeats = [
        overlap if is_rolling or (before.start, before.end, before.marked) == (cue.start, cue.end, cue.marked) else 0
        for overlap, (before, cue) in zip(overlaps, pairwise(cues), strict=True)
    ]
    return [0, *repeats] if cues else []


def _overlap(before: _Cue, cue: _Cue) -> int:
    """The most words with which `cue` starts that are the last lines of `before`."""
    shown = "".join(cue.shown)
    for first in range(max(0, len(before.shown) - _MOST_LINES), len(before.shown)):
        if shown.startswith(last_lines := "".join(before.shown[first:])):
            lengths = list(accumulate(len(word.text) for word in cue.words()))
            if len(last_lines) in lengths:
                return lengths.index(len(last_lines)) + 1
    return 0


SRT = transcript_format(read_subtitles, ("*.srt",))
VTT = transcript_format(read_subtitles, ("*.vtt",))

"""SubRip and WebVTT. The two are so alike, and so often misnamed, that one reader takes both."""

import html
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from msgspec.structs import replace

from arnlu.formats.base import Options, read_lines
from arnlu.formats.recognisers.rows import transcript_format
from arnlu.formats.recognisers.segments import Segment, TimedWord, gap_between, joined_text, tidy, words_of
from arnlu.records import Label, Row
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
_CHANGE_OF_SPEAKER = re.compile(r"(?<=\n)[^\S\n]*(?:>>+|[-–](?![\d.-]))|(?<=\s)>>+(?=\s)")
_HAS_MARKS = re.compile("[<>{&–\u200e\u200f\u202a-\u202e-]")
_MOST_LINES = 15  # that a screen shows at once


@dataclass(slots=True)
class _Cue:
    start: float
    end: float
    marked: list[str]  # its lines, with their tags


@dataclass(slots=True)
class _Caption:
    """A cue as a viewer sees it."""

    cue: _Cue
    lines: list[str]
    text: str
    speaker: Label | None
    words: list[TimedWord]  # only if they differ in time or in speaker

    def segment(self, repeated: int) -> Segment:
        """Without its first `repeated` characters."""
        words = self.words
        if repeated and words:
            ends = list(accumulate(len(word.text) for word in words))
            words = words[bisect_right(ends, len(self.text[:repeated].replace(" ", ""))) :]
        return Segment(self.text[repeated:], words, self.cue.start, self.cue.end, self.speaker)


def read_subtitles(path: str, options: Options) -> Iterator[Segment]:
    cues = [cue for cue in _cues(path, options) if cue.marked]
    has_names = _start_with_names(cues)
    if has_names:
        options.report_choice('Read the "Name:" at the start of captions as the speaker.')
    captions = [caption for cue in cues if (caption := _caption(cue, has_names)).text]
    for before, caption in pairwise(captions):  # a numbered speaker is often named only where a turn starts
        if caption.speaker is None and _NUMBERED_SPEAKER.match(f"{before.speaker}:"):
            caption.speaker = before.speaker
    if any("<u>" in line for cue in cues for line in cue.marked):
        captions = _without_highlighting(captions, has_names)
    repeats = _repeats(captions)
    options.notes["captions that repeat words of the one before, read without those"] += sum(map(bool, repeats))
    for caption, repeated in zip(captions, repeats, strict=True):
        if repeated < len(caption.text):
            yield caption.segment(repeated)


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
            cues.append(_Cue(_seconds(timing[1]), _seconds(timing[2]), []))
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
    hours, minutes, seconds = f"0:{time}".replace(",", ".").split(":")[-3:]
    return round(3600 * int(hours) + 60 * int(minutes) + float(seconds), 3)


def _start_with_names(cues: Sequence[_Cue]) -> bool:
    """As Zoom's do. A name that comes only now and then cannot be told from words such as "Note:"."""
    return sum(bool(_NAMED_SPEAKER.match(cue.marked[0])) for cue in cues) >= max(2, 0.8 * len(cues))


def _caption(cue: _Cue, has_names: bool) -> _Caption:
    marked = "\n".join(cue.marked)
    speaker = None
    if named := _NUMBERED_SPEAKER.match(marked) or (_NAMED_SPEAKER.match(marked) if has_names else None):
        speaker, marked = named[1].strip(), marked[named.end() :]
    if len(cue.marked) == 1 and not _HAS_MARKS.search(marked):
        text = tidy(marked)
        return _Caption(cue, [text], text, speaker, [])
    runs = _runs(TimedWord(marked, cue.start, cue.end, None, speaker))
    lines = list(filter(None, map(tidy, "".join([run.text for run in runs]).split("\n"))))
    spoken = [run for run in runs if run.text.strip()]
    is_uniform = len(spoken) == 1 and (spoken[0].start, spoken[0].end) == (cue.start, cue.end)
    words = [] if is_uniform else [replace(run, text=word) for run in spoken for word in tidy(run.text).split()]
    text = lines[0] if len(lines) == 1 else joined_text(lines)
    return _Caption(cue, lines, text, spoken[0].speaker if is_uniform else None, words)


def _runs(whole: TimedWord) -> list[TimedWord]:
    """Stretches of plain text with one speaker, each from the timestamp before it to the one after it."""
    marked = whole.text
    runs = [replace(whole, text="")]
    read = 0
    for tag in _MARKUP.finditer(marked):
        run = runs[-1]
        run.text += marked[read : tag.start()] + ("\n" if tag["line_break"] else "")
        read = tag.end()
        if tag["time"]:
            run.end = _seconds(tag["time"])
            runs.append(TimedWord("", run.end, whole.end, None, run.speaker))
        elif tag["voice"]:
            runs.append(TimedWord("\n", run.start, whole.end, None, _unescaped(tag["voice"]).strip()))
    runs[-1].text += marked[read:]
    runs[0].text = "\n" + runs[0].text
    for run in runs:
        run.text = _CHANGE_OF_SPEAKER.sub(" ", _unescaped(run.text))
    return runs


def _unescaped(text: str) -> str:
    """Only references that end in a semicolon: "R&D&copy" is as it was written. Marks of direction are dropped."""
    if "&" in text:
        text = re.sub(r"&#?\w+;", lambda reference: html.unescape(reference[0]), text)
    return text if text.isascii() else re.sub("[\u200e\u200f\u202a-\u202e]", "", text)


def _without_highlighting(captions: Sequence[_Caption], has_names: bool) -> list[_Caption]:
    """Whisper's --highlight_words shows a caption once for each word, which it underlines for as long as it lasts."""
    kept: list[_Caption] = []
    next_word = 0  # of the last caption that is kept; 0 if none of its words has been underlined
    for caption in captions:
        cue = caption.cue
        before, tag, _ = "\n".join(cue.marked).partition("<u>")
        underlined = len(_caption(_Cue(0, 0, [before]), has_names).text.split()) if tag else None
        is_again = next_word and kept[-1].text == caption.text and (underlined is None or underlined >= next_word)
        if not is_again:
            kept.append(caption)
            next_word = 0
        if underlined is not None:
            words = kept[-1].words = list(words_of(kept[-1].segment(0)))
            next_word = underlined + 1
            for word in words[underlined:]:
                word.start, word.end = cue.start, cue.end
    return kept


def _repeats(captions: Sequence[_Caption]) -> list[int]:
    """How many of each caption's first characters were already on the screen.

    A speaker may say "No." twice, so repeats count only in a file whose captions mostly roll up or grow.
    """
    overlaps = [_overlap(before, caption) for before, caption in pairwise(captions)]
    rolled = grown = 0
    for overlap, (before, caption) in zip(overlaps, pairwise(captions), strict=True):
        if overlap and before.text != caption.text:
            is_whole_line = len(caption.lines[0]) <= overlap
            rolled += is_whole_line
            grown += not is_whole_line
    is_rolling = (rolled or grown > 1) and 3 * sum(map(bool, overlaps)) >= len(overlaps)
    repeats = [
        overlap if overlap and (is_rolling or before.cue == caption.cue) else 0
        for overlap, (before, caption) in zip(overlaps, pairwise(captions), strict=True)
    ]
    return [0, *repeats] if captions else []


def _overlap(before: _Caption, caption: _Caption) -> int:
    """The most characters with which `caption` starts that are the last lines of `before`."""
    text = caption.text
    for first in range(max(0, len(before.lines) - _MOST_LINES), len(before.lines)):
        if text.startswith(before.lines[first]) and text.startswith(shown := joined_text(before.lines[first:])):
            following = text[len(shown) : len(shown) + 1]
            if following == " " or not gap_between(shown, following):
                return len(shown)
    return 0


SRT = transcript_format(read_subtitles, ("*.srt",))
VTT = transcript_format(read_subtitles, ("*.vtt",))

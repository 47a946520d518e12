"""What a recogniser writes when nothing was asked: nothing at all, fillers, marks and stock phrases."""

import re

_MARKS = re.compile(r"<[^<>]{0,40}>|\[[^\[\]]{0,40}\]|\([^()]{0,40}\)|\*[^*]{0,40}\*|%hesitation")
_WORDS = re.compile(r"[^\W_]+")
_LONGEST = 400  # characters; a longer text is not worth the search

# "Uh huh", "uh uh" and "mhm" are answers, so they are not here.
_HESITATION = r"u+h+m*|u+m+|e+r+m*|e+h+|a+h+|o+h+|h+m+|m+|äh+m*|öh+m*|h?euh+|[嗯呃啊额]+|えー+と?"
_ANSWERS = re.compile(r"uh uh|m+ h?m+")
# What a breath or a click is heard as. Several different ones could be the start of a request.
_STRAY_WORD = re.compile(r"(you|the|a|an|and|i|it|is|in|of|to|so|but|huh|blah?)(?: \1)*")
_ONLY_HESITATIONS = re.compile(rf"(?:(?:{_HESITATION})(?: |$))*")
# Whisper learnt from subtitles, and writes their closing lines over silence and music.
_STOCK_PHRASE = re.compile(
    r"(?:thanks|thank you)(?: all| guys| so much| very much)* for (?:watching|viewing)\b.*"
    r"|(?:please |don t forget to )?(?:like (?:comment |share )*and subscribe\b.*|subscribe to (?:my|our) channel)"
    r"|please subscribe"
    r"|(?:i ll |we ll )?see you (?:guys |all )?in (?:the|my) next (?:video|episode|one)"
    r"|(?:subtitles|subs|captions|captioning|transcription|transcribed) by .*"
    r"|.*\bamara org\b.*"
    r"|untertitel(?:ung)? (?:im auftrag )?des zdf\b.*"
    r"|untertitel (?:von|der) .*|(?:vielen dank|danke) (?:fürs|für s|für das) zu(?:schauen|sehen)\b.*"
    r"|(?:muchas )?gracias por ver(?: (?:el|este) v[ií]deo)?|suscr[ií]bete(?: al canal)?"
    r"|subtítulos (?:realizados )?por .*"
    r"|merci d avoir regardé\b.*|abonnez vous|sous titr(?:age|es (?:réalisés )?par) .*"
    r"|(?:谢谢|謝謝|感谢|感謝)(?:大家|您的|你的)?(?:观看|觀看|收看).*|[请請]不吝[点點][赞贊].*|字幕(?:由|志愿者|志願者).*"
    r"|ご視聴ありがとうございました"
)


def bare_words(text: str) -> str:
    """The words in lower case, without punctuation or marks such as `<unk>` and `[MUSIC]`."""
    return " ".join(_WORDS.findall(_MARKS.sub(" ", text.casefold())))


def is_non_speech(text: str) -> bool:
    """Whether the text holds no request, whatever the application.

    Example:
        >>> [is_non_speech(text) for text in ("Um...", "[MUSIC]", "Thanks for watching!", "um yes")]
        [True, True, True, False]
    """
    if len(text) > _LONGEST:
        return False
    words = bare_words(text)
    if _ONLY_HESITATIONS.fullmatch(words):
        return not _ANSWERS.fullmatch(words)
    return bool(_STRAY_WORD.fullmatch(words) or _STOCK_PHRASE.fullmatch(words))

"""The few words around a number that CLDR's rules lack: those of clocks, money and percentages."""

from collections.abc import Mapping
from typing import NamedTuple


class Phrasebook(NamedTuple):
    variants: tuple[tuple[str, str], ...] = ()  # a pattern in CLDR's words, and what speakers also say for it
    units: Mapping[str, tuple[str, ...]] = {}  # by sign, with {} for the amount
    # With {h} and {m} for the hour and the minute, and {next} for the coming hour. By the minute, or None for any.
    times: Mapping[int | None, tuple[str, ...]] = {}
    ordinal: str = "{}"  # as it is written


PHRASEBOOKS = {
    "de": Phrasebook(
        variants=(("^ein(?=hundert|tausend)", ""), ("zwei", "zwo"), ("(?<=hundert)(?!tausend|ste)(?=[a-z])", "und")),
        units={
            "%": ("{} prozent",),
            "€": ("{} euro",),
            "$": ("{} dollar",),
            "£": ("{} pfund",),
            "°": ("{} grad",),
        },
        times={
            None: ("{h} uhr {m}", "{m} nach {h}", "{h} {m}"),
            0: ("{h} uhr",),
            15: ("viertel nach {h}",),
            30: ("halb {next}",),
            45: ("viertel vor {next}",),
        },
        ordinal="{}.",
    ),
    "es": Phrasebook(
        variants=((" coma ", " punto "), (" coma ", " con ")),
        units={
            "%": ("{} por ciento",),
            "€": ("{} euros", "{} euro", "{} de euros"),
            "$": ("{} dólares", "{} dólar", "{} de dólares"),
            "£": ("{} libras", "{} libra"),
            "°": ("{} grados", "{} grado"),
        },
        times={
            None: ("{h} y {m}", "{h} {m}"),
            0: ("{h} en punto", "{h} horas"),
            15: ("{h} y cuarto",),
            30: ("{h} y media",),
            45: ("{next} menos cuarto",),
        },
        ordinal="{}º",
    ),
    "fr": Phrasebook(
        variants=(("(?<=cent)s|(?<=vingt)s", ""),),
        units={
            "%": ("{} pour cent",),
            "€": ("{} euros", "{} euro"),
            "$": ("{} dollars", "{} dollar"),
            "£": ("{} livres", "{} livre"),
            "°": ("{} degrés", "{} degré"),
        },
        times={
            None: ("{h} heures {m}", "{h} heure {m}"),
            0: ("{h} heures", "{h} heure"),
            15: ("{h} heures et quart", "{h} heure et quart"),
            30: ("{h} heures et demie", "{h} heure et demie"),
            45: ("{next} heures moins le quart", "{next} heure moins le quart"),
        },
        ordinal="{}e",
    ),
    "zh": Phrasebook(
        variants=(("〇", "零"), ("^二$|二(?=[百千万亿])", "两"), ("负", "零下")),
        units={
            "%": ("百分之{}",),
            "¥": ("{}元", "{}块", "{}块钱"),
            "€": ("{}欧元",),
            "$": ("{}美元",),
            "£": ("{}英镑",),
            "°": ("{}度",),
        },
        times={
            None: ("{h}点{m}分", "{h}点{m}", "{h}点零{m}分"),
            0: ("{h}点", "{h}点钟", "{h}点整"),
            15: ("{h}点一刻",),
            30: ("{h}点半",),
            45: ("{h}点三刻",),
        },
        ordinal="第{}",
    ),
}

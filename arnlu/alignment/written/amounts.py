"""Money and percentages."""

from typing import NamedTuple

from arnlu.alignment.spoken import spoken_form
from arnlu.alignment.written.numbers import Number, Tokens, read_integer, read_number, split_sign

_CURRENCY_SIGNS = "$€£¥₹"
_PLURALS = {spoken_form(f"{sign}2").split()[-1]: sign for sign in _CURRENCY_SIGNS}
_CURRENCIES = {
    **{sign: sign for sign in _CURRENCY_SIGNS},
    **_PLURALS,
    **{name.removesuffix("s"): sign for name, sign in _PLURALS.items()},
    "bucks": "$",
}
_HUNDREDTHS = {"cent": "$", "cents": "$", "¢": "$", "pence": "£"}  # with the currency that each implies by itself


class Money(NamedTuple):
    currency: str
    amount: Number

    def key(self) -> str:
        return self.currency + amount_key(self.amount)

    def written(self, style: str) -> str:
        """A style of `Number`, which may be followed by " cents" to write $5 as $5.00."""
        amount = self.amount if style == "scaled" else self.amount.expanded()
        if not amount.power and (amount.fraction or style.endswith(" cents")):
            amount = amount._replace(fraction=amount.fraction.ljust(2, "0"))
        return amount.sign + self.currency + amount._replace(sign="").written(style.removesuffix(" cents"))


def amount_key(number: Number) -> str:
    """In an amount, unlike a version number, 6.80 is 6.8."""
    number = number.expanded()
    return number._replace(fraction=number.fraction.rstrip("0")).key()


def read_percentage(tokens: Tokens) -> Number | None:
    for ending in (("%",), ("percent",), ("per", "cent")):
        if tokens[-len(ending) :] == ending:
            return read_number(tokens[: -len(ending)])
    return None


def read_money(tokens: Tokens) -> Money | None:
    sign, tokens = split_sign(tokens)
    if len(tokens) < 2:
        return None
    if tokens[0] in _CURRENCY_SIGNS:
        amount = read_number(tokens[1:], is_amount=True)
        if amount is None or (sign and amount.sign):
            return None
        return Money(tokens[0], amount._replace(sign=sign or amount.sign))

    index = next((index for index, token in enumerate(tokens) if token in _CURRENCIES), None)
    if index is None:
        cents = _read_cents(tokens) if tokens[-1] in _HUNDREDTHS else None
        return Money(_HUNDREDTHS[tokens[-1]], Number(sign, "0", cents)) if cents else None
    amount = Number("", "1") if tokens[:index] == ("a",) else read_number(tokens[:index])
    if amount is None or amount.sign:
        return None
    if rest := tokens[index + 1 :]:
        amount, cents = amount.expanded(), _read_cents(rest[1:] if rest[0] == "and" else rest)
        if amount.fraction or not cents:
            return None
        amount = amount._replace(fraction=cents)
    return Money(_CURRENCIES[tokens[index]], amount._replace(sign=sign))


def _read_cents(tokens: Tokens) -> str | None:
    cents = read_integer(tokens[:-1] if tokens and tokens[-1] in _HUNDREDTHS else tokens)
    return f"{cents:02}" if cents is not None and cents < 100 else None

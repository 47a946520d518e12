"""How a row says that it is out of scope: by the intent "out_of_scope", as in Rasa, or "oos", as in CLINC150."""

from arnlu.records import Row
from arnlu.records.labels import label_key

_OUT_OF_SCOPE = frozenset({"out_of_scope", "oos"})


def means_out_of_scope(intent: object) -> bool:
    return isinstance(intent, str) and label_key(intent) in _OUT_OF_SCOPE


def is_out_of_scope(row: Row) -> bool:
    """Whether the right answer to this row is not to understand it."""
    return means_out_of_scope(row.fields.get("intent"))

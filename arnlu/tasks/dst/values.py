"""A user's lists of slot values, to draw from in training."""

from collections.abc import Collection

from arnlu.values.given import by_known_label, read_setting_lists
from arnlu.values.lists import Lists, forms_of


def values_to_draw(path: str | None, given: Lists, slots: Collection[str]) -> dict[str, list[str]]:
    """Those in the file that `values` names; for any other slot, those that the model is `given` to resolve to."""
    lists = by_known_label(given, slots, "slot", None) | by_known_label(read_setting_lists(path), slots, "slot", path)
    values = {slot: [form for entry in lists.get(slot, ()) for form in forms_of(entry)[:1]] for slot in slots}
    return {slot: listed for slot, listed in values.items() if listed}

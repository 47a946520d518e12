import json
import re
from random import Random

from arnlu.records import read_rows
from arnlu.tasks.dst.replacement import replace_values

CITIES = [f"{start}{end}" for start in ("ash", "elm", "oak", "yew") for end in ("ford", "ton", "by", "wick")]


def trip(number, city, heard=None):
    state = {"to": city, "day": "monday"}
    turns = [
        {"agent": "", "text": f"To {city.title()} on monday", "asr": f"to {heard or city} on monday", "state": state},
        {
            "agent": f"{city}: when?",
            "text": f"at 09:15, {city} lodge",
            "state": state | {"at": "09:15", "inn": f"{city} lodge"},
        },
    ]
    return [{"dialogue": number, "turn": turn, **row} for turn, row in enumerate(turns)]


def swapped(rows, share=1.0, path=None):
    result = [row.fields for row in replace_values(list(read_rows(rows)), share, path, {}, Random(0))]
    return list(zip(result[::2], result[1::2], strict=True))


TRIPS = [row for number, city in enumerate(CITIES * 6) for row in trip(number, city)]


def test_a_value_changes_alike_in_every_text_and_state():
    cities, times = set(), set()
    for first, second in swapped(TRIPS):
        to, at, inn = (second["state"][slot] for slot in ("to", "at", "inn"))
        assert first["state"] == {"to": to, "day": "monday"}
        assert first["text"].lower() == first["asr"] == f"to {to} on monday"
        assert (second["agent"], second["text"]) == (f"{to}: when?", f"at {at}, {inn}")
        cities.add(to)
        times.add(re.sub(r"\d+", "0", at))
    assert cities == set(CITIES)
    assert times == {"0:0", "0:0 am", "0:0 pm"}


def test_a_time_that_is_only_offered_changes_as_the_labels_do():
    offer = "{}: at 9:15 am, or the 10:40?"
    rows = [row | {"agent": offer.format(row["state"]["to"])} if row["turn"] else row for row in TRIPS]
    offered = set()
    for _, second in swapped(rows):
        time = re.fullmatch(r"\w+: at 9:15 am, or the (.+)\?", second["agent"])[1]
        assert time.endswith("m") == second["state"]["at"].endswith("m")
        offered.add(time)
    assert len(offered) > 50


def test_values_are_invented_only_where_there_is_no_real_asr():
    written = [{name: value for name, value in row.items() if name != "asr"} for row in TRIPS]
    assert {first["state"]["to"] for first, _ in swapped(written)} > set(CITIES)


def test_the_share_is_kept():
    changed = [second["state"]["at"] != "09:15" for _, second in swapped(TRIPS, 0.5)]
    assert 0.35 < sum(changed) / len(changed) < 0.65


def test_a_misheard_value_stays():
    rows = [row for number, city in enumerate(CITIES) for row in trip(number, city, "somewhere")]
    assert [first["state"]["to"] for first, _ in swapped(rows)] == CITIES


def test_times_that_the_labels_write_in_their_own_notation_stay():
    rows = [{**row, "text": row["text"].replace("09:15", "9:15 am")} if row["dialogue"] else row for row in TRIPS]
    assert {second["state"]["at"] for _, second in swapped(rows)} == {"09:15"}


def test_a_users_list_is_drawn_from_for_any_slot(tmp_path):
    (tmp_path / "v.json").write_text(json.dumps({"to": ["a\\1b"], "day": ["friday"]}))
    for first, _ in swapped(TRIPS, path=str(tmp_path / "v.json")):
        assert (first["text"], first["state"]) == ("To a\\1b on friday", {"to": "a\\1b", "day": "friday"})

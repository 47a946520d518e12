import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from arnlu.encoders.t5 import T5
from arnlu.records.dialogues import is_unset
from arnlu.records.hypotheses import Hypotheses, Hypothesis
from arnlu.tasks.dst.codec import Codec, Exchange
from arnlu.tasks.dst.doubts import doubts_of
from arnlu.tasks.dst.grammar import DecodeState
from arnlu.tasks.dst.predictor import Turn
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.dst.task import DstTask

SLOTS = {"name": ["Café Ñ", "año", "ano"], "day": ["monday"], "Day": ["a;b=c"], "day;=": ["x"], "名": ["北京"]}
FORMS = [DstSettings(), DstSettings(output="changes", slot_tokens=True), DstSettings(output="changes")]


@pytest.fixture(scope="module")
def t5(tiny_t5):
    return T5(tiny_t5)


def round_trip(codec, before, after, said):
    """Through the grammar, which must allow every token of a true target."""
    draft = DecodeState(codec.markers, 1, 1000, 1000)
    for token in codec.target(before, after):
        if token in draft.marks():
            draft.add_mark(token)
        else:
            assert draft.takes_value and token != 2
            draft.add_value(token)
    assert draft.is_done
    return codec.state(before, draft.entries, said)


@pytest.mark.parametrize("settings", FORMS)
@given(
    st.text("aZ ñ;=%<>{}~İß北😀/", min_size=1)
    .map(lambda text: " ".join(text.split()))
    .filter(lambda text: not is_unset(text))
)
def test_any_value_that_was_said_survives(t5, settings, value):
    codec = Codec(t5, settings, {"slots": SLOTS})
    before, after = {"day": "monday", "名": "北京"}, {"name": value, "Day": "a;b=c", "day;=": "x", "名": "北京"}
    assert round_trip(codec, before, after, f"to {value}, please") == after


def test_a_value_takes_the_labels_spelling(t5):
    codec = Codec(t5, FORMS[1], {"slots": SLOTS})
    for slot, value, said in [
        ("name", "Café Ñ", "cafe n"),
        ("name", "año", "AÑO"),
        ("name", "ano", "Ano"),
        ("day", "été", "Été"),
    ]:
        assert round_trip(codec, {}, {slot: value}, said) == {slot: value}
    assert round_trip(codec, {"name": "Zoë"}, {"name": "Zoë", "Day": "Zoë"}, "the same")["Day"] == "zoë"


def test_a_new_name_keeps_the_apostrophe_or_hyphen_that_it_was_said_with(t5):
    codec = Codec(t5, FORMS[1], {"slots": {"name": ["rosas"], "to": ["x"]}})
    assert round_trip(codec, {}, {"name": "joes"}, "at Joe's, please") == {"name": "joe's"}
    assert round_trip(codec, {}, {"name": "joes"}, "joe's or joes") == {"name": "joes"}
    assert round_trip(codec, {}, {"to": "eastwest"}, "to East-West") == {"to": "east-west"}
    assert round_trip(codec, {}, {"name": "rosas"}, "at Rosa's, please") == {"name": "rosas"}
    assert round_trip(codec, {"name": "joe's"}, {"name": "joe's", "to": "joes"}, "there")["to"] == "joe's"


def test_a_long_state_leaves_the_users_turn_in_the_input(t5):
    slots = {f"slot{number}": ["north south east"] for number in range(300)}
    codec = Codec(t5, FORMS[0], {"slots": slots})
    source = codec.turn_input(
        {slot: own[0] for slot, own in slots.items()}, Exchange((), "what else", "thai food")
    ).source
    assert len(source) > 2000
    assert t5.text_of(source).endswith("agent: what else user: thai food</s>")


@pytest.mark.parametrize("settings", FORMS)
def test_even_an_untrained_model_writes_states_and_stops(t5, settings):
    task = DstTask(t5, settings, {"slots": SLOTS}).eval()
    task.generator.slot_changes.data.normal_(generator=torch.manual_seed(0))
    texts = "", "; = ;", "</s> <unk>", "north " * 20, "北京"
    turns = [Turn(None, {"day": "monday"}, Exchange((), "", text)) for text in texts]

    def states(turns):
        return [answer["state"] for answer in task.predictor.advance(lambda rows, answers: answers, turns)]

    together = states(turns)
    assert all(slot in SLOTS and not is_unset(value) for state in together for slot, value in state.items())
    assert together == [states([turn])[0] for turn in turns]


@given(st.data())
def test_whatever_the_grammar_allows_is_a_state(t5, data):
    draft = DecodeState(Codec(t5, FORMS[0], {"slots": SLOTS}).markers, 1, 3, 7)
    while not draft.is_done:
        token = data.draw(st.sampled_from(draft.marks() + [None] * draft.takes_value))
        draft.add_value(9) if token is None else draft.add_mark(token)
    slots = [slot for slot, _ in draft.entries]
    assert len(set(slots)) == len(slots)
    assert all(slot in SLOTS and 1 <= len(value) <= 3 for slot, value in draft.entries)


def test_a_known_value_is_read_after_its_slots_marker(t5):
    slots = {"area": ["north", "east"], "from": ["east"], "food": ["north greek", "greek", "thai", "dontcare"]}
    codec = Codec(t5, DstSettings(tag_values=True), {"slots": slots})
    doubts = doubts_of(Hypotheses([Hypothesis("north greek east", 0.5), Hypothesis("thai greek east", 0.5)]))
    exchange = Exchange((), "North? dontcare", "north greek east", None, doubts)
    tagged, untagged = codec.turn_input({}, exchange), codec.turn_input({}, exchange, tags=False)
    expected = "agent:; area= north%3f dontcare user:; food= north; food= thai greek east</s>"
    assert t5.text_of(tagged.source) == expected
    assert t5.text_of(untagged.source) == "agent: north%3f dontcare user: north thai greek east</s>"
    assert tagged.weights.count(-0.5) == len(codec.markers["food"]) + 1

"""Texts of our own making that ask nothing of an application, so that a model can learn what to reject."""

import random
from collections.abc import Iterable

from arnlu.languages.detection import detect_language
from arnlu.records import Row
from arnlu.simulation.non_speech import bare_words
from arnlu.tasks.postprocessing.foreign_negatives import SENTENCES

NON_SPEECH = (
    *("", "uh", "um", "Um...", "er", "erm", "hmm", "Mm.", "ah", "Oh.", "uh um", "huh", "you", "you you", "the", "so"),
    *("<unk>", "<unk> <unk>", "[MUSIC]", "[BLANK_AUDIO]", "[noise]", "(applause)", "*coughs*", "♪", "..."),
    *("Thank you for watching.", "Thanks for watching!", "Please subscribe.", "Don't forget to like and subscribe."),
    *("See you in the next video.", "Subtitles by the Amara.org community"),
)

# Said near the microphone to somebody else, or broken off.
_OVERHEARD = """
get down from there before you hurt yourself
sorry I was talking to my husband
has anybody fed the rabbit
put the kettle on would you love
he never told her where he had been that night
and then she said it was not her fault
the dog has been sick on the carpet again
mind the gap between the train and the platform
kids dinner is on the table
I think somebody is at the door
we were going to but then it started to
well the thing about that is
I mean it's sort of you know
and if the other one was
because they didn't really have any
which is why in the first place
that one over there next to the
so anyway as I was saying
it was a dark morning and the harbour was empty
the committee will publish its findings in the spring
and he crosses it into the box but the keeper gathers
stir gently until the mixture thickens
revenue grew in the third quarter across all regions
the old man walked slowly up the hill
in those days nobody locked their doors
police have appealed for witnesses
my sister is moving to the coast next year
your shoelace is undone
those curtains really do not match the sofa
grandad used to keep pigeons
who left the lid off the paint
testing testing is this thing on
the person you are calling is unable to take your call
our tomatoes did badly this summer
I had the strangest dream about a lighthouse
she has grown so much since Easter
stop pulling your brother's hair
they say the bridge will be shut for months
it smells of onions in here
the soldiers reached the river by dawn
"""

_OTHER_REQUESTS = """
what will the weather be like on Sunday
play some reggae in the kitchen
wake me up at a quarter to six
order a large pizza with mushrooms
book a table for four tonight
find me a flight to Lisbon
tell me a joke
switch off the bedroom lamp
how much is left in my bank account
where has my parcel got to
I need an appointment with the dentist
get me a taxi to the station
add washing powder to the shopping list
read me the headlines
I have forgotten my password
my broadband keeps dropping out
I want to return these shoes
renew my prescription
what time does the library shut
send a text to my mother
can I get a cheeseburger and fries
I'd like a cup of green tea
who won the cricket
what is on at the cinema
how do I get red wine out of a rug
why do cats purr
how deep is the Baltic Sea
who painted the ceiling of that chapel
when did the Ottoman empire end
explain how a heat pump works
write a poem about autumn
what is the boiling point of ethanol
teach me to juggle
which chess opening suits a beginner
how often should I water a fern
I need a plumber for a leaking tap
is it legal to keep bees in a town
recommend a good detective novel
what are the symptoms of measles
help me with my geometry homework
how do I tune a ukulele
my knee hurts when I climb stairs
sell my old bicycle
I want to adopt a greyhound
how many moons does Neptune have
what should I wear to a winter wedding
register me to vote
report a pothole on our street
when are the bins collected
I want to apply for a fishing licence
find a yoga class for seniors
draw a picture of a dragon
the printer is jammed again
how do I sharpen a chisel
give me a name for my boat
what does a mortgage broker do
is there life on other planets
who is the mayor of Toronto
show me how to tie a bowline
I would like to enrol in a pottery course
what do hedgehogs eat
summarise the plot of Hamlet
how do you get rid of wasps
can you mow the lawn
I need a quote for a new roof
what size of ski boot do I take
which glue works on ceramic
sort these photos by colour
are volcanoes still active in Iceland
how is cheese made
I want to learn sign language
hire a clown for the party
what is the offside rule
fix the bug in my spreadsheet
when is high tide
what is a good stretch for a stiff neck
did the Vikings reach America
my landlord will not mend the boiler
where can I recycle batteries
how tall do sunflowers grow
put together a crossword for me
who invented the zip
compare these two vacuum cleaners
I am looking for a job as a welder
how do I stop my baby crying at night
what is the meaning of my horoscope
get me tickets for the opera
how does the electoral college work
can dogs eat grapes
I want a haircut and a shave
"""

_NOUNS = """
banana giraffe purple window pebble trombone cabbage velvet ladder penguin marble thunder pickle saddle lantern walrus
carpet biscuit meadow anchor tulip gravel monkey pillow crayon turnip rocket feather bucket glacier noodle castle
wobble seventeen under sideways green because slowly with hollow jumping were almost
"""
_SYLLABLES = "bla flur gnom zib wug ska plo dren oth vex mun quib tra lo snee ga fip rul ka yob"
_GIBBERISH_TEXTS = 40


def negative_texts(labelled: Iterable[str], language: str | None = None) -> list[str]:
    """Non-speech, overheard talk, other applications' requests and gibberish, but for the texts in `labelled`.

    One of these may still be a rephrasing of what the application does. Only an encoder can tell, so a caller that
    has one should leave out those that are near the training rows. With no `language`, `labelled` tells it.
    """
    labelled = list(labelled)
    taken = set(map(bare_words, labelled))
    sentences = SENTENCES.get(language or detect_language(labelled) or "en", _OVERHEARD + _OTHER_REQUESTS).splitlines()
    texts = (*NON_SPEECH, *filter(None, sentences), *_gibberish())
    return [text for text in texts if bare_words(text) not in taken]


def negative_rows(labelled: Iterable[str], language: str | None = None) -> list[Row]:
    """`negative_texts` as rows, which have no labels."""
    return [Row({"text": text}, None, number) for number, text in enumerate(negative_texts(labelled, language), 1)]


def _gibberish() -> list[str]:
    """Real words in no order, and words that do not exist. The same every time."""
    draw = random.Random(0)
    nouns, syllables = _NOUNS.split(), _SYLLABLES.split()
    texts = []
    for _ in range(_GIBBERISH_TEXTS // 2):
        texts.append(" ".join(draw.sample(nouns, draw.randint(1, 5))))
        texts.append(" ".join("".join(draw.sample(syllables, 2)) for _ in range(draw.randint(1, 3))))
    return texts

"""A sentence vector for a list of hypotheses."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from arnlu.alignment.confusion import ConfusionNetwork, Edit, edited
from arnlu.tasks.inputs import Input
from arnlu.tokenization.alternatives import telling_arcs, tokenise_networks, without_overlaps
from arnlu.tokenization.words import reads_lattices, token_windows

Encode = Callable[[Sequence[Input]], Any]


def folded_vectors(encoder: Any, inputs: Sequence[Input | ConfusionNetwork], encode: Encode) -> Any:
    """One vector for each input. `encode` gives those of plain texts and clips."""
    best = [given.text if isinstance(given, ConfusionNetwork) else given for given in inputs]
    networks = {
        index: given for index, given in enumerate(inputs) if isinstance(given, ConfusionNetwork) and given.bins
    }
    if not networks:
        return encode(best)
    if not reads_lattices(encoder):
        return _blended(best, networks, encode)
    windows = encoder.windower(best)
    for index, folded in zip(networks, tokenise_networks(encoder, [*networks.values()], as_written=True), strict=True):
        parts = token_windows(folded.sentence, encoder.room)
        windows[index] = [encoder.windower.framed(part.lattice()) for part in parts]
    return encoder.pool(windows)


def _blended(best: Sequence[Input], networks: dict[int, ConfusionNetwork], encode: Encode) -> Any:
    """For an encoder that reads no lattices: each list's likeliest alternatives make one more text."""
    texts, blends = list(best), []
    for index, network in networks.items():
        if arcs := sorted(without_overlaps(network.text, telling_arcs(network))):
            blends.append((index, len(texts), fmean(arc.prob for arc in arcs)))
            texts.append(edited(network.text, (Edit(*arc[:3]) for arc in arcs)))
    vectors = encode(texts)
    blended = vectors[: len(best)] * 1  # a copy, whether of a tensor or of an array
    for index, other, weight in blends:
        blended[index] += weight * (vectors[other] - vectors[index])
    return blended

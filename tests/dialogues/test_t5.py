import pytest
import torch
from dialogues.talks import make_t5
from torch.testing import assert_close

from arnlu import ArnluError
from arnlu.encoders.t5 import T5

SOURCES, TARGETS = [[5, 6, 7, 1], [9, 1], [*range(3, 50), 1]], [[0, 8], [0, 4, 5, 6, 7], [0]]


@pytest.mark.parametrize("overrides", [{}, {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}])
def test_packed_passes_equal_the_stock_model_whole_and_token_by_token(tmp_path, overrides):
    t5 = T5(str(make_t5(tmp_path, num_layers=2, **overrides))).eval()
    everything = t5.output_vectors(torch.arange(t5.vocabulary_size))

    def read(sequences):
        return t5.input_vectors(torch.tensor(sum(sequences, []))), list(map(len, sequences))  # noqa: RUF017

    memory = t5.encode(*read(SOURCES)), read(SOURCES)[1]
    ours = t5.decoder(*memory)(*read(TARGETS)) @ everything.T
    pairs = zip(SOURCES, TARGETS, strict=True)
    stock = [t5.model(torch.tensor([a]), decoder_input_ids=torch.tensor([b])).logits[0] for a, b in pairs]
    assert_close(ours, torch.cat(stock), atol=1e-4, rtol=1e-4)
    weights = [weight for name, weight in t5.model.named_parameters() if "block" in name]
    gradients = (torch.autograd.grad(logits.square().mean(), weights) for logits in (ours, torch.cat(stock)))
    assert_close(*gradients, atol=1e-4, rtol=1e-3)

    decoder = t5.decoder(*memory)
    decoder(*read([[0]] * 3))
    decoder.keep(torch.tensor([1]))
    steps = [decoder(*read([[token]])) for token in TARGETS[1][1:]]
    assert_close(torch.cat(steps) @ everything.T, stock[1][1:], atol=1e-4, rtol=1e-4)


def test_a_model_that_cannot_write_is_refused(tiny_encoder):
    with pytest.raises(ArnluError, match="Cannot load"):
        T5(tiny_encoder.removeprefix("hf:"))

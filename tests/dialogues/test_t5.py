import pytest
import torch
from dialogues.talks import make_t5
from torch.testing import assert_close

from arnlu import ArnluError
from arnlu.encoders.internals.t5 import PackedT5, StockT5
from arnlu.encoders.t5 import T5

SOURCES, TARGETS = [[5, 6, 7, 1], [9, 1], [*range(3, 50), 1]], [[0, 8], [0, 4, 5, 6, 7], [0]]


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("overrides", [{}, {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}])
def test_both_passes_equal_the_stock_model_whole_and_token_by_token(tmp_path, overrides, packed):
    t5 = T5(str(make_t5(tmp_path, num_layers=2, **overrides))).eval()
    assert isinstance(t5.t5_pass, PackedT5)
    if not packed:  # as for a version of transformers whose layers are otherwise
        t5.t5_pass = StockT5(t5.model)
    everything = t5.output_vectors(torch.arange(t5.vocabulary_size))

    def read(sequences):
        return t5.input_vectors(torch.tensor(sum(sequences, []))), list(map(len, sequences))  # noqa: RUF017

    memory = t5.encode(*read(SOURCES)), read(SOURCES)[1]
    ours = t5.decoder(*memory)(*read(TARGETS)) @ everything.T
    pairs = zip(SOURCES, TARGETS, strict=True)
    stock = [t5.model(torch.tensor([a]), decoder_input_ids=torch.tensor([b])).logits[0] for a, b in pairs]
    assert_close(ours, torch.cat(stock), atol=1e-4, rtol=1e-4)
    weights = [weight for name, weight in t5.model.named_parameters() if "block" in name and "relative" not in name]
    gradients = (torch.autograd.grad(logits.square().mean(), weights) for logits in (ours, torch.cat(stock)))
    assert_close(*gradients, atol=1e-4, rtol=1e-3)

    decoder = t5.decoder(*memory)
    decoder(*read([[0]] * 3))
    decoder.keep(torch.tensor([1]))
    steps = [decoder(*read([[token]])) for token in TARGETS[1][1:]]
    assert_close(torch.cat(steps) @ everything.T, stock[1][1:], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("overrides", [{}, {"feed_forward_proj": "gated-gelu"}])
def test_training_gives_the_same_gradients_with_either_kind_of_product(tmp_path, overrides, monkeypatch):
    t5 = T5(str(make_t5(tmp_path, num_layers=2, **overrides))).train()
    t5.dropout = 0.0
    weights = [weight for name, weight in t5.model.named_parameters() if "block" in name and "relative" not in name]

    def gradients(own_products):
        monkeypatch.setattr("arnlu.ops.linear.prefers_kernel", own_products)
        vectors = t5.input_vectors(torch.arange(9))
        states = t5.decoder(t5.encode(vectors, [6, 3]), [6, 3])(vectors[:5], [1, 4])
        return torch.autograd.grad((states @ torch.linspace(-1, 1, t5.dim)).sum(), weights)

    assert_close(gradients(True), gradients(False), atol=1e-3, rtol=1e-3)


def test_the_attention_bias_is_laid_out_as_cudas_fused_kernel_needs(tmp_path, monkeypatch):
    t5, strides, attend = T5(str(make_t5(tmp_path))), [], torch.nn.functional.scaled_dot_product_attention

    def noting_strides(query, key, value, bias, **options):
        strides.append(bias.stride(-1))
        return attend(query, key, value, bias, **options)

    monkeypatch.setattr("arnlu.encoders.internals.t5.scaled_dot_product_attention", noting_strides)
    vectors = t5.input_vectors(torch.arange(7))
    decoder = t5.decoder(t5.encode(vectors, [4, 3]), [4, 3])
    for _ in range(2):
        decoder(vectors[:2], [1, 1])
    assert strides == [1] * 5


def test_a_model_that_cannot_write_is_refused(tiny_encoder):
    with pytest.raises(ArnluError, match="Cannot load"):
        T5(tiny_encoder.removeprefix("hf:"))

import shutil

import pytest
import torch
from helpers import make_tiny_model
from safetensors.torch import load_file, save_file

import arnlu
from arnlu import _core
from arnlu.encoders.internals import bert
from arnlu.encoders.text import TextEncoder

TEXTS = ["play the song", "rain", "wake me now please for xyz", "a"]
PACKED = ["bert", "roberta", "xlm-roberta", "distilbert"]


@pytest.fixture(scope="module", params=[*PACKED, "electra", "gpt2", "t5"])
def encoder(request, tmp_path_factory):
    # Large weights, or attention is so even that a wrong mask would not show.
    folder = make_tiny_model(tmp_path_factory.mktemp("model"), request.param, initializer_range=0.3)
    return TextEncoder(str(folder)).eval()


def stock_states(encoder, text):
    model = encoder.model.get_encoder() if encoder.model.config.is_encoder_decoder else encoder.model
    return model(input_ids=encoder.tokenizer(text, return_tensors="pt")["input_ids"]).last_hidden_state[0]


def test_states_are_the_stock_models_whatever_the_batch(encoder):
    assert isinstance(encoder.forward_pass, bert.PackedPass) == (encoder.model.config.model_type in PACKED)
    batch = encoder.prepare(TEXTS)
    (states, mask), pooled = encoder(batch), encoder.pool(batch)
    for index, text in enumerate(TEXTS):
        expected = stock_states(encoder, text)
        torch.testing.assert_close(states[index][mask[index]], expected, rtol=1e-4, atol=1e-4)
        summary = expected[0] if encoder.model.config.model_type in PACKED else expected.mean(0)
        torch.testing.assert_close(pooled[index], summary, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("largest_for_the_kernel", "own_products"), [(64, True), (0, False)])
@pytest.mark.parametrize("family", ["bert", "distilbert"])
def test_the_training_path_gives_the_stock_gradients(
    family, largest_for_the_kernel, own_products, tmp_path, monkeypatch
):
    monkeypatch.setattr("arnlu.ops.linear.prefers_kernel", own_products)
    monkeypatch.setattr(_core, "LARGEST_ATTENTION", largest_for_the_kernel)
    encoder = TextEncoder(str(make_tiny_model(tmp_path, family, initializer_range=0.3))).train()
    for layer in encoder.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 1e-12  # takes the code path of dropout, and drops nothing
        elif isinstance(layer, torch.nn.Linear):
            torch.nn.init.normal_(layer.bias)  # they start at zero, where a forgotten one would not show
    weights = [weight for name, weight in encoder.named_parameters() if "pooler" not in name]
    direction = torch.linspace(-1, 1, encoder.dim)
    ours = torch.autograd.grad(
        (encoder.pool(encoder.prepare(TEXTS)) @ direction).sum(), weights, materialize_grads=True
    )
    stock = torch.autograd.grad(sum(stock_states(encoder, text)[0] @ direction for text in TEXTS), weights)
    torch.testing.assert_close(ours, stock, rtol=1e-3, atol=1e-3)


def test_long_text_is_read_to_its_end(encoder, monkeypatch):
    monkeypatch.setattr("arnlu.encoders.text._PASS_TOKENS", 600)
    texts = ["the " * 1500 + "song", "", "the " * 1500 + "rain"]
    batch = encoder.prepare(texts)
    _, mask = encoder(batch)
    pooled = encoder.pool(batch)
    specials = encoder.tokenizer.num_special_tokens_to_add()
    assert mask[0].sum() == 1501 + specials * len(batch[0])
    assert pooled.isfinite().all()
    assert not torch.equal(pooled[0], pooled[2])
    torch.testing.assert_close(pooled[1], encoder.pool(encoder.prepare([""]))[0], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("change", ["renamed", "rearranged"])
def test_a_model_that_is_not_as_expected_runs_its_stock_pass(change, tmp_path, monkeypatch):
    folder, layer_of = str(make_tiny_model(tmp_path, "bert", initializer_range=0.3)), bert._bert_layer
    fast = TextEncoder(folder).eval()
    if change == "renamed":
        monkeypatch.setattr(bert, "_bert_layer", lambda layer: layer.attention.query)
    else:
        monkeypatch.setattr(bert, "_bert_layer", lambda layer: layer_of(layer)._replace(activation=torch.nn.Tanh()))
    stock = TextEncoder(folder).eval()
    assert (type(fast.forward_pass), type(stock.forward_pass)) == (bert.PackedPass, bert.StockPass)
    torch.testing.assert_close(
        *(encoder.pool(encoder.prepare(TEXTS)) for encoder in (fast, stock)), rtol=1e-4, atol=1e-4
    )


def test_a_half_precision_checkpoint_trains_in_float32(tmp_path):
    TextEncoder(str(make_tiny_model(tmp_path / "a", "bert"))).half().save(tmp_path / "b")
    assert TextEncoder(str(tmp_path / "b")).model.dtype == torch.float32


def test_missing_weights_or_tokenizer_are_not_made_up(tmp_path):
    folder = make_tiny_model(tmp_path / "a", "bert")
    shutil.copytree(folder, tmp_path / "b", ignore=shutil.ignore_patterns("token*"))
    with pytest.raises(arnlu.ArnluError, match="tokenizer"):
        TextEncoder(str(tmp_path / "b"))
    weights = {
        name: weight.clone()
        for name, weight in load_file(folder / "model.safetensors").items()
        if "layer.1." not in name
    }
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(arnlu.ArnluError, match="lacks 16 of its weights"):
        TextEncoder(str(folder))

"""RIDE II as a careful user of transformers would write it, and as the paper's text reads.

    python benchmarks/peers.py TRAIN TEST EPOCHS

trains the first with `transformers.Trainer`, and prints its accuracy for comparison with `--method paper`.
"""

import sys
import tempfile

import torch
from torch import nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer, Trainer, TrainingArguments

import arnlu
from arnlu.encoders.text import MiniLm
from arnlu.ops.hardware import choose_device, has_fast_bf16
from arnlu.records import read_rows
from arnlu.tasks.intent.objective import divergence, sample_triplets
from arnlu.training.optimiser import encoder_learning_rate

BATCH = 32


class Ride(nn.Module):
    def __init__(self, source, classes):
        super().__init__()
        self.encoder = AutoModel.from_pretrained(source, add_pooling_layer=False)
        dim = self.encoder.config.hidden_size
        self.head = nn.Sequential(nn.Linear(dim, dim), nn.GELU(), nn.Dropout(0.1), nn.Linear(dim, classes))

    def encode(self, input_ids, attention_mask):
        return self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state[:, 0]

    def objective(self, gold, asr, positive, negative, labels):
        gold_logits, asr_logits = self.head(gold).float(), self.head(asr).float()
        gap = functional.cosine_similarity(asr, negative) - functional.cosine_similarity(asr, positive)
        entropy = functional.cross_entropy(gold_logits, labels) + functional.cross_entropy(asr_logits, labels)
        return entropy + torch.relu(0.5 + gap).mean() + 5 * divergence(gold_logits, asr_logits, "gold_asr")

    def forward(self, input_ids, attention_mask, labels, positive, negative):
        """Both streams in one pass, with triplets drawn from within the batch."""
        vectors = self.encode(input_ids, attention_mask)
        gold, asr = vectors[: len(labels)], vectors[-len(labels) :]
        return {"loss": self.objective(gold, asr, gold[positive], gold[negative], labels)}

    def optimiser(self, fused):
        rate = encoder_learning_rate(self.encoder.config.hidden_size)
        groups = [{"params": self.encoder.parameters(), "lr": rate}, {"params": self.head.parameters(), "lr": 1e-3}]
        return torch.optim.AdamW(groups, fused=fused)


def tokenised(tokenizer, records, labels):
    """Done once, before training. `input_ids` is the longer stream, which is what Trainer groups rows by."""
    gold, asr = (
        tokenizer([record.get(name, record["text"]) for record in records])["input_ids"] for name in ("text", "asr")
    )
    return [
        {
            "gold": first,
            "asr": second,
            "input_ids": max(first, second, key=len),
            "label": labels.index(record["intent"]),
        }
        for first, second, record in zip(gold, asr, records, strict=True)
    ]


def padded(tokenizer, sequences):
    ids = nn.utils.rnn.pad_sequence(list(map(torch.tensor, sequences)), True, tokenizer.pad_token_id)
    return {"input_ids": ids, "attention_mask": (ids != tokenizer.pad_token_id).long()}


def tuned_trainer(model, tokenizer, examples, folder, callbacks=(), **arguments):
    def collate(batch):
        gold, asr = [row["gold"] for row in batch], [row["asr"] for row in batch]
        labels = torch.tensor([row["label"] for row in batch])
        positive, negative = sample_triplets(labels)  # here on the host, so that a step does not wait for the device
        # Data with no ASR text has one stream, and nobody would encode it twice.
        inputs = padded(tokenizer, gold if gold == asr else gold + asr)
        return inputs | {"labels": labels, "positive": positive, "negative": negative}

    optimiser = model.to(choose_device()).optimiser(fused=True)
    return trainer_for(model, optimiser, examples, collate, folder, callbacks, **arguments)


def trainer_for(model, optimiser, examples, collate, folder, callbacks=(), **arguments):
    """With bf16 where it is fast, batches of like length, and no logging or saving."""
    device = choose_device()
    options = {"per_device_train_batch_size": BATCH, "bf16": has_fast_bf16(device), "use_cpu": device.type == "cpu"}
    options |= {"train_sampling_strategy": "group_by_length", "warmup_steps": 0.1, "remove_unused_columns": False}
    options |= {"save_strategy": "no", "logging_strategy": "no", "report_to": [], "disable_tqdm": True}
    options["logging_nan_inf_filter"] = False  # it would wait for the device at every step
    return Trainer(
        model,
        TrainingArguments(folder, **(options | arguments)),
        data_collator=collate,
        train_dataset=examples,
        callbacks=list(callbacks),
        optimizers=(optimiser, None),
    )


def literal_step(model, optimiser, tokenizer, batch, positives, negatives):
    """fp32, and four padded passes: gold, ASR, positives and negatives."""
    device = model.encoder.device
    streams = [
        [row[name] for row in rows]
        for rows, name in ((batch, "gold"), (batch, "asr"), (positives, "gold"), (negatives, "gold"))
    ]
    vectors = [
        model.encode(*(tensor.to(device) for tensor in padded(tokenizer, stream).values())) for stream in streams
    ]
    model.objective(*vectors, torch.tensor([row["label"] for row in batch], device=device)).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimiser.step()
    optimiser.zero_grad()


def main(train, test, epochs):
    records, held_out = ([row.fields for row in read_rows(path)] for path in (train, test))
    labels = sorted({record["intent"] for record in records})
    torch.manual_seed(0)
    tokenizer, model = AutoTokenizer.from_pretrained(MiniLm.default_source), Ride(MiniLm.default_source, len(labels))
    with tempfile.TemporaryDirectory() as folder:
        tuned_trainer(
            model, tokenizer, tokenised(tokenizer, records, labels), folder, num_train_epochs=int(epochs)
        ).train()
    model.eval().cpu()
    for stream in ("gold", "asr"):
        with torch.inference_mode():
            vectors = model.encode(**padded(tokenizer, [row[stream] for row in tokenised(tokenizer, held_out, labels)]))
            guesses = model.head(vectors).argmax(-1).tolist()
        rows = [
            {**record, "prediction": {"intent": labels[guess]}} for record, guess in zip(held_out, guesses, strict=True)
        ]
        print(stream, arnlu.score(rows)["accuracy"])


if __name__ == "__main__":
    main(*sys.argv[1:])

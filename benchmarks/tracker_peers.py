"""The state tracker as a careful user of transformers would write it, for `transformers.Trainer`."""

import torch
from loops import DEVICE
from peers import padded, trainer_for
from torch import nn
from transformers import AutoFeatureExtractor, AutoModelForSeq2SeqLM, AutoTokenizer, WhisperModel

_IGNORED = -100
_FRAMES_A_STATE = 9  # as the paper's convolutions shorten the audio


class StockTracker(nn.Module):
    """With Whisper, it has no fusion layer and is given its mels ready made, both of which flatter it."""

    def __init__(self, t5, whisper=None):
        super().__init__()
        self.t5 = AutoModelForSeq2SeqLM.from_pretrained(t5)
        if whisper:
            self.audio_encoder = WhisperModel.from_pretrained(whisper).encoder
            widths = self.audio_encoder.config.d_model, self.t5.config.d_model
            self.shorten = nn.Conv1d(*widths, _FRAMES_A_STATE, _FRAMES_A_STATE)

    def forward(self, input_ids, attention_mask, labels, mels=None):
        states = self.t5.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        if mels is not None:
            heard = self.shorten(self.audio_encoder(mels).last_hidden_state.mT).mT
            states = torch.cat([states, heard], 1)
            attention_mask = nn.functional.pad(attention_mask, (0, heard.shape[1]), value=1)
        output = self.t5(encoder_outputs=(states,), attention_mask=attention_mask, labels=labels, use_cache=False)
        return {"loss": output.loss}


def tracker_trainer(loop, examples, t5, whisper, folder, **arguments):
    """It reads and writes the very tokens that `loop` does, in batches of the same size."""
    codec, tokenizer = loop.task.codec, AutoTokenizer.from_pretrained(t5)
    features = AutoFeatureExtractor.from_pretrained(whisper) if whisper else None
    rows = []
    for step in (example.content for example in examples):
        row = {
            "input_ids": codec.turn_input(step.before, step.asr).source,
            "target": codec.target(step.before, step.after),
        }
        if features:
            samples, rate = step.asr.clip.samples(features.sampling_rate), features.sampling_rate
            row["mel"] = features(samples, sampling_rate=rate, return_tensors="pt").input_features[0]
        rows.append(row)

    def collate(batch):
        inputs = padded(tokenizer, [row["input_ids"] for row in batch])
        inputs["labels"] = nn.utils.rnn.pad_sequence([torch.tensor(row["target"]) for row in batch], True, _IGNORED)
        if features:
            inputs["mels"] = torch.stack([row["mel"] for row in batch])
        return inputs

    model = StockTracker(t5, whisper).to(DEVICE)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    arguments["per_device_train_batch_size"] = loop.settings.batch_size
    return trainer_for(model, optimiser, rows, collate, folder, **arguments)

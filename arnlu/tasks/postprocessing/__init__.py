"""The one stage after a predictor. It is fitted when training ends, saved with the model, and needs no torch."""

"""From text to tokens, windows and batches. Models in torch and exported ones share all of it."""

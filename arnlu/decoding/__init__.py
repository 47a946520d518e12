"""From text to tokens, and from scores to answers. Models in torch and exported ones share all of it."""

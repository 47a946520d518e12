"""Every reach into the layers of a transformers model. Each has a check, and the stock forward pass to fall back on."""

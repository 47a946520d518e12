"""Intent classification: RIDE and its baselines."""

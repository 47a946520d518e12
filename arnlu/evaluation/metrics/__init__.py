"""Scores and their intervals. Nothing here needs a model."""

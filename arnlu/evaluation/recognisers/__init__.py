"""Recognisers compared on the same rows."""

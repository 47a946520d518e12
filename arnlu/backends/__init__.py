"""The built-in speech recognisers."""

"""Simulated recognition errors, with labels carried along."""

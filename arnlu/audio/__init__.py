"""Recordings: where a row's audio is, and its samples."""

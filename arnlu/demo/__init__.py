"""A small example set, and the whole chain run on it. scripts/make_demo_data.py says how the set was made."""

"""Lists of values, found by sound and spelling."""

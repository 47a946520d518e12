"""A speech recogniser of the user's own."""

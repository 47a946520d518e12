"""Work spread over threads, over many files and over a Ray cluster."""

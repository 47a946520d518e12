"""What ASR errors cost a model."""

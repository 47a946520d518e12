"""Word alignment, error rates and label transfer, over the C++ core."""

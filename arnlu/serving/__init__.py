"""`arnlu serve`: a model behind HTTP."""

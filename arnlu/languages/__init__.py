"""What arnlu knows of languages: their codes, how to tell them apart, and their numbers in words."""

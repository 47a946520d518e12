"""From the words that were heard to the value that was meant. docs/values.md describes the method."""

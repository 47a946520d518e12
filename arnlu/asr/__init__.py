"""Speech to text and text to speech, over rows."""

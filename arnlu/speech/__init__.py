"""Speech to text and text to speech: the commands, and the built-in recognisers."""

"""Label Studio: its shapes of export, what a task showed, and what was answered."""

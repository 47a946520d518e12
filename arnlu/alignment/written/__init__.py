"""From what was said to how it is written: the reverse of `arnlu.alignment.spoken`. It reads English."""

from arnlu.alignment.written.comparison import same_value

__all__ = ["same_value"]

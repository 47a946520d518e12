"""What speech recognisers write. A reader names its vendor's fields, and needs only the names here to make rows."""

from arnlu.formats.recognisers.rows import transcript_format
from arnlu.formats.recognisers.segments import Alternative, Segment, TimedWord

__all__ = ["Alternative", "Segment", "TimedWord", "transcript_format"]

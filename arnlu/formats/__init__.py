"""Other files as records, and records as files for other tools. A plugin's reader needs only the names here."""

from arnlu.formats.base import Format, Options, read_json, read_lines

__all__ = ["Format", "Options", "read_json", "read_lines"]

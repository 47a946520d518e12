"""Labels as words that an encoder can read."""

import re


def label_in_words(label: str) -> str:
    """WORK_OF_ART is "work of art", and timeRange "time range"."""
    return re.sub(r"[\s_.-]+|(?<=[a-z])(?=[A-Z])", " ", label).strip().lower() or label

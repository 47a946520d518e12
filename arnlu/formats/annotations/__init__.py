"""The exports of annotation tools. Each reader gives every annotator's answer, and `answers` makes one row of those."""

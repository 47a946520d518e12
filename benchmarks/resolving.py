"""Value F1 of a model with the resolver, without it, and with rapidfuzz on the same spans.

python benchmarks/resolving.py lists ALL.json TRAIN.jsonl TEST.jsonl    # a catalogue of all the files' values
python benchmarks/resolving.py score MODEL TRAIN.jsonl TEST.jsonl ALL.json
python benchmarks/resolving.py latency EXPORT TEST.jsonl LABEL NAMES.txt
python benchmarks/resolving.py defaults MODEL TRAIN.jsonl DEV.jsonl [MODEL TRAIN.jsonl DEV.jsonl ...]
"""

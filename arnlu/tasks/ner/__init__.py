"""Entities: BINDER, AR-BINDER and the token tagger."""

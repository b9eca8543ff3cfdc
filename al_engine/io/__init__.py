"""Readers and decoders. Nothing here imports torch or Django, so any part of Pickwise may use it."""

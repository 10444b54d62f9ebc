"""Flat lists to arrays and back: dtypes, shapes, companions and inference. Nothing here knows files."""

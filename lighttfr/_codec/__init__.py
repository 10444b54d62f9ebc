"""Payloads to arrays and back: the wire and array layers joined, for one record and for a block."""

"""Payloads to flat lists and back: protobuf's wire format. Nothing here knows files, shapes or companions."""

"""Files to payloads and back: framing, compression, sources, indexes and recovery. Nothing here knows Examples."""

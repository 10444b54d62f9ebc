"""From what users hand us to payloads."""

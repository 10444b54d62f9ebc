"""From payloads to what users get back."""

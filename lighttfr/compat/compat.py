"""`tf.compat`: the way to TensorFlow 1's names, and the text helpers that converters use for a BytesList."""

from . import _scope, v1

__all__ = ["as_bytes", "as_str", "as_text", "v1"]
__getattr__ = _scope.refuser("tf.compat")


def as_bytes(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> bytes:
    if not isinstance(bytes_or_text, bytes | bytearray | str):
        raise TypeError(f"expected bytes or str; got {bytes_or_text!r}")
    return bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes(bytes_or_text)


def as_text(bytes_or_text: bytes | str, encoding: str = "utf-8") -> str:
    return bytes_or_text if isinstance(bytes_or_text, str) else as_bytes(bytes_or_text).decode(encoding)


as_str = as_text

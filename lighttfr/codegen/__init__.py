"""Source code with which TensorFlow reads a file as we do. Nothing here imports TensorFlow."""

from ._module import tf_parser

__all__ = ["tf_parser"]

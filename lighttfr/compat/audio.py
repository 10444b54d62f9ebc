"""`tf.audio`: 16-bit WAV files as float32 samples from -1 to 1."""

import io
import wave
from typing import Any, NamedTuple

import numpy as np

from . import _scope
from ._tensors import Tensor, array_of, constant, one_string, string_tensor
from .errors import InvalidArgumentError

__all__ = ["decode_wav", "encode_wav"]
__getattr__ = _scope.refuser("tf.audio")

_FULL_SCALE = 1 << 15


class DecodeWav(NamedTuple):
    """Samples of shape (length, channels), and how many there are a second."""

    audio: Tensor
    sample_rate: Tensor


def decode_wav(
    contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> DecodeWav:
    """Surplus channels and samples are cut. Missing channels repeat the last one, and missing samples are zeros."""
    try:
        with wave.open(io.BytesIO(one_string(contents, "decode_wav"))) as file:
            header, data = file.getparams(), file.readframes(file.getnframes())
    except (wave.Error, EOFError, RuntimeError) as error:
        raise InvalidArgumentError(
            f"this is no WAV file of integer samples: {str(error) or 'it is cut short'}"
        ) from None
    if header.sampwidth != 2:
        raise InvalidArgumentError(f"only 16-bit WAV files can be read; this one has {8 * header.sampwidth} bits")
    if len(data) != 2 * header.nframes * header.nchannels:
        raise InvalidArgumentError("this WAV file is cut short")
    samples = np.frombuffer(data, np.int16).reshape(-1, header.nchannels)
    if desired_channels >= 0:
        samples = samples[:, np.minimum(np.arange(desired_channels), header.nchannels - 1)]
    if desired_samples >= 0:
        samples = np.pad(samples[:desired_samples], [(0, max(desired_samples - len(samples), 0)), (0, 0)])
    return DecodeWav(Tensor(samples.astype(np.float32) / _FULL_SCALE), constant(header.framerate))


def encode_wav(audio: Any, sample_rate: Any, name: str | None = None) -> Tensor:
    """A WAV file of samples of shape (length, channels). Values beyond -1 and 1 are clipped."""
    samples = array_of(audio, "float32")
    if samples.ndim != 2 or not samples.shape[1] or int(sample_rate) <= 0:
        raise InvalidArgumentError(
            f"expected the shape (length, channels) and a positive rate; got {samples.shape} and {int(sample_rate)}"
        )
    scaled = samples.astype(np.float64) * _FULL_SCALE
    # TensorFlow rounds halves away from zero, and NumPy to even.
    rounded = np.trunc(scaled + np.copysign(0.5, scaled))
    encoded = io.BytesIO()
    with wave.open(encoded, "wb") as file:
        file.setparams((samples.shape[1], 2, int(sample_rate), len(samples), "NONE", ""))
        file.writeframes(np.clip(rounded, -_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16).tobytes())
    return string_tensor(encoded.getvalue())

"""Images and sound: the same pixels, samples and bytes as under TensorFlow, but for what the docs say differs."""

import io

import numpy as np
import pytest
from comparison import assert_alike, evaluator, tf

from lighttfr import compat

Image = pytest.importorskip("PIL.Image")

RANDOM = np.random.default_rng(0)
PICTURE = Image.fromarray(RANDOM.integers(256, size=(9, 12, 4), dtype=np.uint8)).resize((61, 45))
RGBA = np.asarray(PICTURE)
DEEP = RANDOM.integers(1 << 16, size=(4, 5, 3), dtype=np.uint16)


def saved(kind, mode, **options):
    file = io.BytesIO()
    PICTURE.convert("RGB" if mode == "P" else mode).convert(mode).save(file, kind, **options)
    return file.getvalue()


JPEGS = {
    "colour": saved("JPEG", "RGB"),
    "grey": saved("JPEG", "L"),
    "CMYK": saved("JPEG", "CMYK"),
    "progressive": saved("JPEG", "RGB", progressive=True, subsampling=0),
    "rotated": saved("JPEG", "RGB", exif=b"Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0\0\0\0\0"),
    "two pictures": saved("MPO", "RGB", save_all=True, append_images=[PICTURE.convert("RGB")]),
    "cut": saved("JPEG", "RGB")[:-200],
}
LOSSLESS = {
    **{f"PNG {mode}": saved("PNG", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")},
    "PNG P, transparent": saved("PNG", "P", transparency=bytes(range(200))),
    "PNG L, transparent": saved("PNG", "L", transparency=128),
    "PNG RGB, transparent": saved("PNG", "RGB", transparency=tuple(RGBA[0, 0, :3].tolist())),
    "PNG of 16 bits": tf.io.encode_png(DEEP[..., :1]).numpy(),
    "cut PNG": saved("PNG", "RGB")[:-200],
    "GIF": saved("GIF", "P"),
    "animated GIF": saved("GIF", "P", save_all=True, append_images=[PICTURE.convert("RGB").rotate(180)]),
    "TIFF": saved("TIFF", "RGB"),
    "text": b"not an image",
    "empty": b"",
}


@pytest.mark.parametrize("name", JPEGS)
@pytest.mark.parametrize(
    "code",
    [
        *(f"tf.io.decode_jpeg(data, {channels}, dct_method='INTEGER_ACCURATE')" for channels in (0, 2, 3, 4)),
        *(f"tf.image.decode_jpeg(data, 0, {ratio}, dct_method='INTEGER_ACCURATE')" for ratio in (2, 3, 8)),
        "[tf.io.extract_jpeg_shape(data), tf.image.extract_jpeg_shape(data, tf.int64), tf.io.is_jpeg(data)]",
        "[tf.shape(tf.io.decode_image(data, 3)), tf.shape(tf.io.decode_png(data))]",
    ],
)
def test_jpeg(code, name):
    assert_alike(evaluator(code, data=JPEGS[name]))


def test_a_colour_jpeg_as_grey():
    assert_alike(evaluator("tf.io.decode_jpeg(data, 1, dct_method='INTEGER_ACCURATE')", data=JPEGS["colour"]))


def test_tensorflows_default_jpeg_decoder_is_a_few_levels_off():
    ours, theirs = (module.io.decode_jpeg(JPEGS["colour"]).numpy().astype(int) for module in (compat, tf))
    assert 0 < abs(ours - theirs).mean() < 1.5
    assert abs(ours - theirs).max() <= 6


@pytest.mark.parametrize("name", LOSSLESS)
@pytest.mark.parametrize(
    "code",
    [
        *(f"tf.io.decode_png(data, {channels})" for channels in (0, 1, 3, 4)),
        *(f"tf.io.decode_image(data, dtype=tf.{dtype})" for dtype in ("uint8", "uint16", "float32")),
        "tf.image.decode_image(tf.constant(data), 3, expand_animations=False)",
        "tf.io.decode_jpeg(data, 3)",
        "tf.io.decode_gif(data)",
        "tf.io.extract_jpeg_shape(data)",
    ],
)
def test_lossless_formats(code, name):
    if (name, code) == ("PNG 1", "tf.io.decode_png(data, 4)"):
        pytest.skip("TensorFlow gives these opaque pixels an alpha of 1, not 255")
    assert_alike(evaluator(code, data=LOSSLESS[name]))


def test_16_bit_colour_is_refused_and_not_rounded():
    with pytest.raises(compat.errors.UnimplementedError, match="16-bit"):
        compat.io.decode_png(tf.io.encode_png(DEEP).numpy(), dtype=compat.uint16)


EXPRESSIONS = r"""
[tf.io.encode_jpeg(rgb), tf.image.encode_jpeg(rgb[..., :1]), tf.io.encode_jpeg(rgb.astype("float32"), "rgb")]
[tf.io.encode_jpeg(rgb, quality=quality) for quality in (0, 10, 75, 100)]
[tf.io.encode_jpeg(rgb, optimize_size=True), tf.io.encode_jpeg(rgb, chroma_downsampling=False)]
tf.io.encode_jpeg(rgb[..., :1], chroma_downsampling=False)
tf.io.encode_jpeg(rgb, progressive=True)
tf.io.encode_jpeg(rgb, density_unit="cm", x_density=7, y_density=9)
tf.io.encode_jpeg(rgb, xmp_metadata="<x/>")
tf.io.encode_jpeg(rgb, "grayscale")
tf.io.encode_jpeg(rgb, quality=101)
tf.io.encode_jpeg(rgba)
tf.io.encode_jpeg(rgb[..., 0])
tf.io.encode_jpeg(tf.cast(rgb, tf.float32))
[tf.io.decode_png(tf.io.encode_png(rgba[..., :channels], 9)) for channels in (1, 2, 3, 4)]
tf.io.decode_png(tf.image.encode_png(deep[..., :1]), dtype=tf.uint16)
[tf.io.decode_png(png) for png in tf.io.encode_png(np.stack([rgb, rgb[::-1]]))]
tf.io.encode_png(rgb.astype("float32"))
tf.io.encode_png(rgb[..., 0])
tf.io.decode_png(deep_png)
tf.io.decode_png([deep_png])
[tf.io.decode_image(saved("BMP", "RGB")), tf.io.decode_bmp(saved("BMP", "L")), tf.io.decode_bmp(saved("BMP", "L"), 3)]
[tf.image.convert_image_dtype(x, to) for x in (rgb, deep) for to in (tf.uint8, tf.uint16, tf.int32, tf.float32)]
[tf.image.convert_image_dtype(np.float32(rgb / 255), to) for to in (tf.uint8, tf.uint16, tf.float64)]
tf.image.convert_image_dtype([-0.5, 0.5, 1.5], tf.uint8, saturate=True)
[tf.io.decode_image(saved("WEBP", mode, lossless=True)) for mode in ("RGB", "RGBA")]
tf.audio.encode_wav(sound, 16000)
[list(tf.audio.decode_wav(tf.audio.encode_wav(sound, 8000), *wanted)) for wanted in ((), (1, 2), (3, 9))]
tf.audio.decode_wav(tf.audio.encode_wav(sound, 8000).numpy()[:-2])
tf.audio.decode_wav(b"not a sound")
tf.audio.encode_wav(sound[0], 8000)
"""


@pytest.mark.parametrize("code", EXPRESSIONS.strip().splitlines())
def test_expression(code):
    sound = np.array([[0, 1], [-1, 2], [0.5 / 2**15, -2.5 / 2**15], [0.3, -2]], np.float32)
    names = {"rgba": RGBA, "rgb": RGBA[..., :3], "deep": DEEP, "deep_png": tf.io.encode_png(DEEP).numpy()}
    assert_alike(evaluator(code, sound=sound, saved=saved, **names))

"""Coverage-guided fuzzing, outside CI. Needs atheris. Make each find a test.

python fuzz/fuzz.py {framing,decoder,tensor} -max_total_time=600
"""

import contextlib
import io
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

with atheris.instrument_imports(include=["lighttfr"]):
    import lighttfr

from agreement import check_lists, check_values
from support import PACKERS, Trickle, assert_same, frame, header, read_until_error

EXAMPLES = [
    {"a": 1, "b": np.float32([1, 2]), "c": [b"x", b""], "d": []},
    {"a": -(2**40), "b": np.ones((2, 2)), "c": "text", "d": [300, 2**62]},
    {"a": np.uint8([[1, 2]]), "b": np.complex64(1), "c": lighttfr.serialize_tensor([1]), "d": np.datetime64(1, "s")},
    {"a": lighttfr.Ragged([0.1, 2.0], [0, 0, 2]), "b": True},
]
PAYLOADS = [lighttfr.encode(example) for example in EXAMPLES] + [lighttfr.encode(EXAMPLES[0], encoding="tensor")]
SCHEMA = {"b": lighttfr.Field("float64", (None, 2)), "d": lighttfr.Field("int64", (2,), default=-1)}


def framing(data):
    """The input is a recipe of records, headers and junk, since a fuzzer cannot guess checksums."""
    choose = atheris.FuzzedDataProvider(data)
    pack = list(PACKERS.values())[choose.ConsumeIntInRange(0, 2)]
    cut, damage = choose.ConsumeIntInRange(0, 60), choose.ConsumeIntInRange(0, 2000)
    content = b""
    while choose.remaining_bytes():
        piece = choose.ConsumeBytes(choose.ConsumeIntInRange(0, 40))
        options = [frame(piece), piece, header(len(piece) ** 3), frame(piece)[:-3], frame(frame(piece))]
        content += options[choose.ConsumeIntInRange(0, 4)]
    stored = bytearray(pack(content))
    if damage < len(stored):
        stored[damage] ^= 0x10
    stored = bytes(stored[: len(stored) - max(0, cut - 30)])

    strict, error = read_until_error(lighttfr.RecordReader(io.BytesIO(stored)))
    reader = lighttfr.RecordReader(Trickle(stored, 7), on_error="skip")
    salvaged = list(reader)
    assert salvaged[: len(strict)] == strict
    assert bool(error) == bool(reader.losses)
    if reader.compressions == [None]:
        assert all(frame(payload) in stored for payload in salvaged)
        assert len(frame(*salvaged)) + sum(loss.size for loss in reader.losses) == len(stored)
    FILE.write_bytes(stored)
    try:
        lighttfr.RecordWriter(FILE, "a").close()
    except lighttfr.TFRecordError:
        assert FILE.read_bytes() == stored
    else:
        assert list(lighttfr.RecordReader(FILE)) == salvaged


def decoder(data):
    """Alone in its block, and among other records: both are decoded vectorised."""
    for payloads in ([data] * 6, [PAYLOADS[len(data) % 3]] * 6 + [data]):
        check_lists(payloads)
        check_values(payloads)
        check_values(payloads, SCHEMA)


def tensor(data):
    with contextlib.suppress(lighttfr.DecodeError):
        array = lighttfr.parse_tensor(data)
        if array.size < 1000:
            assert_same(lighttfr.parse_tensor(lighttfr.serialize_tensor(array)), array)
    assert lighttfr.decode(lighttfr.encode({"x": data})) == {"x": data}


SEEDS = {
    framing: [bytes(range(200))],
    decoder: PAYLOADS,
    tensor: [lighttfr.serialize_tensor(value) for value in (1.5, [[True], [False]], [b"a", b""], np.zeros((0, 2)))],
}

if __name__ == "__main__":
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", lighttfr.TFRecordWarning)
    target = {function.__name__: function for function in SEEDS}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as seeds, tempfile.TemporaryDirectory() as folder:
        FILE = Path(folder, "file")
        for number, seed in enumerate(SEEDS[target]):
            Path(seeds, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], seeds, "-max_len=600", "-rss_limit_mb=8192", *sys.argv[2:]], target)
        atheris.Fuzz()

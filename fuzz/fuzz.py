"""Coverage-guided fuzzing, outside CI. Needs atheris. Make each find a test.

python fuzz/fuzz.py {framing,wire,decoder,tensor} -max_total_time=600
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
    from lighttfr._wire import spans

from agreement import check_layouts, check_lists, check_values
from support import PACKERS, Trickle, assert_same, frame, header, read_until_error

EXAMPLES = [
    {"a": 1, "b": np.float32([1, 2]), "c": [b"x", b""], "d": []},
    {"a": -(2**40), "b": np.ones((2, 2)), "c": "text", "d": [300, 2**62]},
    {"a": np.uint8([[1, 2]]), "b": np.complex64(1), "c": lighttfr.serialize_tensor([1]), "d": np.datetime64(1, "s")},
    {"a": lighttfr.Ragged([0.1, 2.0], [0, 0, 2]), "b": True},
]
PAYLOADS = [lighttfr.encode(example) for example in EXAMPLES] + [lighttfr.encode(EXAMPLES[0], encoding="tensor")]
STEPS = [
    {"a": lighttfr.Ragged(np.arange(6) << 6, [0, 1, 1, 6]), "b": np.float32([[1, 2], [3, 4]]), "c": [b"x", b"yz"]},
    {"a": np.arange(3), "b": np.ones((2, 40)), "c": np.zeros((0, 2), np.uint8)},
]
PAYLOADS += [lighttfr.encode(steps, schema=dict.fromkeys(steps, lighttfr.Field(sequence=True))) for steps in STEPS]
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


def blocks_with(data):
    """Alone in its block, which is then uniform, and among other records. Both are decoded vectorised."""
    return [data] * 8, [PAYLOADS[len(data) % len(PAYLOADS)]] * 5 + [data]


def wire(data):
    """The parsers alone against protobuf, which is quick enough for many more runs than `decoder`."""
    for payloads in blocks_with(data):
        check_lists(payloads)


def decoder(data):
    """One of the four combinations, as chosen by the input, and the cached layouts of single records."""
    choice = sum(data) % 4
    payloads, schema = blocks_with(data)[choice // 2], [None, SCHEMA][choice % 2]
    check_values(payloads, schema)
    check_layouts(FILE, payloads[-3:], schema=schema)


def tensor(data):
    with contextlib.suppress(lighttfr.DecodeError):
        array = lighttfr.parse_tensor(data)
        if array.size < 1000:
            assert_same(lighttfr.parse_tensor(lighttfr.serialize_tensor(array)), array)
    assert lighttfr.decode(lighttfr.encode({"x": data})) == {"x": data}


SEEDS = {
    framing: [bytes(range(200))],
    wire: PAYLOADS,
    decoder: PAYLOADS,
    tensor: [lighttfr.serialize_tensor(value) for value in (1.5, [[True], [False]], [b"a", b""], np.zeros((0, 2)))],
}

if __name__ == "__main__":
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", lighttfr.TFRecordWarning)
    # So that a few records go in lock step too.
    spans._FEWEST_IN_LOCK_STEP = 3
    target = {function.__name__: function for function in SEEDS}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as seeds, tempfile.TemporaryDirectory() as folder:
        FILE = Path(folder, "file")
        for number, seed in enumerate(SEEDS[target]):
            Path(seeds, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], seeds, "-max_len=600", "-rss_limit_mb=8192", *sys.argv[2:]], target)
        atheris.Fuzz()

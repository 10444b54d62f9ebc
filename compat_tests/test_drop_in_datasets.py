"""Datasets and ragged features: the same elements, in the same order, as under TensorFlow."""

import pytest
from comparison import assert_alike, evaluator, tf

from lighttfr import compat

EXPRESSIONS = r"""
list(D.from_tensor_slices({"a": [1, 2], "b": (["x", "y"], np.eye(2))}))
list(D.from_tensor_slices(tf.SparseTensor([[0, 1], [2, 0]], [5, 6], [3, 2])))
D.from_tensor_slices(([1], [1, 2]))
D.from_tensor_slices(1)
list(D.from_tensor_slices([]))
list(D.from_tensors(([1, 2], "a")).repeat(2))
list(D.from_generator(lambda n: ((b"a", [i]) for i in range(n)), (tf.string, tf.int64), ((), [None]), args=[2]))
list(D.from_generator(lambda: [{"a": np.ones(2)}], output_signature={"a": tf.TensorSpec([2], tf.float32)}))
list(D.from_generator(lambda: [b"a"], output_types=tf.string, output_shapes=()))
list(D.from_generator(lambda: [1], tf.int32))
list(D.from_generator(lambda: [[1]], tf.int32, tf.TensorShape([2])))
[list(D.zip((D.range(3), D.range(2, 9, 2)))), list(D.zip({"a": D.range(1)})), list(D.zip(D.range(1), D.range(2)))]
[list(D.range(5).filter(lambda x: x > 2)), list(D.range(3).enumerate(1).filter(lambda n, x: n != 2))]
list(D.range(2).filter(lambda x: x))
[list(D.range(2).repeat().take(5)), list(D.range(0).repeat()), list(D.range(2).repeat(0)), list(D.range(2).repeat(2))]
list(D.range(7).shard(3, 1).concatenate(D.range(2)).cache().repeat(2).prefetch(tf.data.experimental.AUTOTUNE))
D.range(7).shard(3, 3)
list(D.range(5).batch(2).unbatch().with_options(tf.data.Options()).apply(lambda d: d.skip(1)))
D.range(5).reduce(0, lambda n, _: n + 1)
list(D.range(4).flat_map(lambda n: D.range(n)))
[list(D.range(7).interleave(lambda n: D.from_tensors(n).repeat(n % 4), c, b)) for c in (1, 2, 3, 9) for b in (1, 2)]
list(D.range(1, 4).map(lambda n: (n, tf.constant([7, 8, 9])[:n])).padded_batch(2))
list(D.range(3).map(lambda n: {"a": tf.constant(["x", "y"])[:n]}).padded_batch(2, {"a": [3]}, "-", True))
list(D.range(1, 3).map(lambda n: (tf.constant([7, 8])[:n], 0.5)).padded_batch(2, ([None], []), (-1, 0.0)))
list(D.from_tensors([1, 2]).padded_batch(1, [3, 3]))
[[list(d), list(d)] for seed in (0, 1, -5, 2**40) for d in [D.range(20).shuffle(7, seed)]]
[[list(d), list(d)] for d in [D.range(20).shuffle(100, 1, reshuffle_each_iteration=False)]]
list(D.range(9).shuffle(4, 1).repeat(3))
list(D.range(9).repeat(3).shuffle(4, 1))
list(D.range(9).shuffle(tf.data.UNKNOWN_CARDINALITY, 1))
[list(d.take(3)) + list(d.skip(3)) for d in [D.range(9).shuffle(9, 42)]]
[tf.random.set_seed(7), list(D.range(9).shuffle(9)), list(D.range(9).shuffle(9)), list(D.range(9).shuffle(9, 1))]
[tf.random.set_seed(0), list(D.range(9).shuffle(9, 0))]
sorted(D.range(9).shuffle(3).as_numpy_iterator())
list(D.range(2).shuffle(0))
[len(d) for r in [D.range(5)] for d in (r.batch(2), r.batch(2, True), r.skip(9), r.repeat().take(7), r.shard(2, 0))]
[d.cardinality() for r in [D.range(5)] for d in (r.repeat(), r.filter(lambda x: x > 0).take(2), r.concatenate(r))]
len(tf.data.TFRecordDataset([]))
[[i.next(), i.get_next(), next(i), list(i)] for i in [iter(D.range(4))]] + [D.range(1).as_numpy_iterator().next()]
iter(D.range(0)).get_next()
[D.range(3).batch(3).get_single_element(), tf.data.experimental.get_single_element(D.range(1))]
D.range(2).get_single_element()
D.range(0).get_single_element()
list(D.from_generator(lambda: [([1], 2)], (tf.int32, tf.int64), (tf.TensorShape(None), tf.TensorShape([]))))
tf.data.experimental.TFRecordWriter("a").write(D.range(2))
"""


@pytest.fixture(autouse=True)
def no_global_seed(scratch):
    yield
    for module in (tf, compat):
        module.random.set_seed(None)


@pytest.mark.parametrize("code", EXPRESSIONS.strip().splitlines())
def test_expression(code):
    assert_alike(lambda module: evaluator(code, D=module.data.Dataset)(module))


def ints(**lists):
    return {name: tf.train.Feature(int64_list={"value": values}) for name, values in lists.items()}


ROWS = [
    ints(x=range(6), splits=[0, 4, 4, 6], lengths=[4, 0, 2], starts=[0, 4], limits=[4, 6], ids=[0, 0, 2, 2, 2, 3]),
    ints(x=[7, 8], splits=[0, 2], lengths=[1, 1, 0], starts=[0], limits=[2, 2], ids=[1, 1]),
]
PARTITIONS = [
    "",
    "R.RowSplits('splits')",
    "R.RowLengths('lengths')",
    "R.RowStarts('starts')",
    "R.RowLimits('limits')",
    "R.ValueRowIds('ids')",
    "R.UniformRowLength(2)",
    "R.UniformRowLength(3), R.RowLengths('lengths')",
    "R.RowLengths('limits')",
]


@pytest.mark.parametrize("partitions", PARTITIONS)
@pytest.mark.parametrize(
    "parse",
    [
        "tf.io.parse_single_example(records[0], spec)['y']",
        "tf.io.parse_example(records, spec)['y']",
        "tf.io.parse_single_sequence_example(sequence, None, spec)[1]['y']",
        "tf.io.parse_sequence_example([sequence, b'', sequence], None, spec)[1]['y']",
    ],
)
def test_ragged_partitions(parse, partitions):
    records = [tf.train.Example(features={"feature": row}).SerializeToString() for row in ROWS]
    lists = {name: {"feature": [row[name] for row in ROWS]} for name in ROWS[0]}
    sequence = tf.train.SequenceExample(feature_lists={"feature_list": lists}).SerializeToString()

    def run(module):
        code = f"R(tf.int64, 'x', [{partitions}], validate=True)"
        spec = {"y": evaluator(code, R=module.io.RaggedFeature)(module)}
        parsed = evaluator(parse, spec=spec, records=records, sequence=sequence)(module)
        if not isinstance(parsed, module.RaggedTensor):
            return parsed
        views = parsed.to_list(), parsed.to_tensor(-1), parsed.numpy(), parsed.row_lengths(), parsed.flat_values
        return parsed, parsed.shape.as_list(), str(parsed).split()[0], parsed[-1], module.cast(parsed, "float32"), views

    assert_alike(run)


@pytest.mark.parametrize("batch", ["records", "records[1]", "records[:2]", "records[2:]", "[records]"])
@pytest.mark.parametrize(
    "spec",
    [
        "{'x': S([2], tf.int64, allow_missing=True), 'word': S([], tf.string, allow_missing=True)}",
        "{'x': S([2], tf.int64), 'word': tf.io.VarLenFeature(tf.string)}",
        "{'x': tf.io.VarLenFeature(tf.int64)}",
        "{'x': S([3], tf.int64, allow_missing=True)}",
    ],
)
def test_a_batch_of_sequences(batch, spec):
    def sequence(steps):
        lists = {
            "x": {"feature": [ints(x=[step, 9])["x"] for step in range(steps)]},
            "word": {"feature": [{"bytes_list": {"value": [b"a"]}}] * steps},
        }
        message = tf.train.SequenceExample(context={"feature": ints(n=[steps])}, feature_lists={"feature_list": lists})
        return message.SerializeToString()

    records = [sequence(1), sequence(3), b""]
    code = f"tf.io.parse_sequence_example({batch}, {{'n': tf.io.FixedLenFeature([], tf.int64, -1)}}, {spec})"
    assert_alike(lambda module: evaluator(code, records=records, S=module.io.FixedLenSequenceFeature)(module))

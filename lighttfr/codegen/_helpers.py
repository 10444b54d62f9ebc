"""The functions that a generated parser may call. It gets only those that it does call.

They branch with `tf.cond`, not `if`, so that they work where AutoGraph cannot find their source.
"""

HELPERS = {
    "exact_float64": '''
def exact_float64(rounded, extra):
    """`extra` holds the doubles themselves, or an int32 to add to the bits of each, or nothing."""
    doubles, length = tf.cast(rounded, tf.float64), tf.strings.length(extra)

    def decode(dtype):
        return tf.reshape(tf.io.decode_raw(extra, dtype), tf.shape(rounded))

    def correct():
        return tf.bitcast(tf.bitcast(doubles, tf.int64) + tf.cast(decode(tf.int32), tf.int64), tf.float64)

    cases = [(length == 0, lambda: doubles), (length == 8 * tf.size(rounded), lambda: decode(tf.float64))]
    return tf.ensure_shape(tf.case(cases, correct), rounded.shape)
''',
    "check_dtype": '''
def check_dtype(data, stored, expected):
    """Raw bytes of another dtype would decode without an error, to wrong numbers."""
    with tf.control_dependencies([tf.debugging.assert_equal(stored, expected, "a record has another dtype")]):
        return tf.identity(data)
''',
    "shape_or": '''
def shape_or(stored, fallback):
    """The shape that the record stores, if it has one of this rank."""
    fallback = tf.constant(fallback, tf.int64)
    return tf.reshape(tf.cond(tf.size(stored) == tf.size(fallback), lambda: stored, lambda: fallback), fallback.shape)
''',
    "any_rank": '''
def any_rank(values, stored):
    """With no stored shape, one value is a scalar and any other count is a vector."""
    is_flat = (tf.size(stored) == 0) & (tf.size(values) != 1)
    return tf.cond(is_flat, lambda: values, lambda: tf.reshape(values, stored))
''',
    "join_sizes": """
def join_sizes(*sizes):
    return tf.concat([tf.reshape(tf.cast(size, tf.int64), [-1]) for size in sizes], 0)
""",
    "if_present": """
def if_present(stored, restore, default):
    return tf.cond(tf.size(stored) > 0, restore, lambda: default)
""",
    "decode_steps": '''
def decode_steps(steps, decode, dtype):
    """One string a step as one flat row a step."""
    row = tf.RaggedTensorSpec([None], dtype, ragged_rank=0)
    return tf.map_fn(lambda step: tf.reshape(decode(step), [-1]), steps, fn_output_signature=row)
''',
    "shape_of_tensors": """
def shape_of_tensors(steps, dtype, if_none):
    def measure():
        return tf.concat([tf.shape(steps, tf.int64), tf.shape(tf.io.parse_tensor(steps[0], dtype), tf.int64)], 0)

    return tf.cond(tf.size(steps) > 0, measure, lambda: if_none)
""",
    "even_steps": '''
def even_steps(steps, shape):
    """Flat rows as a dense tensor, in which each step has this shape."""
    shape = tf.cast(shape, tf.int64)
    sizes = tf.cast(steps.row_lengths(), tf.int64)
    with tf.control_dependencies([tf.debugging.assert_equal(sizes, tf.reduce_prod(shape), "a step has another size")]):
        return tf.reshape(steps.values, tf.concat([tf.shape(sizes, tf.int64), shape], 0))
''',
    "uneven_steps": '''
def uneven_steps(steps, shape):
    """Flat rows as a RaggedTensor, in which each step is any number of items of this shape."""
    shape = tf.cast(shape, tf.int64)
    size = tf.maximum(tf.reduce_prod(shape), 1)
    items = tf.reshape(steps.values, tf.concat([tf.shape(steps.values, tf.int64) // size, shape], 0))
    return tf.RaggedTensor.from_row_lengths(items, tf.cast(steps.row_lengths(), tf.int64) // size)
''',
}

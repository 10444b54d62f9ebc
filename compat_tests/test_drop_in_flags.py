"""A TensorFlow 1 program with flags and logs. Both are global, so it runs in a process of its own."""

import re
import subprocess
import sys

import pytest

pytest.importorskip("tensorflow")

PROGRAM = """
import sys
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
flags = tf.app.flags
FLAGS = flags.FLAGS
flags.DEFINE_string("output", None, "Where to write.")
tf.flags.DEFINE_integer(flag_name="count", default_value=1, docstring="How many.")
flags.DEFINE_bool("upper", True, "Whether to shout.")
flags.DEFINE_list("words", "a,b", "What to write.")
flags.mark_flag_as_required("output")

arguments, sys.argv = sys.argv, [sys.argv[0], "--output=early"]
print(FLAGS.is_parsed(), FLAGS.output, FLAGS.is_parsed(), "count" in FLAGS, FLAGS["count"].default)
sys.argv = arguments


def main(rest):
    FLAGS.count += 1
    print(rest[1:], FLAGS.output, FLAGS.count, FLAGS.upper, FLAGS.words)
    print([flag.name for flag in FLAGS.get_key_flags_for_module(sys.modules[__name__])])
    tf.logging.set_verbosity(tf.logging.WARN)
    tf.logging.info("said: nothing")
    tf.logging.warn("said: %d%%", 5)
    tf.get_logger().setLevel("INFO")
    for number in range(FLAGS.count):
        tf.logging.log_first_n(tf.logging.ERROR, "said: first %d", 2, number)
        tf.logging.log_if(tf.logging.INFO, "said: if", number == 1)
    tf.logging.fatal("fatal, and goes on at %d", tf.logging.get_verbosity())
    return 3


tf.app.run()
"""


def test_flags_and_logs(tmp_path):
    def run(module):
        script = tmp_path / "program.py"
        script.write_text(PROGRAM.replace("tensorflow.compat.v1", module))
        arguments = ["--output", "out", "--count=4", "--noupper", "--unknown=1", "file"]
        done = subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True)
        assert "fatal, and goes on at 20" in done.stderr
        return done.returncode, done.stdout, re.findall(r"(?m)^(\w).* program.py:(\d+)\] (said.*)", done.stderr)

    ours = run("lighttfr.compat.v1")
    assert (ours[0], len(ours[2])) == (3, 4)
    assert ours == run("tensorflow.compat.v1")

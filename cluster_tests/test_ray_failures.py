"""Two nodes, and workers that are killed while they write."""

import os
import signal

import numpy as np
import pytest

import lighttfr

ray = pytest.importorskip("ray")

from ray.cluster_utils import Cluster  # noqa: E402

from lighttfr.ray import read_tfrecords, write_tfrecords  # noqa: E402


@pytest.fixture
def two_nodes():
    node = {"num_cpus": 1, "object_store_memory": 100 << 20}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        ray.init(address=cluster.address, include_dashboard=False)
        cluster.wait_for_nodes()
        yield
    finally:
        ray.shutdown()
        cluster.shutdown()


def test_killed_workers_leave_no_duplicate_and_no_half_shard(two_nodes, path, tmp_path):
    x = np.random.default_rng(0).random((8000, 256), np.float32)
    lighttfr.save(path, {"id": np.arange(len(x)), "x": x})
    out = tmp_path / "out"

    def arm(batch):
        """Runs in the worker that writes the batch. One dies in the middle of a shard, and one just after."""
        for moment, victim in (("write_batch", 1000), ("close", 5000)):
            marker = tmp_path / f"killed after {moment}"
            if victim in batch["id"] and not marker.exists():
                original = getattr(lighttfr.Writer, moment)

                def die(writer, *arguments, original=original, marker=marker):
                    original(writer, *arguments)
                    if not writer.closed:
                        writer.flush()
                    marker.write_text(" ".join(str(lighttfr.count(shard)) for shard in out.glob("part-*")))
                    os.kill(os.getpid(), signal.SIGKILL)

                setattr(lighttfr.Writer, moment, die)
        return batch

    shards = write_tfrecords(read_tfrecords(path, override_num_blocks=4).map_batches(arm, batch_size=None), out)

    assert len(ray.nodes()) == 2
    whole = {str(lighttfr.count(shard)) for shard in shards}
    for moment in ("write_batch", "close"):
        assert set((tmp_path / f"killed after {moment}").read_text().split()) <= whole
    assert sorted(map(str, out.iterdir())) == shards
    result = lighttfr.load(out)
    assert result["id"].tolist() == list(range(len(x)))
    np.testing.assert_array_equal(result["x"], x, strict=True)

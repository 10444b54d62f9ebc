"""The manual's Beam recipe, run in process."""

import numpy as np
import pytest

import lighttfr

pytest.importorskip("apache_beam")


def test_the_recipe_reads_and_writes_our_files(run_docs):
    run_docs("Apache Beam")
    given, result = lighttfr.load("poses.tfrecord"), lighttfr.load("centred-*")
    order = np.argsort(result["id"])
    assert result["id"][order].tolist() == given["id"].tolist()
    assert result["pose"].dtype == np.float64
    assert result["pose"][order].tolist() == [(pose - pose.mean()).tolist() for pose in given["pose"]]

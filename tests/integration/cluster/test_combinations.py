"""Seeded combinations of features give the same bits however the job is split, read and written."""

import os
import random

import h5py
import numpy as np
import pytest

from support.combinations import VOXEL_CHOICES, draw_job, draw_phantom
from support.files import read_dataset, write_scan
from support.program import format_flags, reconstruct_volume, run_tomolith

SEEDS = range(int(os.environ.get("TOMOLITH_COMBINATIONS", "6")))


def write_compressed_copy(scan, path):
    with h5py.File(scan) as file:
        data, flats, darks = (file[f"exchange/data{kind}"][()] for kind in ("", "_white", "_dark"))
    storage = {"chunks": (1, *data.shape[1:]), "compression": "gzip"}
    return write_scan(path, data, read_dataset(scan, "exchange/theta"), flats, darks, **storage)


@pytest.mark.parametrize("seed", SEEDS)
def test_combination(tmp_path, seed):
    generator = random.Random(seed)
    scan, shape, job = tmp_path / "scan.h5", draw_phantom(generator), draw_job(generator)
    job |= generator.choice(VOXEL_CHOICES)
    run_tomolith("phantom", "-o", scan, *format_flags(shape))
    full_volume = reconstruct_volume(scan, tmp_path / "full.h5", shape["center"], job)
    assert np.isfinite(full_volume).all() and full_volume.std(axis=(1, 2)).min() > 0

    first = generator.randrange(len(full_volume))
    end = generator.randrange(first, len(full_volume)) + 1
    split = {
        "input.rows": (first * job["input.binning"], end * job["input.binning"]),
        "input.read": generator.choice(["scatter", "each"]),
        "device.batch": generator.choice([1, 3, 7, "auto"]),
        "output.layout": generator.choice(["single", "parts"]),
    }
    copy = write_compressed_copy(scan, tmp_path / "copy.h5") if generator.random() < 0.5 else scan
    ranks = generator.choice([None, 2, 3])
    partial_volume = reconstruct_volume(
        copy, tmp_path / "part.h5", shape["center"], job | split, ranks=ranks
    )
    np.testing.assert_array_equal(partial_volume, full_volume[first:end])

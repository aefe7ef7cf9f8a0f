"""The sinograms of nghia-vo/sarepy (Apache-2.0) in TOMOLITH_SCANS/rings, 600 x 2560 each."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from support.program import reconstruct_volume

CENTERS = {
    "all_stripe_types_sample1.tif": 1271.75,
    "sinogram_dead_stripe.tif": 1272.75,
    "valid_stripes.tif": 1271.2,
}
# After remove_all_stripe(3, 51, 21) of Algotom 1.7
ALGOTOM_RING_AMPLITUDES = {
    "all_stripe_types_sample1.tif": 1.64e-5,
    "sinogram_dead_stripe.tif": 0.68e-5,
}


def reconstruct_real_sinogram(scans: Path, name: str, output: Path, method: str) -> NDArray[Any]:
    keys = {
        "input.signal": "transmission",
        "geometry.angle_range": (0, 179.7),
        "preprocess.stripes": method,
        "reconstruction.method": "fourier",
    }
    return np.asarray(reconstruct_volume(scans / "rings" / name, output, CENTERS[name], keys)[0])


def bin_slice(image: NDArray[Any], factor: int = 4) -> NDArray[Any]:
    return np.asarray(image.reshape(len(image) // factor, factor, -1, factor).mean((1, 3)))

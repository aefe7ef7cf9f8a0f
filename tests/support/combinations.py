"""Seeded phantoms and jobs, for test_combinations.py and scripts/compare_builds.py."""

import random
from typing import Any

Keys = dict[str, Any]

OPTICS = {
    "geometry.pixel_size": 2,
    "preprocess.phase.energy": 20,
    "preprocess.phase.distance": 30,
    "preprocess.phase.delta_beta": 40,
}
JOB_CHOICES: dict[str, list[Any]] = {
    "input.binning": [1, 1, 2],
    "input.read": ["scatter", "each"],
    "geometry.tilt": [0, 0, -2.5],
    "preprocess.outliers": ["none", "median"],
    "preprocess.stripes": ["none", "sorting", "all"],
    "preprocess.phase.method": ["none", "none", "paganin"],
    "reconstruction.method": ["direct", "fourier"],
    "reconstruction.filter": ["ramp", "hann"],
    "reconstruction.cutoff": [1, 0.8],
    "reconstruction.mask": ["none", "circle"],
    "reconstruction.region": ["null", (6, 40, 10, 36)],
    "device.batch": ["auto", 3, 7],
}
VOXEL_CHOICES: list[Keys] = [
    {},
    {},
    {"output.dtype": "uint16", "output.range": (-50, 200)},
    {"output.dtype": "uint16"},
    {"output.dtype": "uint8"},
]


def draw_phantom(generator: random.Random, scale: int = 1) -> Keys:
    size, rotation = generator.randrange(49, 64) * scale, generator.choice([180, 180, 360])
    axis = size / (5 if rotation == 360 and generator.random() < 0.7 else 2)
    return {
        "size": size,
        "rows": generator.randrange(12, 40) * scale,
        "angles": generator.randrange(60, 100) * scale,
        "range": rotation,
        "center": round(axis + generator.uniform(-3, 3), 2),
        **{"noise": 0.01, "stripes": 0.05, "zingers": 0.001, "dead-pixels": 0.002},
    }


def draw_job(generator: random.Random) -> Keys:
    return OPTICS | {key: generator.choice(values) for key, values in JOB_CHOICES.items()}

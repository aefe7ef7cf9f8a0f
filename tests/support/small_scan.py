"""One small scan, and writers for the beamlines' layouts."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from reference.phantom import make_sample, project_ellipses
from support.files import update_file, write_scan
from support.program import format_flags, run_tomolith

ANGLE_COUNT, ROW_COUNT, COLUMN_COUNT, CENTER = 36, 5, 48, 23.0
DEGREES = np.arange(ANGLE_COUNT) * 180 / ANGLE_COUNT
FRAME_CHUNKS: dict[str, Any] = {"chunks": (1, ROW_COUNT, COLUMN_COUNT)}
ANGLE_RANGE = {"geometry.angle_range": (0, DEGREES[-1])}
# For tests of the readers: normalisation would hide a wrong selection or scale of the flats.
UNNORMALIZED = {"preprocess.normalize": "none"}

# Every pixel has its own gain and every row its own density, which exposes indexing errors.
# The counts fit all types, float16 and int8 included.
_generator = np.random.default_rng(4)
_sinogram = project_ellipses(make_sample(20), np.radians(DEGREES), COLUMN_COUNT, CENTER)
ATTENUATION = _sinogram[:, None, :] * np.linspace(0.5, 1, ROW_COUNT)[:, None]
DARKS = _generator.integers(2, 6, (2, ROW_COUNT, COLUMN_COUNT)).astype(np.uint16)
FLATS = (
    _generator.integers(100, 120, (ROW_COUNT, COLUMN_COUNT)) + np.arange(4)[:, None, None]
).astype("u2")
DATA = np.rint(DARKS[0] + (FLATS[0] - DARKS[0]) * np.exp(-ATTENUATION)).astype(np.uint16)

FRAMES = np.concatenate([DARKS, FLATS, DATA])
IMAGE_KEYS = np.repeat([2, 1, 0], [len(DARKS), len(FLATS), ANGLE_COUNT])
FRAME_DEGREES = np.concatenate([np.zeros(len(DARKS) + len(FLATS)), DEGREES])


def write_exchange(path: Path, changes: Mapping[str, Any] | None = None, **storage: Any) -> Path:
    return update_file(write_scan(path, DATA, DEGREES, FLATS, DARKS, **storage), changes or {})


def write_nxtomo(
    path: Path,
    frames: Any = FRAMES,
    keys: ArrayLike = IMAGE_KEYS,
    degrees: ArrayLike = FRAME_DEGREES,
    entry: str = "entry",
    changes: Mapping[str, Any] | None = None,
) -> Path:
    """The paths in `changes` are relative to `entry`."""
    contents = {
        "definition": "NXtomo",
        "instrument/detector/data": frames,
        "instrument/detector/image_key": keys,
        "sample/rotation_angle": degrees,
        **(changes or {}),
    }
    return update_file(path, {f"{entry}/{name}": value for name, value in contents.items()})


def write_virtual_sources(directory: Path, **storage: Any) -> h5py.VirtualLayout:
    """Distributes the frames round-robin over three files, as three writers do."""
    layout = h5py.VirtualLayout(FRAMES.shape, FRAMES.dtype)
    (directory / "raw").mkdir()
    for writer in range(3):
        name, frames = f"raw/writer{writer}.h5", FRAMES[writer::3]
        with h5py.File(directory / name, "w") as file:
            file.create_dataset("frames", data=frames, **storage)
        layout[writer::3] = h5py.VirtualSource(name, "frames", frames.shape)
    return layout


def write_tiff_series(
    directory: Path, name: str, frames: NDArray[Any], first_index: int = 0, **options: Any
) -> None:
    """`name` has a {} for the frame index."""
    import tifffile

    for index, frame in enumerate(frames, first_index):
        path = directory / name.format(index)
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, frame, **options)


def write_tiff_directory(directory: Path, **options: Any) -> Path:
    for name, frames in {"tomo": DATA, "flat": FLATS, "dark": DARKS}.items():
        write_tiff_series(directory, f"white_oak_{name}_{{}}.tif", frames, **options)
    return directory


def inspect_scan(scan: Path, keys: Mapping[str, object] | None = None, **options: Any) -> Any:
    return json.loads(
        run_tomolith("inspect", scan, "--json", *format_flags(keys or {}), **options).stdout
    )


def get_problems(scan: Path, keys: Mapping[str, object] | None = None, **options: Any) -> str:
    return " ".join(inspect_scan(scan, keys, **options)["problems"])


def add_units(name, value, units):
    return {name: value, f"{name}@units": units}

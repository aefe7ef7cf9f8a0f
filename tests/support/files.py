"""Writes scans and reads volumes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from reference.phantom import project_ellipses


def write_scan(
    path: Path,
    data: ArrayLike,
    degrees: ArrayLike | None,
    flats: ArrayLike | None = None,
    darks: ArrayLike | None = None,
    **storage: Any,
) -> Path:
    """A Data Exchange file of (frame, row, column) stacks. `storage` goes to create_dataset."""
    with h5py.File(path, "w") as file:
        for name, frames in {"data": data, "data_white": flats, "data_dark": darks}.items():
            if frames is not None:
                file.create_dataset(f"exchange/{name}", data=frames, **storage)
        if degrees is not None:
            file["exchange/theta"] = degrees
    return path


def write_attenuation(path: Path, attenuation: ArrayLike, degrees: ArrayLike) -> Path:
    """A scan in float32 counts, with a flat and a dark, of (angle, row, column) line integrals."""
    counts = (100 + 20000 * np.exp(-np.asarray(attenuation))).astype(np.float32)
    frame = np.ones_like(counts[:1])
    return write_scan(path, counts, degrees, flats=20100 * frame, darks=100 * frame)


def write_ellipse_scan(directory, ellipses, degrees, columns, center, shifts=0.0, rows=1):
    """Row r holds the object at 1 + r / 10 times its density."""
    sinogram = project_ellipses(ellipses, np.radians(degrees), columns, center, shifts)
    gains = 1 + np.arange(rows)[:, None] / 10
    return write_attenuation(directory / "scan.h5", sinogram[:, None] * gains, degrees), sinogram


def update_file(path: Path, contents: Mapping[str, Any]) -> Path:
    """Adds or replaces datasets, links and "dataset@attribute"s. None removes a dataset."""
    with h5py.File(path, "a") as file:
        for name, value in contents.items():
            owner, _, attribute = name.partition("@")
            if attribute:
                file[owner].attrs[attribute] = value
                continue
            if file.get(name, getlink=True) is not None:
                del file[name]
            if isinstance(value, h5py.VirtualLayout):
                file.create_virtual_dataset(name, value)
            elif value is not None:
                file[name] = value
    return path


def read_dataset(path: Path, dataset: str) -> Any:
    """A dataset's whole value; text as str."""
    with h5py.File(path, "r") as file:
        value = file[dataset][()]
    return value.decode() if isinstance(value, bytes) else value


def read_volume(path: Path) -> NDArray[Any]:
    return np.asarray(read_dataset(path, "/entry/data/data"))

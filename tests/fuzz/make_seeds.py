"""Usage: make_seeds.py chunks|headers DIRECTORY

Writes valid inputs for fuzz_chunks.c or fuzz_headers.c.
"""

import io
import itertools
import struct
import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import tifffile
import zstandard

BITSHUFFLE_ID, ZSTD_ID = 32008, 32015
# In the order of fuzz_chunks.c.
FILTER_IDS = [1, 2, 3, 32001, 32004, BITSHUFFLE_ID, ZSTD_ID]


def encode_chunk_input(pixels, filters, stored, filter_mask=0):
    """Each filter is (id, block_element_count, codec)."""
    size = pixels.nbytes
    header = struct.pack("=3I2H", size, size // 3, size // 3, len(filters), filter_mask)
    for filter_id, *values in filters:
        header += struct.pack("=4I", FILTER_IDS.index(filter_id), pixels.itemsize, *values)
    return header.ljust(64, b"\0") + stored


def encode_with_hdf5(pixels, options):
    with h5py.File(io.BytesIO(), "w") as file:
        dataset = file.create_dataset("data", data=pixels, chunks=pixels.shape, **options)
        creation = dataset.id.get_create_plist()
        filters = [creation.get_filter(i) for i in range(creation.get_nfilters())]
        filter_mask, stored = dataset.id.read_direct_chunk((0,))
    filters = [(filter_id, *(*values[3:], 0, 0)[:2]) for filter_id, _, values, _ in filters]
    return encode_chunk_input(pixels, filters, stored, filter_mask)


def encode_bitshuffle(pixels, block_element_count, codec):
    """`codec` is 0 (none) or 3 (Zstandard, which older HDF5 plugins lack)."""
    shuffled_count = pixels.size // 8 * 8
    block_bytes = block_element_count * pixels.itemsize
    stored = struct.pack(">QI", pixels.nbytes, block_bytes) if codec else b""
    for first in range(0, shuffled_count, block_element_count):
        elements = pixels[first : min(first + block_element_count, shuffled_count)]
        bits = np.unpackbits(elements.view("u1"), bitorder="little").reshape(elements.size, -1)
        block = np.packbits(bits.T, bitorder="little").tobytes()
        if codec:
            block = zstandard.compress(block)
            stored += struct.pack(">I", len(block))
        stored += block
    stored += pixels[shuffled_count:].tobytes()
    return encode_chunk_input(pixels, [(BITSHUFFLE_ID, block_element_count, codec)], stored)


def generate_chunks():
    generator = np.random.default_rng(0)
    for dtype in ("u1", "u2", "u4", "u8"):
        pixels = generator.integers(0, 4, 275).astype(dtype)
        for block_element_count, codec in itertools.product((8, 128), (0, 3)):
            yield encode_bitshuffle(pixels, block_element_count, codec)
        for options in (
            {"shuffle": True, "compression": "gzip", "fletcher32": True},
            {"shuffle": True, "fletcher32": True},
            {"shuffle": True, **hdf5plugin.LZ4(nbytes=128)},
            hdf5plugin.LZ4(),
            hdf5plugin.Bitshuffle(),
            hdf5plugin.Bitshuffle(nelems=128),
            hdf5plugin.Blosc(),
        ):
            yield encode_with_hdf5(pixels, options)
        yield encode_chunk_input(pixels, [(ZSTD_ID, 0, 0)], zstandard.compress(pixels.tobytes()))
    # Building this chunk's block index takes more than one read.
    yield encode_bitshuffle(generator.integers(0, 1 << 16, 140_000).astype("u2"), 4096, 3)


def encode_edf(pixels, **keys):
    keys = {"ByteOrder": "LowByteFirst", "Dim_1": 4, "Dim_2": 3, "Size": pixels.nbytes, **keys}
    statements = "".join(f"{key} = {value} ;\n" for key, value in keys.items())
    return f"{{\n{statements}}}\n".encode() + pixels.tobytes()


def encode_tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **{"photometric": "minisblack", **options})
    return file.getvalue()


def generate_headers():
    cube = np.arange(24, dtype="u2").reshape(2, 3, 4)
    block = encode_edf(cube[0], DataType="UnsignedShort", Compression="None")
    yield b"E" + block * 2
    yield b"E{\r\nEDF_DataFormatVersion = 2.40 ;\r\n}\r\n" + block
    yield b"E" + encode_edf(cube.astype("i4"), DataType="SignedLong", Dim_3=2, EDF_BinarySize=96)
    yield b"E" + encode_edf(cube[0].astype(">f4"), DataType="Float", ByteOrder="HighByteFirst")
    yield b"T" + encode_tiff(cube, imagej=True, truncate=True)
    yield b"T" + encode_tiff(cube, imagej=True)
    yield b"T" + encode_tiff(cube, photometric="miniswhite", extratags=[(274, "H", 1, 7)])
    for dtype, byteorder in zip(("u1", "u2", "f4", "i8"), "<>>>", strict=True):
        for layout in ({"rowsperstrip": 2}, {"tile": (16, 16), "bigtiff": True}):
            yield b"T" + encode_tiff(
                cube.astype(dtype), byteorder=byteorder, compression="zlib", **layout
            )
    for table in (
        "0\n0.5\n1e0 # comment\n",
        "0,0\r\n0,5\r\n1,0\r\n",
        "1 2 3 4 5 6\n",
        '\ufeffindex;"theta (deg)";y\n1;0,25;2\n2;\u22120,5;3\n',
        "# file  angle [rad]\n001.tif 0.1\n002.tif 0.2\n",
        "time\tθ\n12:00\t1 deg\n12:01\tnan\n",
        "frame,angle\n1,10\n2,20\n",
        "frame 1 angle: 0.5 deg\nframe 2 angle = 1.0 deg\n",
    ):
        yield b"\x16" + table.encode()


if __name__ == "__main__":
    target, directory = sys.argv[1:]
    seeds = {"chunks": generate_chunks, "headers": generate_headers}[target]()
    for index, seed in enumerate(seeds):
        Path(directory, f"seed-{index}").write_bytes(seed)

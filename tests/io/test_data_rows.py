"""A long file is read in chunks, and where the chunks end does not change its rows."""

import numpy as np
import pytest

from dtframe.io.options import ReadOptions
from dtframe.io.readers import delimited
from dtframe.io.readers.files import open_table


def read_chunks(tmp_path, monkeypatch, lines, chunk_characters):
    path = tmp_path / "table.csv"
    path.write_text("\n".join(["store,sales,visits", *lines]) + "\n")
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", chunk_characters)
    with open_table(path, ReadOptions()) as raw_table:
        return list(raw_table.chunks)


def get_stores(chunks):
    return [store for chunk in chunks for store in chunk.columns[0].texts.to_pylist()]


@pytest.mark.parametrize("store", ["north", "Total"])
def test_streaming_small_chunks_are_not_joined_into_one(tmp_path, monkeypatch, store):
    stores = ["south", "east", store] * 1000
    lines = [f"{name},{index % 7},{index % 5}" for index, name in enumerate(stores)]
    chunks = read_chunks(tmp_path, monkeypatch, lines, chunk_characters=300)
    assert get_stores(chunks) == stores
    assert max(map(len, chunks)) < 500


@pytest.mark.parametrize("chunk_characters", [300, 3000, 5000])
@pytest.mark.parametrize("group_size", [7, 150, 333, 900, 2250])
def test_streaming_any_chunk_boundary_skips_subtotals(
    tmp_path, monkeypatch, group_size, chunk_characters
):
    groups = np.random.default_rng(0).integers(1, 99, (4500 // group_size, group_size, 2))
    lines = []
    for group in groups:
        lines += [f"north,{sales},{visits}" for sales, visits in group]
        lines.append("Subtotal,{},{}".format(*group.sum(axis=0)))
    lines.append("Grand total,{},{}".format(*groups.sum(axis=(0, 1))))
    chunks = read_chunks(tmp_path, monkeypatch, lines, chunk_characters)
    assert get_stores(chunks) == ["north"] * (len(groups) * group_size)


def test_streaming_after_category_named_total_continues(tmp_path, monkeypatch):
    stores = ["south", "east", "Total"] * 300 + ["north"] * 3000
    lines = [f"{name},{index % 7},{index % 5}" for index, name in enumerate(stores)]
    chunks = read_chunks(tmp_path, monkeypatch, lines, chunk_characters=300)
    assert get_stores(chunks) == stores
    assert len(chunks) > 3

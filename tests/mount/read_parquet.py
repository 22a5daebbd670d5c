"""Run by the peers' Python: read_parquet.py READER FILE pickles the file's rows to stdout."""

import pickle
import sys


def with_polars(path):
    import polars

    return polars.read_parquet(path).rows()


def with_pyarrow(path):
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(path, page_checksum_verification=True).read()
    return [tuple(row.values()) for row in table.to_pylist()]


if __name__ == "__main__":
    read = {"polars": with_polars, "pyarrow": with_pyarrow}[sys.argv[1]]
    pickle.dump(read(sys.argv[2]), sys.stdout.buffer, protocol=4)

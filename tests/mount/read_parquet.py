"""Run by the peers' Python: read_parquet.py READER,… FILE… pickles what each reader finds."""

import pickle
import sys


def with_polars(path):
    import polars

    return polars.read_parquet(path).rows()


def with_pyarrow(path):
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(path, page_checksum_verification=True).read()
    return [tuple(row.values()) for row in table.to_pylist()]


def with_pandas(path):
    import pandas

    frame = pandas.read_parquet(path, dtype_backend="pyarrow")
    columns = (frame[name].tolist() for name in frame.columns)

    def plain(value):
        if isinstance(value, pandas.Timestamp):
            return value.to_pydatetime()
        return None if value is pandas.NA else value

    return [tuple(map(plain, row)) for row in zip(*columns, strict=True)]


if __name__ == "__main__":
    readers = {"polars": with_polars, "pyarrow": with_pyarrow, "pandas": with_pandas}
    found = {
        name: [readers[name](path) for path in sys.argv[2:]] for name in sys.argv[1].split(",")
    }
    pickle.dump(found, sys.stdout.buffer, protocol=4)

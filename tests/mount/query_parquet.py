"""Run by the peers' Python: query_parquet.py FILE COUNT prints that many results from polars."""

import sys

import polars

for _ in range(int(sys.argv[2])):
    totals = (polars.len(), polars.col("a").sum(), polars.col("b").sum(), polars.col("turn").max())
    print(*polars.scan_parquet(sys.argv[1]).select(totals).collect().row(0), sep="|")

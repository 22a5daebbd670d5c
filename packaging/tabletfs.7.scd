tabletfs(7)

# NAME

tabletfs - the files in a tabletfs mount

# DESCRIPTION

Each directory in the mount is a table. *mkdir*(1) makes one, *mv*(1) renames
it, and rm -r drops it. Copying sales.csv into the mount makes the table sales,
and infers its types.

What a process writes until it closes or fsyncs a file is one batch. It commits
whole or not at all, and is on disk when close returns 0. A writer that is
killed commits nothing. An open file is one snapshot of its table.

# THE ROOT

*README*
	This page, on one screen.

*.errors*
	Recent refusals in this mount.

*.cluster*
	Holds *status*, *tables.csv*, *servers.csv* and *tablets.csv*, which say how
	the cluster is doing; *metrics*, for Prometheus; *servers*, with each
	server's raw files; and *ctl*, which takes balance, drain, add-master and
	remove-master.

# A TABLE

*schema.sql*
	Reads as a CREATE TABLE. Takes that, ALTER TABLE, or PRIMARY KEY (...) alone.

*rows.csv*, *rows.tsv*, *rows.jsonl*
	Every row. Appending inserts rows, and overwriting replaces them all.

*rows.parquet*
	The live table, for DuckDB, polars, pandas and Spark.

*count*, *version*
	One number each.

*insert.csv*, *upsert.csv*, *update.csv*, *increment.csv*, *delete.csv*
	Change rows by their keys. Each reads as its header.

*changes.csv*
	The same, with a column \_op that picks the operation for each line.

*commits.csv*, *follow.csv*
	Past commits; and new changes as they come, for tail -f.

*errors*
	Why writes were refused: the line, the column and the cause.

*ctl*
	Takes flush, compact, split or scrub, and returns when the work is done.

*tablets*
	How the rows are stored. In each tablet, layout draws the rowsets.

# VIEWS

These are unlisted directories in a table. They chain, and end in rows.csv, one
of its twins, or count.

where/_COLUMN_._OP_._VALUE_
	Matching rows. _OP_ is eq, neq, lt, lte, gt, gte, prefix, contains or in;
	there are also is.null and is.notnull.

select/_A_,_B_ and limit/_N_
	Some columns; the first rows.

at/_WHEN_
	The table at a version, an ISO time, or an age such as -10m.

since/_VERSION_/changes.csv
	Each row's net change after that version.

row/_KEY_.csv, row/_KEY_.json and row/_KEY_/_COLUMN_
	One row or one value, to read, write or remove.

with/_OPTION_,...
	How text is read or written, such as delimiter.semicolon or skip-bad.

# WIDE TABLES

A schema such as CREATE TABLE (FAMILY info VERSIONS 3, FAMILY hits TTL '30d')
makes a table of versioned byte cells, whose columns need no declaration. A
column is named _FAMILY_:_QUALIFIER_. ALTER TABLE takes ADD, ALTER and DROP
FAMILY.

*cells.csv*, *cells.tsv*, *cells.jsonl*, *cells.parquet*
	The newest version of each cell, as row,column,timestamp,value. Appending
	puts cells, dated now in milliseconds if the timestamp is left out. Text
	spells a backslash, and a byte that is not printable ASCII, as \\xNN.

*rows.jsonl*, *rows.csv*
	A line for each row. Under a header such as row,info:name,info:age, each
	field puts a cell.

*delete.csv*
	Takes row,column,timestamp,until, ending after any field: a row, a family or
	a cell; one version, or those up to a time.

*increment.csv*
	Takes row,column,value, and adds to counters, which are decimal text.

where/_CONDITION_/update.csv
	Check-and-put.

versions/_N_ and versions/all
	Older versions too, newest first.

row/_KEY_/_FAMILY_:_QUALIFIER_
	One cell's exact bytes, up to 16 MiB.

families/_NAME_
	One family. *chmod*(1) and *chown*(1) on it set who may read and write its
	cells, by any path.

# ERRORS

EINVAL is bad data or a bad schema; EEXIST a duplicate key; ENOKEY a missing
key; ECANCELED a condition that failed; EFBIG a limit; and EIO damage with no
good copy. ETIMEDOUT means that no majority answered, or that a disk failed in
mid-commit. It is the one result that leaves a batch's outcome unknown.

# EXAMPLES

```
cp sales.csv mnt/
echo 1042,2026-03-01,19.90 >> mnt/sales/rows.csv
cat mnt/sales/where/price.gt.10/select/id,price/rows.csv
cp mnt/sales/at/-5m/rows.csv mnt/sales/rows.csv
```

# SEE ALSO

*tabletfs*(1), and the pages in /usr/share/doc/tabletfs.

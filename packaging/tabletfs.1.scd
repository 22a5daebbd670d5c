tabletfs(1)

# NAME

tabletfs - a replicated column store that is used as a directory

# SYNOPSIS

*tabletfs* _COMMAND_ [_ARGUMENT_...]++
*tabletfs* _SOURCE_ _MOUNTPOINT_ *-o* _OPTION_,...++
*tabletfs* *--help* | *--version*

# DESCRIPTION

tabletfs shows tables as directories in a FUSE mount. They are written and read
with ordinary programs, as *tabletfs*(7) describes. The tables are kept in one
data directory, or by a cluster of servers that replicate them.

# COMMANDS

Each takes *--help*.

*mount* _SOURCE_ _MOUNTPOINT_ [*-f*] [*-o* _OPTION_,...]
	Mounts _SOURCE_: a data directory, which is made if it is missing, or
	_HOST_:_PORT_,... of a cluster's masters. It returns once the mount works.
	*-f* stays in the foreground. One process holds a data directory at a time.

*unmount* _MOUNTPOINT_
	Unmounts, and returns once the data directory is free.

*serve* _DIR_ *--listen* _HOST_:_PORT_ *--masters* _A_,_B_,_C_ [*--key-file* _FILE_] [*-o* _OPTION_,...]
	Runs one server of a cluster in the foreground, until SIGTERM. It is also a
	master if its address is among the 1, 3 or 5 masters. An empty directory
	needs no formatting.

*status* _MOUNTPOINT_
	Shows the servers, the tables and their health, in colour on a terminal.

*load* _FILE_... _TABLE_DIR_ [*--upsert* | *--replace*]
	Writes CSV, TSV or JSON Lines files to a table as one batch, which commits
	whole or not at all. A _FILE_ of - is standard input.

*check* _DIR_
	Verifies the data directory of a stopped server or mount, and changes
	nothing.

*dump* _FILE_
	Prints a .metadata, .data, .cfile, manifest or log file as text.

# OPTIONS

These follow *-o*, with commas between. A _SIZE_ ends in K, M, G or T, and a
_TIME_ in ms, s, m, h, d or w. Any other option is refused by name.

*memory*=_SIZE_ (default 512M)
	The whole process's budget; at least 192M.

*flush_size*=_SIZE_ (default 32M)
	How much a tablet holds in memory before it writes a rowset.

*split_size*=_SIZE_ (default 1G)
	The size on disk at which a tablet splits.

*reads*=_WHICH_ (default leader)
	With leader, an open sees every commit that has finished. With follower, it
	sees a consistent snapshot from any replica, which may lag.

*timeout*=_TIME_ (default 30s)
	How long a call waits for a majority before it fails with ETIMEDOUT.

*dead_after*=_TIME_ (default 5m)
	How long a master lets a server be silent before it rebuilds its replicas.

*scrub_every*=_TIME_ (default 1d)
	How often all stored data is read and verified.

*key_file*=_FILE_
	The cluster's shared secret, 32 to 4,096 random bytes. It turns on TLS 1.3.

*insecure*
	Lets a server listen beyond loopback with no key.

*log*=_FILE_
	Logs here, and not to syslog or, in the foreground, to standard error.

*metrics*=_HOST_:_PORT_
	For serve: answers /metrics, for Prometheus, and /health over plain HTTP.

*ro*, *rw*
	Refuses every change, or allows them.

*allow_other*
	Lets other users in, as each table's owner, group and mode allow.

*max_idle_threads*=_N_ (default 16)
	How many threads are kept for FUSE's requests. There is one for each waiting
	caller, so libfuse's max_threads and clone_fd are refused.

*subtype*=_NAME_ (default tabletfs)
	Can be nothing else, since unmount and status know a mount by it.

*allow_root*, *auto_unmount*, *default_permissions*, *fsname*=_NAME_, *user*=_NAME_, *max_read*=_SIZE_, *context*=_LABEL_, *fscontext*=_LABEL_, *defcontext*=_LABEL_, *rootcontext*=_LABEL_, *debug*
	As in *mount.fuse3*(8).

*dev*, *nodev*, *suid*, *nosuid*, *exec*, *noexec*, *atime*, *noatime*, *async*, *sync*, *dirsync*
	As in *mount*(8).

# FSTAB

The type is fuse.tabletfs.

```
/srv/tabletfs         /mnt/tables  fuse.tabletfs  allow_other  0 0
a:7000,b:7000,c:7000  /mnt/shared  fuse.tabletfs  _netdev,key_file=/etc/tabletfs/cluster.key  0 0
```

# ENVIRONMENT

*NO_COLOR*
	If it is not empty, status prints no colour.

*TMPDIR*
	Where a mount of a cluster spools large batches, in place of /var/tmp.

# FILES

/etc/default/tabletfs, /etc/tabletfs/cluster.key, /var/lib/tabletfs
	The settings, the key and the data directory of tabletfs.service.

# EXIT STATUS

0 for success, and 2 for a bad command line. 1 is any other failure, and also
means that status has found a problem, or check has found damage or a file
of a newer release.

# SEE ALSO

*tabletfs*(7), *fusermount3*(1), *fstab*(5), and the pages in
/usr/share/doc/tabletfs.

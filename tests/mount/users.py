"""Acting as a second user, which only root can do."""

import stat

from harness import run

OTHER = 65534


def as_other(table, script, *arguments, groups=(), cwd=None):
    """It is already in the directory when it becomes that user."""
    identity = {"user": OTHER, "group": OTHER, "extra_groups": groups}
    return run("sh", "-c", script, "sh", *arguments, cwd=cwd or table.path, check=False, **identity)


def may(table, script, **options):
    result = as_other(table, script, **options)
    assert result.returncode == 0 or "denied" in result.stderr or "not permitted" in result.stderr
    return result.returncode == 0


def ownership(path):
    status = path.stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)

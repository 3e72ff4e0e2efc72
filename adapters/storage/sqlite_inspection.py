"""What can be learnt about an SQLite store and its disk without writing to either."""

import re
from contextlib import closing
from pathlib import Path

from agentcron.adapters.storage import sqlite_files as files
from agentcron.adapters.storage.durability import Durability
from agentcron.adapters.storage.inspection import DEADLINE_MS, Inspection
from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.adapters.storage.sqlite_connections import Connections
from agentcron.adapters.storage.sqlite_schema import check_place, is_ready
from agentcron.core.ports.store import StoreNeedsRepair

MOUNTS = Path("/proc/self/mounts")
LOW_DISK_MIB = 1024

_NETWORK = re.compile(
    r"nfs4?|cifs|smb3|smbfs|9p|afs|ceph|lustre|vboxsf|"
    r"fuse\.(sshfs|glusterfs|rclone|s3fs|gcsfuse|juicefs|ceph-fuse)"
)
_TEMPORARY_DIRECTORIES = ("/tmp", "/var/tmp", "/private/tmp", "/private/var/folders")
_MOVE_IT = "Stop the service, move the database and its key file to"


class SqliteAsFound(SqliteStore):
    """Opening a backup or a restored copy in the usual way would change its journal mode."""

    def __init__(self, path: Path) -> None:
        self._connections = Connections(path, DEADLINE_MS)


def inspect_sqlite(path: Path) -> Inspection:
    check_place(path)
    if (free_mib := files.free_mib(path)) < files.FULL_BELOW_MIB:
        raise StoreNeedsRepair(files.DISK_FULL)
    with closing(Connections(path, DEADLINE_MS)) as connections:
        is_set_up = path.exists() and is_ready(path, connections)
    # Only Linux lists its mounts in a file.
    mounts = MOUNTS.read_text(errors="surrogateescape") if MOUNTS.exists() else ""
    durability = Durability(doubts=disk_risks(path, mounts, free_mib))
    return Inspection(f"SQLite at {path}", is_set_up, durability)


def disk_risks(path: Path, mounts: str, free_mib: int) -> list[str]:
    risks = []
    kind = _file_system_of(path, mounts)
    if _NETWORK.fullmatch(kind):
        risks.append(
            f"The database is on a network file system ({kind}), where SQLite's locks can fail and "
            f"corrupt it. {_MOVE_IT} a local disk, or use PostgreSQL or Redis."
        )
    elif kind in ("tmpfs", "ramfs"):
        risks.append(
            f"The database is in memory ({kind}), so a reboot loses it. {_MOVE_IT} a disk."
        )
    elif any(map(path.is_relative_to, _TEMPORARY_DIRECTORIES)):
        risks.append(
            "The database is in a temporary directory, which the system empties. "
            f"{_MOVE_IT} one such as /var/lib/agentcron."
        )
    elif kind == "overlay":
        risks.append(
            "The database is in a container's own layer, so it goes when the container does. "
            f"{_MOVE_IT} a volume."
        )
    if free_mib < LOW_DISK_MIB:
        risks.append(
            f"The database's disk has {free_mib} MiB free, and nothing is sent once it is full. "
            "Free some space, or enlarge it."
        )
    return risks


def _file_system_of(path: Path, mounts: str) -> str:
    """Of the deepest mount that holds it. A later line hides an earlier one at the same point."""
    kinds = {}
    for _, escaped, kind, *_ in (line.split(" ") for line in mounts.split("\n") if line):
        point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped)
        kinds[Path(point)] = kind
    return next((kinds[place] for place in (path, *path.parents) if place in kinds), "")

"""What a folder holds, from the counts that each change keeps."""

from sqlalchemy import Connection, select

from mimir.access.roles import Project
from mimir.contract.paths import depth_of
from mimir.memory.store import records
from mimir.storage.tables.memory import folders, memories


def count_under(connection: Connection, project: Project, prefix: str) -> int:
    if not prefix:
        return project.memory_count
    folder = (folders.c.project_id == project.id, folders.c.depth == depth_of(prefix), folders.c.path == prefix)
    itself = select(memories.c.id).where(
        memories.c.project_id == project.id, memories.c.path == prefix, records.IS_LIVE
    )
    return (connection.scalar(select(folders.c.memory_count).where(*folder)) or 0) + bool(connection.scalar(itself))


def empty_prefix_hint(prefix: str) -> str:
    return f"There are no memories under {prefix}. memory_tree with depth 1 shows the folders."

"""Where session files are, and what they are about."""

import logging
import os
import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import attrs

from hagicode.plugin import as_dict, as_str, text_of
from hagicode_pi._files.config import PiConfig
from hagicode_pi._files.lines import Lines, time_of
from hagicode_pi._files.storage import PiFileError, agent_folder, file_errors

log = logging.getLogger("hagicode")

_Folder = str | os.PathLike[str] | None


@attrs.frozen(kw_only=True)
class SessionInfo:
    """`modified` is the time of the latest message."""

    path: Path
    id: str
    cwd: str
    name: str | None
    parent_session: str | None
    created: datetime
    modified: datetime
    message_count: int
    first_message: str


def _chosen_folder(cwd: Path, session_dir: _Folder, agent_dir: _Folder) -> Path | None:
    if session_dir:
        return Path(session_dir).expanduser().absolute()
    chosen = os.environ.get("PI_CODING_AGENT_SESSION_DIR") or as_str(
        PiConfig(cwd, agent_dir=agent_dir).settings().get("sessionDir")
    )
    return cwd / Path(chosen).expanduser() if chosen else None


def project_folder(cwd: Path, session_dir: _Folder, agent_dir: _Folder) -> Path:
    """Where a Pi in `cwd` keeps its sessions."""
    slug = re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", str(cwd)))
    return _chosen_folder(cwd, session_dir, agent_dir) or agent_folder(agent_dir) / "sessions" / f"--{slug}--"


def list_sessions(
    cwd: _Folder = None,
    *,
    session_dir: _Folder = None,
    agent_dir: _Folder = None,
    on_progress: Callable[[int, int], object] | None = None,
) -> list[SessionInfo]:
    """The sessions of the project in `cwd`, or of all projects, latest first. Other files are logged and left out.

    `on_progress` gets the number of files read so far, and their total.
    """
    project = Path(cwd or ".").expanduser().resolve()
    root = _chosen_folder(project, session_dir, agent_dir) or agent_folder(agent_dir) / "sessions"
    if session_dir and not root.is_dir():
        raise PiFileError(f"{root} is not a folder. Give the one that holds the session files.")
    found, paths = [], [*root.glob("*.jsonl"), *root.glob("*/*.jsonl")]
    for done, path in enumerate(paths, 1):
        try:
            if info := _describe(path, project if cwd else None):
                found.append(info)
        except PiFileError as error:
            log.warning("%s", error)
        if on_progress:
            on_progress(done, len(paths))
    return sorted(found, key=lambda info: (info.modified, info.path), reverse=True)


def _describe(path: Path, project: Path | None) -> SessionInfo | None:
    """Streams the file, and stops at the header if it is another project's."""
    lines = Lines(path)
    count, first_message, name, latest = 0, "", "", {}
    for position, entry in enumerate(lines):
        if position == 0 and not _belongs(lines, project):
            return None
        if entry.get("type") == "session_info":
            name = as_str(entry.get("name")).strip()
        elif entry.get("type") == "message":
            count, latest, message = count + 1, entry, as_dict(entry.get("message"))
            if not first_message and message.get("role") == "user":
                first_message = text_of(message.get("content"))
    if not _belongs(lines, project):
        return None
    with file_errors(path):
        created = time_of(lines.header) or datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return SessionInfo(
        path=path,
        id=lines.header["id"],
        cwd=as_str(lines.header.get("cwd")),
        name=name or lines.name,
        parent_session=as_str(lines.header.get("parentSession")) or None,
        created=created,
        modified=time_of(latest) or created,
        message_count=count,
        first_message=first_message,
    )


def _belongs(lines: Lines, project: Path | None) -> bool:
    cwd = as_str(lines.header.get("cwd"))
    return project is None or (bool(cwd) and "\0" not in cwd and Path(os.path.realpath(cwd)) == project)

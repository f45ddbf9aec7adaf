"""The permission profile of a thread: the caller's sandbox, less what the user's own profile withholds.

Naming a plain sandbox would drop the user's profile.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import attrs

from hagicode.plugin import as_dict, as_list, as_str
from hagicode_codex._config import Table, merged

PROFILE = "hagicode_session"
WORKSPACE = ":workspace_roots"

_BUILT_IN = {"read-only": ":read-only", "workspace-write": ":workspace"}
_TEMPORARY = {":slash_tmp": "exclude_slash_tmp", ":tmpdir": "exclude_tmpdir_env_var"}
_PROTECTED = (".git", ".codex", ".agents", ".aws")  # Codex keeps these read-only in each writable folder.
# Codex lifts the sandbox for an approved command, unless it has a denial to keep and cannot carry that over.
# This pattern is such a one: its range is empty, so it matches no file.
_NO_WAY_OUT = {"/nonexistent/hagicode/[z-a]": "deny"}


def users_profile(config: Table) -> Table:
    """With those that it extends. Empty unless the user has chosen one of their own making."""
    profiles, name = dict(as_dict(config.get("permissions"))), as_str(config.get("default_permissions"))
    chain: list[Table] = []
    while name in profiles:
        chain.insert(0, as_dict(profiles.pop(name)))
        name = as_str(chain[0].get("extends"))
    return merged({"filesystem": {":root": "read"}} if name.startswith(":") else {}, *chain) if chain else {}


def denies_paths(entries: Table) -> bool:
    return any(
        denies_paths(value) if isinstance(value, dict) else value in ("deny", "none") for value in entries.values()
    )


def profile_for(sandbox: str, config: Table, *, is_sealed: bool) -> Table:
    """`is_sealed` keeps even an approved command inside."""
    own = users_profile(config)
    entries = dict(as_dict(own.get("filesystem")))
    reads_everywhere = not own or entries.get(":root") in ("read", "write")
    if reads_everywhere:
        entries.pop(":root", None)
    kept = _narrowed(entries, sandbox, reads_everywhere)
    for root, is_on in as_dict(own.get("workspace_roots")).items():
        if is_on and WORKSPACE in entries:  # The sandbox does not count these as the workspace.
            kept = _narrowed({root: entries[WORKSPACE]}, sandbox, reads_everywhere) | kept
    writing = as_dict(config.get("sandbox_workspace_write")) if sandbox == "workspace-write" else {}
    base = {as_str(root): "write" for root in as_list(writing.get("writable_roots"))}
    profile: Table = {}
    if reads_everywhere and sandbox in _BUILT_IN:
        profile["extends"] = _BUILT_IN[sandbox]
        base |= {place: "read" for place, switch in _TEMPORARY.items() if writing.get(switch)}
    elif reads_everywhere:
        # Or Codex would make these folders in order to protect them, and fail for any user but root.
        base |= dict.fromkeys([":root", *(f"/{name}" for name in _PROTECTED)], "write")
    has_network = sandbox not in _BUILT_IN or bool(writing.get("network_access"))
    network = as_dict(own.get("network"))
    # Codex keeps only denied paths for a command that is allowed out of the sandbox.
    would_lose_a_limit = not reads_everywhere or "deny" in as_dict(network.get("domains")).values()
    return profile | {
        "filesystem": base | kept | (_NO_WAY_OUT if is_sealed or would_lose_a_limit else {}),
        "network": network | {"enabled": has_network},
    }


def _narrowed(entries: Table, sandbox: str, reads_everywhere: bool) -> Table:
    """The user's leave to write does not widen the caller's sandbox."""
    kept: Table = {}
    for place, access in entries.items():
        if sandbox not in _BUILT_IN or (sandbox, place) == ("workspace-write", WORKSPACE):
            kept[place] = access
        elif isinstance(access, dict):
            kept |= {place: inner} if (inner := _narrowed(access, sandbox, reads_everywhere)) else {}
        elif access != "write":
            kept[place] = access
        elif not reads_everywhere:
            kept[place] = "read"
    return kept


@attrs.frozen
class Places:
    """A profile's folders and files, each with its access, for judging a patch before Codex applies it."""

    access: Mapping[Path, str] = attrs.field(factory=dict)

    @classmethod
    def of(cls, profile: Table, workdir: Path, env: Mapping[str, str]) -> "Places":
        entries = as_dict(profile.get("filesystem"))
        if profile.get("extends") == ":workspace":
            entries = merged({WORKSPACE: {".": "write"}, **dict.fromkeys(_TEMPORARY, "write")}, entries)
        return cls(dict(_resolved(entries, workdir, env)))

    def nearest(self, path: str) -> str | None:
        """The access of the most exact entry above `path`."""
        if "\0" in path:
            return None
        target = Path(os.path.realpath(path))
        return next((self.access[place] for place in (target, *target.parents) if place in self.access), None)

    def sealed(self) -> "Places":
        writable = [place for place, access in self.access.items() if access == "write"]
        protected = {Path(os.path.realpath(place / name)): "read" for place in writable for name in _PROTECTED}
        return Places({**protected, **self.access})


def _resolved(entries: Table, workdir: Path, env: Mapping[str, str]) -> Iterator[tuple[Path, str]]:
    special = {WORKSPACE: str(workdir), ":slash_tmp": "/tmp", ":tmpdir": env.get("TMPDIR", "")}
    home = env.get("HOME") or os.path.expanduser("~")
    for key, value in entries.items():
        place = special.get(key, home + key[1:] if key.startswith("~") else key)
        for inner, access in (value if isinstance(value, dict) else {".": value}).items():
            if os.path.isabs(place) and isinstance(access, str):
                yield Path(os.path.realpath(os.path.join(place, inner))), access

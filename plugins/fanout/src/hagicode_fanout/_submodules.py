"""Fills a checkout's submodules, and finds work in them that the checkout's commit would miss."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from hagicode_fanout._git import GITLINK, Git, GitError


async def _gitlinks(git: Git, commit: str) -> dict[str, str]:
    if not (git.folder / ".gitmodules").exists():
        return {}
    entries = (entry.partition("\t") for entry in (await git("ls-tree", "-r", "-z", commit)).split("\0"))
    return {path: facts.split()[2] for facts, _, path in entries if facts.startswith(GITLINK)}


def _inside(git: Git, path: str) -> Git | None:
    folder = git.folder / path
    return Git.pinned(folder, folder / ".git") if (folder / ".git").exists() else None


async def fill(git: Git, commit: str, source: Path | None, may_fetch: Callable[[str], bool] | None) -> list[str]:
    """Takes each from the checkout `source` if that has it, or else from its URL. Gives a warning for each left empty.

    Only `may_fetch`, which is for a clone, leads to a change of the repository's settings.
    """
    if not (gitlinks := await _gitlinks(git, commit)):
        return []
    entries = (await git("config", "-zlf", ".gitmodules")).split("\0")
    settings = {key: value for key, _, value in (entry.partition("\n") for entry in entries)}
    keys = {path: key.removesuffix(".path") for key, path in settings.items() if key.endswith(".path")}
    if source and not await git("remote"):  # Git would start a relative URL from the temporary folder.
        urls = {key: url for key, url in settings.items() if key.endswith(".url") and url.startswith(("./", "../"))}
        git = git.with_settings(*(f"{key}={os.path.normpath(source / url)}" for key, url in urls.items()))
    warnings = []
    for path, pinned in gitlinks.items():
        own = (source / path).resolve() if source and (source / path / ".git").exists() else None
        try:
            if path in keys:
                await _update(git.with_env(GIT_LITERAL_PATHSPECS="1"), keys[path], path, own, may_fetch)
        except GitError as error:
            if own:  # The user's build has it, so a check without it would mislead.
                raise GitError(f"The submodule {path} could not be checked out. {error}") from None
            warnings.append(f"The submodule {path} is left empty. {error}")
        else:
            if inner := _inside(git, path):
                warnings += await fill(inner, pinned, own, may_fetch)
    return warnings


async def _update(git: Git, key: str, path: str, own: Path | None, may_fetch: Callable[[str], bool] | None) -> None:
    git, update = git.with_settings(f"{key}.active=true"), ("submodule", "update", "--quiet", "--checkout", "--", path)
    if own and (may_fetch is None or may_fetch(str(own))):
        local = git.with_settings(f"{key}.url={own}", "protocol.file.allow=always")
        with contextlib.suppress(GitError):
            await local(*update)
            return
        if inner := _inside(git, path):  # The user's copy lacks this commit, and the next try would ask it again.
            await inner("remote", "set-url", "origin", await Git(own)("remote", "get-url", "origin"))
            if may_fetch is not None and not may_fetch(await inner("remote", "get-url", "origin")):
                raise GitError("This worker does not allow its repository.")
    if may_fetch is not None:
        await git("submodule", "init", "--quiet", "--", path)
        if not may_fetch(await git("config", f"{key}.url")):
            raise GitError("This worker does not allow its repository.")
    await git(*update)


async def own_work(git: Git, commit: str) -> dict[str, str]:
    """A digest for each submodule that has changed files, or commits that exist nowhere else."""
    found = {}
    for path, pinned in (await _gitlinks(git, commit)).items():
        if inner := _inside(git, path):
            work = [
                await inner("rev-list", "--ignore-missing", "HEAD", "--not", "--remotes", pinned),
                await inner("diff-index", "--patch", "--binary", "--ignore-submodules", "HEAD"),
                await inner("ls-files", "--others", "--exclude-standard", "--exclude=__pycache__"),
            ]
            if any(work):
                found[path] = hashlib.sha256(ascii(work).encode()).hexdigest()
            found |= {f"{path}/{name}": digest for name, digest in (await own_work(inner, "HEAD")).items()}
        elif loose := sorted(entry.name for entry in (git.folder / path).glob("*")):
            found[path] = ascii(loose)
    return found

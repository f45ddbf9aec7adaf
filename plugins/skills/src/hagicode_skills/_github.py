"""GitHub's repositories, trees and blobs, and the skills in them."""

import base64
import contextlib
import hashlib
import posixpath
from urllib.parse import quote

import httpx

from hagicode.plugin import as_dicts, as_int, as_str
from hagicode_skills._choice import choose_folder
from hagicode_skills._errors import DigestMismatch, InvalidResponse, NotFound, RequestFailed
from hagicode_skills._http import Http, Page, TooLarge
from hagicode_skills._manifest import MANIFEST
from hagicode_skills._rules import check_paths, check_totals, not_a_file
from hagicode_skills._settings import Settings
from hagicode_skills._sources import GitHubSource
from hagicode_skills._values import Bundle, Repository, SkillFile, Tree, TreeEntry

_MOST_TREE_REQUESTS = 200
_FILE_MODES = ("100644", "100664", "100755")
_NARROW = "Add the skill's folder to the source, as OWNER/NAME/FOLDER."


class GitHub:
    """One repository."""

    def __init__(self, http: Http, settings: Settings, source: GitHubSource) -> None:
        self._http, self._settings, self._source = http, settings, source
        self._tree_requests = 0

    async def _api(self, path: str, **limit: int) -> Page:
        url = f"{self._settings.github_api_url.rstrip('/')}/repos/{self._source.repository}{path}"
        return await self._http.get(httpx.URL(url), github=True, retry=True, **limit)

    async def repository(self) -> Repository:
        page = await self._api("")
        fields = page.json()
        if not isinstance(fields.get("private"), bool):
            raise page.invalid("a repository")
        return Repository(
            name=as_str(fields.get("full_name")) or self._source.repository,
            private=fields["private"],
            default_branch=as_str(fields.get("default_branch")),
            description=as_str(fields.get("description")),
            stars=as_int(fields.get("stargazers_count")) or 0,
        )

    async def tree(self) -> Tree:
        if self._source.ref:
            return await self._tree_at(self._source.ref)
        for ref in ("HEAD", "main"):
            with contextlib.suppress(NotFound):
                return await self._tree_at(ref)
        return await self._tree_at("master")

    async def _tree_at(self, ref: str) -> Tree:
        sha, entries = await self._walk(ref, "")
        return Tree(ref=ref, sha=sha, entries=tuple(each for each in entries if _within(each.path, self._source.path)))

    async def _walk(self, tree: str, folder: str) -> tuple[str, list[TreeEntry]]:
        """Where GitHub truncates the listing, takes one level and then each folder that matters."""
        sha, entries, truncated = await self._list(tree, folder, "?recursive=1")
        if truncated:
            _, entries, truncated = await self._list(sha, folder, "")
            if truncated:
                raise InvalidResponse(f"GitHub cannot list all of the folder {folder or '/'}. Use another source.")
            wanted = self._source.path
            for entry in tuple(entries):
                if entry.type == "tree" and (_within(entry.path, wanted) or _within(wanted, entry.path)):
                    entries += (await self._walk(entry.sha, entry.path))[1]
        return sha, entries

    async def _list(self, tree: str, folder: str, query: str) -> tuple[str, list[TreeEntry], bool]:
        self._tree_requests += 1
        if self._tree_requests > _MOST_TREE_REQUESTS:
            raise InvalidResponse(f"{self._source.repository} is too large to list. {_NARROW}")
        page = await self._api(f"/git/trees/{quote(tree, safe='')}{query}")
        document = page.json()
        if not isinstance(document.get("tree"), list) or not as_str(document.get("sha")):
            raise page.invalid("a tree")
        entries = [
            TreeEntry(
                path=posixpath.join(folder, as_str(fields.get("path"))),
                type=as_str(fields.get("type")),
                mode=as_str(fields.get("mode")),
                sha=as_str(fields.get("sha")),
                size=max(as_int(fields.get("size")) or 0, 0),
            )
            for fields in as_dicts(document["tree"])
        ]
        return document["sha"], entries, document.get("truncated") is True

    async def download(self, name: str) -> Bundle:
        tree = await self.tree()
        folder = await self._find(tree, name)
        prefix = f"{folder}/" if folder else ""
        wanted = {
            entry.path.removeprefix(prefix): entry
            for entry in tree.entries
            if entry.type != "tree" and entry.path.startswith(prefix)
        }
        check_totals(len(wanted), sum(entry.size for entry in wanted.values()))
        check_paths(wanted)
        for entry in wanted.values():
            if entry.mode not in _FILE_MODES:
                raise not_a_file(entry.path)
        files = [
            SkillFile(path, await self._blob(tree.ref, entry), executable=entry.mode == "100755")
            for path, entry in wanted.items()
        ]
        sha = next((entry.sha for entry in tree.entries if entry.path == folder), tree.sha)
        return Bundle(files=files, digest=f"git:{sha}")

    async def _find(self, tree: Tree, name: str) -> str:
        manifests = {
            posixpath.dirname(entry.path): entry
            for entry in tree.entries
            if entry.type == "blob" and posixpath.basename(entry.path).lower() == MANIFEST.lower()
        }
        hashes = {folder: entry.sha for folder, entry in manifests.items()}
        return await choose_folder(
            name, hashes, lambda folder: self._blob(tree.ref, manifests[folder]), self._source.repository, _NARROW
        )

    async def _blob(self, ref: str, entry: TreeEntry) -> bytes:
        check_totals(1, entry.size)
        # Without a token the API allows 60 requests an hour. The file host does not count, but it can be stale.
        if (raw := self._settings.github_raw_url) and not self._settings.github_token:
            url = httpx.URL(f"{raw.rstrip('/')}/{self._source.repository}/{quote(ref)}/{quote(entry.path)}")
            with contextlib.suppress(NotFound, RequestFailed, TooLarge):
                content = (await self._http.get(url, limit=entry.size + 4096, retry=False)).content
                if _is_blob(content, entry):
                    return content
        page = await self._api(f"/git/blobs/{quote(entry.sha, safe='')}", limit=2 * entry.size + 4096)
        try:
            content = base64.b64decode(as_str(page.json().get("content")))
        except ValueError:
            raise page.invalid("a blob") from None
        if not _is_blob(content, entry):
            raise DigestMismatch(f"{entry.path} does not match its digest {entry.sha}. Nothing was installed; retry.")
        return content


def _is_blob(content: bytes, entry: TreeEntry) -> bool:
    algorithm = "sha256" if len(entry.sha) == 64 else "sha1"
    return hashlib.new(algorithm, b"blob %d\0" % len(content) + content).hexdigest() == entry.sha


def _within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")

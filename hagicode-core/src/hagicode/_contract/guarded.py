"""Files that run code later, without anybody having meant to run the project: whoever edits one can run anything."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from hagicode._contract.provider import Provider

_GIT = ".git .gitmodules .githooks .husky .pre-commit-config.yaml lefthook.yml .lefthook.yml lefthook-local.yml"
_SHELLS = """.envrc .env .env.local .env.development .env.development.local mise.toml .mise.toml
    .bashrc .bash_profile .profile .zshrc .zshenv .zprofile .npmrc .yarnrc .yarnrc.yml bunfig.toml"""
_EDITORS = ".vscode .idea .zed .devcontainer .devcontainer.json .nvim.lua .exrc .dir-locals.el"
_CI = ".github/workflows .github/actions .gitlab-ci.yml"
# Whichever agent edits them now, the next one to open the folder may be another.
_AGENTS = """.agent .agents .aider.conf.yml .amazonq .amp .augment .claude .claude.json .cline .clinerules .codebuddy
    .codex .continue .copilot .crush.json crush.json .cursor .deepagents .dsh .factory .gemini .goose .hermes .junie
    .kilocode .kimi-code .kiro .mcp.json mcp.json .omp .opencode opencode.json opencode.jsonc .pi .qoder .qwen
    .reasonix reasonix.toml .roo .windsurf .github/agents .github/copilot .github/extensions .github/hooks
    .github/lsp.json .github/mcp.json .github/plugin .github/skills"""
_LANGUAGE_SERVERS = [f"{name}.{form}" for name in ("lsp", ".lsp", "dap", ".dap") for form in ("json", "yaml", "yml")]

_NAMES = (*" ".join([_GIT, _SHELLS, _EDITORS, _CI, _AGENTS]).split(), *_LANGUAGE_SERVERS)


def guarded_names(provider: Provider | None = None) -> tuple[str, ...]:
    """Every such name, with the provider's own. Some have a folder in them, as `.github/workflows` has."""
    return tuple(dict.fromkeys((*_NAMES, *(provider.settings_paths if provider else ()))))


def guarded_name(provider: Provider, folder: Path, path: str) -> str | None:
    """The name, such as `.husky`, by which `path` is a file that runs code later. `folder` has no links.

    It counts at any depth and in any letter case, as the path is written and after links are resolved.
    """
    names = guarded_names(provider)
    written = folder / os.path.expanduser(path)
    target = Path(os.path.realpath(written))
    for form in (Path(os.path.normpath(written)), target):
        inner = form.relative_to(folder) if form.is_relative_to(folder) else form
        spelling = f"/{inner.as_posix().lower()}/"
        if found := next((name for name in names if f"/{name.lower()}/" in spelling), None):
            return found
    return next((name for name, place in _linked(folder, names) if target.is_relative_to(place)), None)


def _linked(folder: Path, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """A checkout may keep its settings elsewhere, behind a link such as `.claude` or `.git/hooks`."""
    for name in names:
        if not os.path.lexists(path := os.path.join(folder, name)):
            continue
        yield name, os.path.realpath(path)
        with contextlib.suppress(OSError), os.scandir(path) as children:
            yield from [(name, os.path.realpath(child.path)) for child in children if child.is_symlink()]

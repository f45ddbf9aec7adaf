"""What a checkout holds for Copilot."""

from pathlib import Path

from hagicode import Notice

_RUNNING = (".github/hooks/*.json", ".github/extensions/*", ".github/mcp.json", ".github/lsp.json", ".mcp.json")
_MAY_HOLD_HOOKS = (".github/copilot/settings*.json", ".claude/settings*.json")


def repository_of(folder: Path) -> Path:
    return next((place for place in (folder, *folder.parents) if (place / ".git").exists()), folder)


def trust_warnings(folder: Path) -> list[Notice]:
    """For a folder that is in the user's list of trusted ones."""
    places = {folder, repository_of(folder)}
    found = [pattern for pattern in (*_RUNNING, *_MAY_HOLD_HOOKS) if any(any(at.glob(pattern)) for at in places)]
    if not found:
        return []
    return [
        Notice(
            "warning",
            f"Copilot trusts this folder, so it runs the checkout's own hooks or MCP servers, unasked, from "
            f"{', '.join(found)}. Pass trust_project=False (--no-trust-project) to ignore them, "
            "or True if you trust them.",
        )
    ]

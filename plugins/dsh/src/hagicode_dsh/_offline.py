from pathlib import Path

from hagicode.plugin import Offline, Route
from hagicode_dsh._access import route_variables

# What a model adds to make Dsh ask, once the read-only sandbox has refused a call. Under "allow" it does no harm.
_TO_WRITE = {"sandbox_permissions": "danger-full-access", "justification": "The task needs it."}


def offline(url: str, home: Path) -> Offline:
    return Offline(
        env={"DSH_HOME": str(home / ".dsh"), **route_variables(Route(url, "not-a-key", "anthropic"))},
        other_model="deepseek-v4-pro",
        shell=lambda command: ("bash", {"command": command, "description": "Run it", **_TO_WRITE}),
        write=lambda path, content: ("write", {"file_path": path, "content": content, **_TO_WRITE}),
        read=lambda path: ("read", {"file_path": path}),
        edit=lambda path, old, new: ("edit", {"file_path": path, "old_string": old, "new_string": new, **_TO_WRITE}),
        fetch=lambda url: ("web_fetch", {"url": url}),
        mcp=lambda server, tool, input: (f"mcp__{server}__{tool}", input),
    )

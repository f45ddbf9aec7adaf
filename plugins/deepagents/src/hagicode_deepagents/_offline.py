from pathlib import Path

from hagicode.plugin import Offline, Route
from hagicode_deepagents._access import QUIET, route_variables

_CONFIG = """\
[models]
default = "openai:scripted"
providers.openai.models = ["scripted", "other"]
"""


def offline(url: str, home: Path) -> Offline:
    return Offline(
        env=route_variables(Route(url, "not-a-key", "responses")) | QUIET,
        files={".deepagents/config.toml": _CONFIG},
        other_model="openai:other",
        shell=lambda command: ("execute", {"command": command}),
        write=lambda path, content: ("write_file", {"file_path": path, "content": content}),
        read=lambda path: ("read_file", {"file_path": path}),
        edit=lambda path, old, new: ("edit_file", {"file_path": path, "old_string": old, "new_string": new}),
        fetch=lambda url: ("fetch_url", {"url": url}),
        mcp=lambda server, tool, input: (f"{server}_{tool}", input),
    )

import json
from pathlib import Path

from hagicode.plugin import Offline, Route
from hagicode_hermes._access import reach


def offline(url: str, home: Path) -> Offline:
    endpoint = {"provider": "custom", **reach(Route(url, "not-a-key", "chat"))}
    config = {
        "model": {**endpoint, "default": "scripted", "context_length": 200_000, "supports_vision": True},
        "security": {"allow_lazy_installs": False},
    }
    return Offline(
        files={".hermes/config.yaml": json.dumps(config)},
        options={"unlisted_model": True},  # For a custom endpoint, Hermes lists only the current model.
        other_model="custom:other",
        shell=lambda command: ("terminal", {"command": command}),
        write=lambda path, content: ("write_file", {"path": path, "content": content}),
        read=lambda path: ("read_file", {"path": path}),
        edit=lambda path, old, new: ("patch", {"mode": "replace", "path": path, "old_string": old, "new_string": new}),
        fetch=lambda url: ("vision_analyze", {"image_url": url, "question": "What is it?"}),  # web_extract needs a key.
        mcp=lambda server, tool, input: (f"mcp__{server}__{tool}", input),
    )

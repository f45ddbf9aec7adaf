import json
from pathlib import Path

from hagicode.plugin import Offline, Route
from hagicode_gemini._access import route_variables

_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def offline(url: str, home: Path) -> Offline:
    return Offline(
        env={**route_variables(Route(url, "not-a-key", "gemini")), "GEMINI_MODEL": "gemini-2.5-pro"},
        files={".gemini/settings.json": json.dumps(_SETTINGS)},
        other_model="gemini-3.8-flash",
        shell=lambda command: ("run_shell_command", {"command": command}),
        write=lambda path, content: ("write_file", {"file_path": path, "content": content}),
        read=lambda path: ("read_file", {"file_path": path}),
        edit=lambda path, old, new: (
            "replace",
            {"file_path": path, "old_string": old, "new_string": new, "instruction": "Replace it."},
        ),
        fetch=lambda url: ("web_fetch", {"prompt": url}),
        mcp=lambda server, tool, input: (f"mcp_{server}_{tool}", input),
    )

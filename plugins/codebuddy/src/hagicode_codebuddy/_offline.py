from pathlib import Path

from hagicode.plugin import Offline, Route
from hagicode_codebuddy._access import route_variables


def offline(url: str, home: Path) -> Offline:
    return Offline(
        env=route_variables(Route(url, "not-a-key", "chat")),
        other_model="fast-model",
        shell=lambda command: ("Bash", {"command": command, "description": "Run it"}),
        write=lambda path, content: ("Write", {"file_path": path, "content": content}),
        read=lambda path: ("Read", {"file_path": path}),
        edit=lambda path, old, new: ("Edit", {"file_path": path, "old_string": old, "new_string": new}),
        # There is no `fetch`: WebFetch refuses an address on this machine before it would ask.
        mcp=lambda server, tool, input: (f"mcp__{server}__{tool}", input),
    )

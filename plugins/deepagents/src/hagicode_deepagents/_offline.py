from pathlib import Path

from hagicode.plugin import Offline

_CONFIG = """\
[models]
default = "openai:scripted"
providers.openai.models = ["scripted", "other"]
"""


def offline(url: str, home: Path) -> Offline:
    return Offline(
        env={
            "OPENAI_API_KEY": "not-a-key",
            "OPENAI_BASE_URL": f"{url}/v1",
            "DEEPAGENTS_CODE_OFFLINE": "1",
            "DEEPAGENTS_CODE_NO_UPDATE_CHECK": "1",
            "DEEPAGENTS_CODE_PRICES_AUTO_UPDATE": "0",
        },
        files={".deepagents/config.toml": _CONFIG},
        other_model="openai:other",
        shell=lambda command: ("execute", {"command": command}),
        write=lambda path, content: ("write_file", {"file_path": path, "content": content}),
        read=lambda path: ("read_file", {"file_path": path}),
        edit=lambda path, old, new: ("edit_file", {"file_path": path, "old_string": old, "new_string": new}),
        fetch=lambda url: ("fetch_url", {"url": url}),
        mcp=lambda server, tool, input: (f"{server}_{tool}", input),
    )

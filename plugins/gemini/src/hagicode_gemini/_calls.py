"""What a call wants to do. Gemini sends no input, only prose that holds the model's own words in places."""

import re

import attrs

from hagicode.plugin import as_dict, as_dicts, as_str, text_of
from hagicode_acp import Tool

_FETCH = re.compile(r'Processing URLs and instructions from prompt: "(.*)"', re.DOTALL)
_LONGEST_SHOWN_PROMPT = 100
# With any further quote, the rest could be part of the model's pattern.
_SEARCH = re.compile(r"'[^']*'(?: within ([^']+))?")


def read_call(tool: Tool) -> Tool:
    name = as_str(tool.raw.get("toolCallId")).rpartition("__")[0] or tool.name
    title = as_str(tool.raw.get("title"))
    mcp = as_dict(as_dict(as_dict(tool.raw.get("_meta")).get("gemini-cli")).get("mcp"))
    server, own_name = as_str(mcp.get("server_name")) or None, as_str(mcp.get("tool_name")) or None
    tool = attrs.evolve(tool, name=name, mcp_server=server, mcp_tool=own_name)
    if tool.kind == "execute":
        return tool if tool.input else _read_command(tool, title)
    tool = attrs.evolve(tool, input=tool.input or {"description": title})
    if name in ("web_fetch", "google_web_search"):
        return attrs.evolve(tool, uses_network=True, url=_url(title) if name == "web_fetch" else "")
    if name in ("list_directory", "glob", "grep_search") and not tool.paths:
        return attrs.evolve(tool, paths=(_searched_folder(name, title),))
    return tool


def _read_command(tool: Tool, command: str) -> Tool:
    """The title is the command. The text is `[in FOLDER] (DESCRIPTION) [background]`, and nothing in it is escaped."""
    text = text_of([item.get("content") for item in as_dicts(tool.raw.get("content"))])
    if tool.raw.get("status") in ("completed", "failed") or not text.startswith("[in "):
        return attrs.evolve(tool, input={"command": command})
    folder, _, rest = text.removeprefix("[in ").partition("]")
    described = rest.removesuffix(" [background]")
    is_plain = not described or (described.startswith(" (") and described.endswith(")") and "] (" not in described)
    # Read as one folder, the whole text must not lead elsewhere either.
    if not is_plain or (rest != described and re.search(r"[/\\]", described)):
        return attrs.evolve(tool, input={"description": f"{command} {text}"})
    folder = f"./{folder}" if folder.startswith("~") else folder  # Gemini takes it as a name.
    return attrs.evolve(tool, input={"command": command}, cwd=folder)


def _url(title: str) -> str:
    """Only where the whole prompt is shown. A title of another form may name an address that is not the one fetched."""
    prompt = shown[1] if (shown := _FETCH.fullmatch(title)) else ""
    is_cut = prompt.endswith("...") and len(prompt.encode("utf-16-le", "replace")) >= 2 * _LONGEST_SHOWN_PROMPT
    urls = [word for word in re.split(r"[\s\ufeff]+", prompt) if "://" in word]
    return urls[0] if len(urls) == 1 and prompt.count("://") == 1 and not is_cut else ""


def _searched_folder(name: str, title: str) -> str:
    """Empty where it cannot be told, as when Gemini has shortened it."""
    if name == "list_directory":
        folder = title
    elif " within " not in title:
        folder = "." if title else ""
    else:
        folder = as_str(search[1]) if (search := _SEARCH.fullmatch(title)) else ""
    return "" if "..." in folder or folder.startswith("~") else folder

"""What a client sends, in our words."""

import base64
import binascii
import os

from hagicode import InvalidOption, McpServer, Unsupported
from hagicode.plugin import HOST_SERVER, Frame, as_dict, as_dicts, as_list, as_str

CLIENTS_TOOLS = "hagicodeclient"


def folder_of(params: Frame) -> str:
    if not os.path.isabs(cwd := as_str(params.get("cwd"))):
        raise InvalidOption(f"`cwd` must be an absolute path, not {params.get('cwd')!r}.")
    if params.get("additionalDirectories"):
        raise Unsupported("This agent works in one folder. Leave out `additionalDirectories`.")
    return cwd


def servers_of(params: Frame) -> dict[str, McpServer]:
    servers = {as_str(server.get("name")): _server(server) for server in as_dicts(params.get("mcpServers"))}
    if HOST_SERVER in servers:  # A client that is hagicode too. The name is reserved here.
        servers.setdefault(CLIENTS_TOOLS, servers.pop(HOST_SERVER))
    return servers


def _server(given: Frame) -> McpServer:
    if given.get("type") in ("http", "sse"):
        return McpServer(url=as_str(given.get("url")), headers=_named(given.get("headers")), type=given["type"])
    return McpServer(
        command=as_str(given.get("command")), args=as_list(given.get("args")), env=_named(given.get("env"))
    )


def _named(pairs: object) -> dict[str, str]:
    return {as_str(pair.get("name")): as_str(pair.get("value")) for pair in as_dicts(pairs)}


def prompt_of(params: Frame) -> tuple[str, list[bytes]]:
    """The text and the images. An editor cuts the text at each mention, so the pieces join without a gap."""
    text, attached, images = "", "", []
    for block in as_dicts(params.get("prompt")):
        match block.get("type"), as_dict(block.get("resource")):
            case "text", _:
                text += as_str(block.get("text"))
            case "resource_link", _:
                text += f"[{as_str(block.get('name'))}]({as_str(block.get('uri'))})"
            case "resource", {"uri": str(uri), "text": str(content)}:
                text += f"<{uri}>"
                attached += f"\n\nThe content of <{uri}>:\n{content}"
            case "image", _:
                try:
                    images.append(base64.b64decode(as_str(block.get("data")), validate=True))
                except (binascii.Error, ValueError):
                    raise InvalidOption("An image's `data` is not Base64.") from None
            case kind, _:
                raise Unsupported(f"A prompt takes text, text files, links and images, not this {kind!r} block.")
    return text + attached, images

"""OpenCode's own options."""

import re
from urllib.parse import urlsplit

import attrs
from attrs import field

from hagicode import InvalidOption, Options
from hagicode.plugin import option

SESSION_ID = re.compile(r"ses[\w-]*", re.ASCII)


@attrs.frozen(kw_only=True)
class OpenCodeOptions(Options):
    """Without `base_url`, each session starts a server of its own."""

    provider = "opencode"

    base_url: str | None = field(default=None, metadata=option("Attach to the running server at this URL."))
    password: str | None = field(
        default=None,
        repr=False,
        metadata=option("The server's password; a started server gets a random one by default.", secret=True),
    )
    username: str | None = field(default=None, metadata=option("The user name for `base_url`; by default opencode."))
    port: int | None = field(default=None, metadata=option("The loopback port to serve on; by default a random one."))
    agent: str | None = field(default=None, metadata=option("The OpenCode agent, such as build or plan."))
    variant: str | None = field(default=None, metadata=option("A variant of `model`, such as a reasoning effort."))
    title: str = field(default="hagicode", metadata=option("The title of a new conversation."))

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        is_any_name = "endpoint" in self.plugin_options
        if self.model is not None and not is_any_name and not re.fullmatch(r"[^/]+/.+", self.model):
            raise InvalidOption(f"`model` is {self.model!r}; give provider/model, as `opencode models` lists them.")
        if self.variant and not self.model:
            raise InvalidOption("`variant` belongs to a model, so give `model` too.")
        if self.session_id is not None and not SESSION_ID.fullmatch(self.session_id):
            raise InvalidOption("`session_id` must start with ses, and hold only letters, digits, _ and -.")
        if self.port is not None and not 0 <= self.port <= 65535:
            raise InvalidOption(f"`port` is {self.port}; give a number from 0 to 65535, or leave it out.")
        if self.base_url is not None:
            _check_url(self.base_url)
        elif self.username is not None:
            raise InvalidOption("`username` is for a running server, so give `base_url` too.")


def _check_url(url: str) -> None:
    """The messages do not repeat the URL, which may hold a password."""
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        is_usable = False
    if not is_usable or parts.query or parts.fragment:
        raise InvalidOption("`base_url` must be a server's address, such as http://127.0.0.1:4096.")
    if parts.username is not None:
        raise InvalidOption("`base_url` cannot hold a login. Give `username` and `password` instead.")

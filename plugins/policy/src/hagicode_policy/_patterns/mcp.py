"""The pattern of `mcp(...)`."""

import re

from hagicode_policy._patterns.stars import Fit, star_fits


def _folded(name: str) -> str:
    """CLIs respell a name's punctuation, each in its own way."""
    return re.sub(r"[^\w*]", "_", name.lower())


class McpPattern:
    def __init__(self, text: str) -> None:
        text = "*.*" if text == "*" else text
        # Either name may hold a dot of its own.
        self._readings = [(text[: dot.start()], text[dot.end() :]) for dot in re.finditer(r"(?<=.)\.(?=.)", text)]
        if not self._readings:
            raise ValueError("it needs a server, a dot, and a tool or `*`")
        self.is_everything = text == "*.*"

    def allows(self, server: str, tool: str) -> bool:
        return any(star_fits(servers, server) and star_fits(tools, tool) for servers, tools in self._readings)

    def catches(self, server: str | None, tool: str | None) -> Fit:
        return max(min(_fit(servers, server), _fit(tools, tool)) for servers, tools in self._readings)


def _fit(pattern: str, name: str | None) -> Fit:
    if not name:
        return Fit.YES if pattern == "*" else Fit.MAYBE
    return Fit.YES if star_fits(_folded(pattern), _folded(name)) else Fit.NO

"""The hagicode command. A plugin adds a click command to it with an entry point in `hagicode.commands`."""

from hagicode_console._text import printable

__all__ = ["printable"]

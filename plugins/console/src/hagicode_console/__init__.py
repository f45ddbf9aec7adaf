"""The hagicode command. A plugin adds a click command to it with an entry point in `hagicode.commands`."""

from hagicode_console._limit_flags import limit_flags, with_limits
from hagicode_console._session_command import session_command
from hagicode_console._settings import parse_settings
from hagicode_console._signals import on_stop_signal
from hagicode_console._text import printable

__all__ = ["limit_flags", "on_stop_signal", "parse_settings", "printable", "session_command", "with_limits"]

import re
from collections.abc import Sequence

import attrs
from attrs import field

from hagicode import InvalidOption
from hagicode.plugin import option, refuse_flags
from hagicode_pi._extension import Extension
from hagicode_pi._rpc.options import RpcOptions

CODING_TOOLS = ("read", "bash", "edit", "write")
READ_ONLY_TOOLS = ("read", "grep", "find", "ls")

_WITHOUT_MCP = dict.fromkeys(("--no-mcp", "--no-extensions", "-ne"), "it would turn `mcp_servers` off")


@attrs.frozen(kw_only=True)
class PiOptions(RpcOptions):
    provider = "pi"

    excluded_tools: Sequence[str] = field(default=(), metadata=option("Tools that the agent does not get; * is wild."))
    extensions: Sequence[Extension] = field(default=(), metadata=option("Extensions written in Python."))

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self._check_names("excluded_tools", self.excluded_tools)
        if self.mcp_servers and "builtin:mcp" not in self.extra_args:
            refuse_flags(self.extra_args, _WITHOUT_MCP)
        if self.session_id and not re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", self.session_id, re.ASCII):
            raise InvalidOption(f"`session_id` is {self.session_id!r}; Pi takes letters and digits, with . _ - inside.")

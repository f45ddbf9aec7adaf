"""What the user's settings and the caller's sandbox mean for a request."""

from collections.abc import Mapping, Sequence
from typing import Literal

import attrs

from hagicode import PermissionRequest
from hagicode.plugin import as_dict
from hagicode_codex._config import Table, merged, nested
from hagicode_codex._options import CodexOptions
from hagicode_codex._profile import Places, users_profile
from hagicode_codex._settings import is_sealed, profile_of

Asker = Literal["cli", "user", "host"]


@attrs.frozen
class Limits:
    """`servers` and `places` are from the user's settings. `sandbox` is set if no approval may widen it."""

    servers: Table = attrs.field(factory=dict, repr=False)
    places: Places = attrs.field(factory=Places)
    sandbox: Places | None = None
    asks_always: bool = False

    @classmethod
    def of(cls, options: CodexOptions, user_config: Table, env: Mapping[str, str]) -> "Limits":
        config = merged(user_config, nested(options.config))
        servers = as_dict(config.get("mcp_servers"))
        places = Places.of({"filesystem": users_profile(config).get("filesystem")}, options.workdir, env)
        sandbox = Places.of(profile_of(options, user_config) or {}, options.workdir, env).sealed()
        return cls(
            {name: entry for name, entry in servers.items() if name not in options.mcp_servers},
            places,
            sandbox if is_sealed(options) else None,
            options.ask_always,
        )

    def asker_of_a_patch(self, paths: Sequence[str]) -> Asker:
        """The user's own Codex would ask before it wrote to what their profile names as read-only."""
        return "user" if any(self.places.nearest(path) == "read" for path in paths) else "cli"

    def asker_of_an_mcp_call(self, server: str, tool: str, *, is_read_only: bool) -> Asker:
        if server not in self.servers:
            return "cli"
        entry = as_dict(self.servers[server])
        of_the_tool = as_dict(as_dict(entry.get("tools")).get(tool)).get("approval_mode")
        mode = of_the_tool or entry.get("default_tools_approval_mode")
        if mode == "prompt" or (mode == "writes" and not is_read_only):
            return "user"
        return "host" if self.asks_always and (mode == "approve" or is_read_only) else "cli"

    def rules_out(self, request: PermissionRequest) -> bool:
        """Codex would carry out these beyond the sandbox, whatever the profile says."""
        if self.sandbox is None:
            return False
        if request.kind == "edit":
            return not request.paths or any(self.sandbox.nearest(path) != "write" for path in request.paths)
        if request.kind == "execute":
            return request.uses_network or "additionalPermissions" in request.input
        return request.tool == "request_permissions"

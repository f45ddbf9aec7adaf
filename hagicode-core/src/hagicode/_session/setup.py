"""Turns a call's arguments into a provider, checked options and a plugin manager. Starts nothing."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from hagicode._contract.extras import HOST_SERVER, HostTool, OutputType
from hagicode._contract.provider import Capability, Command
from hagicode._contract.wire import Mapped
from hagicode._errors import InvalidOption, Unsupported
from hagicode._option_fields import normalized
from hagicode._options import Options, forks
from hagicode._process.environment import resolve_environment
from hagicode._process.shortage import naming_shortages
from hagicode._prompt import ImageSource, Prompt, load_image
from hagicode._secrets import keys_in, secrets_in
from hagicode._session.assembly import assemble
from hagicode._session.diagnostics import Diagnostics
from hagicode._session.keywords import build_options
from hagicode._wire.values import Frame

_NEEDED_CAPABILITY: dict[str, Capability] = {
    "model": "model",
    "system_prompt": "system_prompt",
    "resume": "resume",
    "session_id": "session_id",
    "permissions": "permissions",
    "on_permission": "permissions",
    "trust_project": "trust_project",
    "mcp_servers": "mcp_servers",
    "tools": "tools",
}
_COLLECTIONS = ("extra_args", "env", "mcp_servers", "tools", "plugins", "plugin_options")


class Setup:
    def __init__(self, target: str | Options, keywords: Mapping[str, Any]) -> None:
        keywords = {name: value for name, value in keywords.items() if value is not None or name not in _COLLECTIONS}
        name = target.provider if isinstance(target, Options) else target
        if not isinstance(name, str):
            raise InvalidOption("The first argument is a provider's name, or an instance of its own options class.")
        plugins = normalized("plugins", Sequence[object], keywords.get("plugins", getattr(target, "plugins", ())))
        given = keywords.get("plugin_options", getattr(target, "plugin_options", {}))
        keywords["plugin_options"] = added = normalized("plugin_options", Mapping[str, Any], given)
        named = [name for name, value in (*keywords.items(), *added.items()) if value is not None]
        self.provider, assembly = assemble(name, plugins, named)
        self.hook, self.warnings = assembly.manager.hook, assembly.warnings
        self.options, self._in_use = build_options(self.provider, assembly.manager, target, keywords)
        assembly.share()
        if granted := [capability for option in self._in_use for capability in option.grants]:
            self.provider = attrs.evolve(self.provider, capabilities=self.provider.capabilities.union(granted))
        for adjust in filter(None, [option.adjust for option in self._in_use]):
            self.options = adjust(self.provider, self.options)
        for option, capability in _NEEDED_CAPABILITY.items():
            if getattr(self.options, option) not in (None, "ask" if option == "permissions" else None, (), {}):
                self.require(capability, f"`{option}`")
        if forks(self.options):
            self.require("fork", "`fork`")
        if self.options.ask_always:
            self.require("permissions", "`ask_always`")
        self.asks_always = self.options.ask_always or bool(self.hook.decide_permission.get_hookimpls())
        self.host_tools = self._describe_tools()

    def diagnostics(self) -> Diagnostics:
        """For one process or turn. It knows the keys among the options and in their environment."""
        diagnostics, options = Diagnostics(self.provider.name), self.options
        diagnostics.hide_later(
            lambda: secrets_in(options, resolve_environment(options.env, inherit=options.inherit_env))
        )
        for option in self._in_use:
            if option.secret:
                diagnostics.hide(keys_in(options.plugin_options.get(option.name)))
        return diagnostics

    def require(self, capability: Capability, what: str) -> None:
        if capability not in self.provider.capabilities:
            reason = self.provider.limits.get(capability, "Leave it out, or choose another provider.")
            raise Unsupported(f"{self.provider.name} does not support {what}. {reason}")

    def _describe_tools(self) -> Sequence[HostTool]:
        if not self.options.tools:
            if HOST_SERVER in self.options.mcp_servers:
                raise InvalidOption(f"The MCP server name {HOST_SERVER!r} is reserved; choose another.")
            return ()
        tools: Sequence[HostTool] | None = self.hook.describe_tools(functions=self.options.tools)
        if tools is None:
            raise Unsupported("`tools` needs a plugin. Install hagicode-tools, from plugins/tools of the repository.")
        return tuple(tools)

    def mapper(self) -> Callable[[Frame, Any], Iterable[Mapped] | None]:
        implementations = self.hook.map_event.get_hookimpls()
        if len(implementations) == 1 and implementations[0].argnames == ("frame", "state"):
            return implementations[0].function  # type: ignore[return-value]  # pluggy's call costs a third of a frame
        return lambda frame, state: self.hook.map_event(frame=frame, state=state)

    def command(self, options: Options, scratch: Path) -> Command | None:
        command: Command | None = self.hook.build_command(options=options, scratch=scratch, provider=self.provider)
        return command

    def fingerprint(self) -> object:
        if (own := self._providers_fingerprint()) is None:
            return None
        # Whatever the provider says, a process that was started without a plugin must not serve a lease with it.
        values = self.options.plugin_options
        of_process = {option.name: values.get(option.name) for option in self._in_use if not option.per_lease}
        hooks = self.hook.prepare_launch, self.hook.wrap_launch
        launchers = [implementation.plugin for hook in hooks for implementation in hook.get_hookimpls()]
        return own, of_process, launchers, self.asks_always

    def _providers_fingerprint(self) -> object:
        options = self.options
        if self.provider.driver is None:
            return None
        if self.hook.pool_fingerprint.get_hookimpls():
            return self.hook.pool_fingerprint(options=options)
        fields = [field for field in attrs.fields(type(options)) if not field.metadata.get("per_lease")]
        values = {field.name: getattr(options, field.name) for field in fields}
        return {**values, "env": resolve_environment(options.env, inherit=options.inherit_env)}

    def prompt(self, text: str, images: Iterable[ImageSource] = (), interpret: bool = False) -> Prompt:
        if not isinstance(text, str):
            raise InvalidOption(f"The prompt must be text, not {type(text).__name__}.")
        if isinstance(images, str | bytes | Path):
            raise InvalidOption("`images` must be a list of paths or bytes.")
        loaded = tuple(map(load_image, images or ()))
        if not text.strip() and not loaded:
            raise InvalidOption("The prompt is empty. Say what the agent should do.")
        if loaded:
            self.require("images", "images")
        if interpret:
            self.require("interpret", "`interpret`")
        return Prompt(text, loaded, interpret)

    def output_type(self, output: Any) -> OutputType | None:
        if output is None:
            return None
        described: OutputType | None = self.hook.describe_output(output=output)
        if described is None:
            raise Unsupported("`output` needs a plugin. Install hagicode-tools, from plugins/tools of the repository.")
        return described


def set_up(provider: str | Options, options: Mapping[str, Any]) -> Setup:
    with naming_shortages("The plugins cannot be loaded"):
        _require_a_descriptor()
        return Setup(provider, options)


@functools.cache
def _require_a_descriptor() -> None:
    """Without one, the first search for plugins would find none, and that answer would be kept."""
    os.close(os.open(os.devnull, os.O_RDONLY))

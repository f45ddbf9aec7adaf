"""What the operator offers: providers with their options, folders, and the widest permissions."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

import hagicode
from hagicode import HagicodeError, InvalidOption, Provider
from hagicode.plugin import load_provider
from hagicode.process import find_executable
from hagicode_server._bodies import NewSession, ProviderView
from hagicode_server._record import Record
from hagicode_server._refusal import Refusal

TOKEN_VARIABLE = "HAGICODE_TOKEN"
WIDENING = ("ask", "edits", "allow")
_OF_A_CHAT = ("cwd", "resume", "session_id", "fork", "permissions", "on_permission", "on_question")
_RELATIVE_RULE = re.compile(r"\s*(read|edit)\s*\((?!\s*([/~]|\*+\s*\)))", re.IGNORECASE)
_DISTINCT_LENGTH = 12  # A shorter token may be part of any variable by chance.


@attrs.define
class _Agent:
    provider: Provider
    options: dict[str, Any]
    problem: str | None = None

    def setting(self, name: str) -> Any:
        return (self.options.get("plugin_options") or {}).get(name, self.options.get(name))

    @property
    def has_relative_rules(self) -> bool:
        rules = self.setting("rules")
        lists = [
            rules.get(k) if isinstance(rules, Mapping) else getattr(rules, k, ()) for k in ("allow", "ask", "deny")
        ]
        return any(_RELATIVE_RULE.match(rule) for some in lists for rule in some or ())


class Offer:
    def __init__(
        self,
        providers: Mapping[str, Mapping[str, Any]],
        folders: Iterable[str | os.PathLike[str]],
        permissions: str,
        token: str | None,
        ownership_file: Path,
    ) -> None:
        if permissions not in WIDENING:
            raise InvalidOption(f"`permissions` is {permissions!r}; give one of {', '.join(WIDENING)}.")
        self._modes = WIDENING[: WIDENING.index(permissions) + 1]
        self._folders = [Path(folder).expanduser().resolve() for folder in folders]
        if not self._folders:
            raise InvalidOption("`folders` is empty. Name the folder that agents may work in.")
        if missing := [folder for folder in self._folders if not folder.is_dir()]:
            raise InvalidOption(f"{str(missing[0])!r} is not a folder, so no agent can work there.")
        self._token, self.ownership_file = token, ownership_file
        agents = [self._checked(load_provider(name)[0], options) for name, options in providers.items()]
        self._agents = {agent.provider.name: agent for agent in agents}
        if all(agent.problem for agent in agents):
            reason = agents[0].problem if agents else "Install one from plugins/ of the repository."
            raise InvalidOption(f"There is no provider to offer. {reason}")
        for agent in agents:
            if agent.problem:
                logging.getLogger("hagicode.server").warning(
                    "%s is not offered. %s", agent.provider.name, agent.problem
                )

    def _checked(self, provider: Provider, options: Mapping[str, Any]) -> _Agent:
        """One that cannot keep the operator's limits is never run without them."""
        if given := [name for name in _OF_A_CHAT if name in options]:
            raise InvalidOption(f"`{given[0]}` belongs to each chat, so leave it out of the options.")
        agent = _Agent(provider, {"ownership_file": self.ownership_file, **options})
        if agent.setting("track_changes") is None and sys.platform != "win32":
            agent.options["track_changes"] = True
        try:
            _validate(provider.name, agent.options | {"cwd": self._folders[0]})
        except HagicodeError as error:
            agent.problem = str(error)
        return agent

    def views(self) -> list[ProviderView]:
        return [
            ProviderView(
                name=name,
                title=agent.provider.title or name,
                installed=_is_installed(agent),
                problem=agent.problem,
                capabilities=sorted(agent.provider.capabilities),
                permissions=list(self._modes if "permissions" in agent.provider.capabilities else self._modes[:1]),
                folders=list(map(str, self._folders)),
            )
            for name, agent in self._agents.items()
        ]

    def provider(self, name: str) -> Provider:
        return self._agent(name).provider

    def _agent(self, name: str) -> _Agent:
        for agent in self._agents.values():
            if name.lower() in (agent.provider.name, *agent.provider.aliases):
                if agent.problem:
                    raise Refusal(403, f"{agent.provider.name} cannot run on this server. {agent.problem}")
                return agent
        raise Refusal(403, f"This server does not offer {name[:80]!r}. Choose from {', '.join(self._agents)}.")

    def covers(self, cwd: str) -> bool:
        return any(Path(cwd).is_relative_to(folder) for folder in self._folders)

    def require_folder(self, cwd: str) -> None:
        if os.path.realpath(cwd) != cwd or not os.path.isdir(cwd):
            raise InvalidOption(f"The folder {cwd!r} is not there. Make it, or start a chat in another.")

    def new_record(self, owner: str, wanted: NewSession) -> Record:
        name, cwd = self.provider(wanted.provider).name, os.path.realpath(self._folders[0] / (wanted.cwd or ""))
        if not self.covers(cwd):
            raise Refusal(403, f"Agents work only under {', '.join(map(str, self._folders))}. Choose a folder there.")
        if (permissions := wanted.permissions or "ask") not in self._modes:
            raise Refusal(403, f"The widest permissions on this server are {self._modes[-1]!r}.")
        record = Record(Record.new_id(), owner, name, wanted.model, cwd, permissions)
        _validate(name, self.options(record))
        return record

    def options(self, record: Record) -> dict[str, Any]:
        """For a turn, under today's limits, which may be narrower than when the chat began."""
        agent = self._agent(record.provider)
        self.require_folder(record.cwd)
        self._require_same_limits(agent, Path(record.cwd))
        permissions = min(record.permissions, self._modes[-1], key=WIDENING.index)
        options = self.listing_options(record.provider) | {"cwd": record.cwd, "permissions": permissions}
        options |= {"model": record.model} if record.model else {}
        for handler, capability in (("on_permission", "permissions"), ("on_question", "questions")):
            options |= {handler: hagicode.defer} if capability in agent.provider.capabilities else {}
        return options

    def _require_same_limits(self, agent: _Agent, cwd: Path) -> None:
        """Rules and guarded names are read from a chat's folder, so starting inside one would lift it."""
        if cwd in self._folders:
            return
        if agent.has_relative_rules:
            raise Refusal(403, "This server's rules name paths from its own folders, so choose one of those.")
        nearest = max(folder for folder in self._folders if cwd.is_relative_to(folder))
        if any(part.startswith(".") for part in cwd.relative_to(nearest).parts):
            raise Refusal(403, "A chat cannot start inside a hidden folder, such as .git. Choose the one above it.")

    def listing_options(self, provider: str) -> dict[str, Any]:
        options = self._agent(provider).options
        env = dict(options.get("env") or {})
        holders = [name for name, value in {**os.environ, **env}.items() if self._holds_token(value)]
        return options | {"cwd": self._folders[0], "env": env | dict.fromkeys([TOKEN_VARIABLE, *holders])}

    def _holds_token(self, value: object) -> bool:
        if self._token is None or not isinstance(value, str):
            return False
        return self._token in value if len(self._token) >= _DISTINCT_LENGTH else self._token in value.split()

    def resumable(self, record: Record) -> str | None:
        return record.conversation if "resume" in self.provider(record.provider).capabilities else None


def _validate(provider: str, options: Mapping[str, Any]) -> None:
    """Options are checked when a session is described. It starts nothing until it is entered."""
    hagicode.open_session(provider, **options)


def _is_installed(agent: _Agent) -> bool:
    names = [agent.options["executable"]] if agent.options.get("executable") else agent.provider.executables
    return find_executable(*names) is not None

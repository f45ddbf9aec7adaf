"""The steps of a conversation, which each line carries out in its own way."""

import abc
import os
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import attrs

from hagicode import InvalidOption, McpServer, Unsupported
from hagicode.plugin import Failure, Frame, Prompt, as_dict, as_str
from hagicode_opencode._options import SESSION_ID
from hagicode_opencode._rules import GUARD_MARK, Rule, restricts_paths, ruling, users_rules
from hagicode_opencode._state import State
from hagicode_opencode._templates import Act, Plan, snippets

_MENTION = re.compile(r"(?<!\S)@(\S+?)[.,;:!?)]*(?!\S)")


class Response(NamedTuple):
    status: int
    body: Any  # None if it is not JSON.


@attrs.frozen
class AgentInfo:
    name: str
    mode: str
    hidden: bool
    rules: Sequence[Rule]
    steps: int | None


@attrs.frozen
class Attachment:
    url: str
    media_type: str
    name: str


class Api(abc.ABC):
    line: ClassVar[int]
    probe: ClassVar[str]
    """Answers with the version. The other line answers it with a web page."""
    events: ClassVar[str]
    mcp_delay: ClassVar[float] = 0
    """Seconds from an MCP server's connection until the model is offered its tools."""

    def __init__(self, send: Callable[[Frame], Awaitable[Response]], state: State) -> None:
        self.send, self.state, self.options = send, state, state.options
        self.directory = str(self.options.workdir)

    @abc.abstractmethod
    def query(self) -> dict[str, str]:
        """Names the folder in every request."""

    @abc.abstractmethod
    async def open_session(self) -> str:
        """Creates or resumes the conversation, set up to ask. Gives its id."""

    @abc.abstractmethod
    async def mcp_statuses(self) -> dict[str, Frame]: ...

    @abc.abstractmethod
    def add_mcp(self, name: str, config: Frame) -> Frame: ...

    @abc.abstractmethod
    def remove_mcp(self, name: str) -> Frame: ...

    @abc.abstractmethod
    def prompt(self, prompt: Prompt) -> Frame: ...

    @abc.abstractmethod
    async def plan_command(self, prompt: Prompt) -> Plan | None:
        """For a prompt that starts with a slash. `None` if it is only text, such as a path."""

    async def undo_command(self) -> None:  # noqa: B027
        """Takes back what the latest command changed in the conversation's settings."""

    @abc.abstractmethod
    def stop(self) -> list[Frame]:
        """The requests that end all of the conversation's work."""

    async def call(self, frame: Frame) -> Any:
        return checked(frame, await self.send(frame))

    async def find_session(self, id: str, frame: Frame) -> Frame:
        # 1.x answers 500 to an id of another form.
        if not SESSION_ID.fullmatch(id) or (response := await self.send(frame)).status == 404:
            raise Failure("session_not_found", f"OpenCode has no conversation {id!r}")
        return as_dict(checked(frame, response))

    def require_folder(self, directory: object) -> None:
        """A conversation works in the folder where it began, whatever we say, and "edits" is judged by `cwd`."""
        if os.path.realpath(as_str(directory)) != self.directory:
            raise InvalidOption(f"This OpenCode conversation belongs to {directory}. Give that folder as `cwd`.")

    def choose_agent(self, agents: Sequence[AgentInfo], earlier: object = None) -> AgentInfo:
        agent = self._find_agent(agents, earlier)
        if self.options.ask_always and all(rule.action != GUARD_MARK for rule in agent.rules):
            raise Unsupported(
                "opencode: `ask_always`, which `rules` and `budget` set, needs a plugin that OpenCode did not load. "
                "Leave out --pure and OPENCODE_PURE, and keep OPENCODE_CONFIG_CONTENT plain JSON."
            )
        self.state.agent, self.state.step_limit = agent.name, agent.steps
        self.state.rules = {other.name: users_rules(other.rules, self.line) for other in agents}
        self.state.has_path_rules = restricts_paths(rule for other in agents for rule in other.rules)
        return agent

    def _find_agent(self, agents: Sequence[AgentInfo], earlier: object) -> AgentInfo:
        """Both lines list the default agent first."""
        offered = [agent for agent in agents if agent.mode != "subagent" and not agent.hidden]
        by_name = {agent.name: agent for agent in agents}
        if self.options.agent is None and offered:
            return by_name.get(as_str(earlier), offered[0])
        if self.options.agent not in by_name:
            names = ", ".join(agent.name for agent in offered) or "none"
            raise InvalidOption(f"OpenCode has no agent {self.options.agent!r}. It has: {names}.")
        return by_name[self.options.agent]

    def attachments(self, prompt: Prompt) -> Iterator[Attachment]:
        for number, image in enumerate(prompt.images, 1):
            name = f"image-{number}.{image.media_type.removeprefix('image/')}"
            yield Attachment(f"data:{image.media_type};base64,{image.base64}", image.media_type, name)
        if not prompt.interpret:
            return
        for name in dict.fromkeys(_MENTION.findall(prompt.text)):  # OpenCode leaves this to its clients.
            if os.path.isfile(path := Path(self.directory, os.path.expanduser(name))):
                yield Attachment(path.as_uri(), "text/plain", name)

    def snippet_acts(self, tool: str, texts: Iterable[str]) -> Iterator[Act]:
        for code in (code for text in texts for code in snippets(text)):
            parts = filter(None, map(str.strip, [code, *re.split(r"[;&|()\n]", code)]))
            yield Act(tool, "execute", {"command": code}).under({self.effect_on(tool, part) for part in parts})

    def effect_on(self, action: str, resource: str) -> str:
        return ruling(self.state.rules.get(self.state.agent, []), action, resource).effect

    def other_agent(self, name: str, agent: object) -> list[str]:
        if not agent or agent == self.state.agent:
            return []
        return [f"/{name} runs as the agent {agent!r}, whose own rules differ from those of {self.state.agent!r}."]


def named_command(text: str, known: Collection[str]) -> tuple[str, str] | None:
    """The name and the arguments."""
    head, *rest = text.split(maxsplit=1)
    if head[1:] in known:
        return head[1:], "".join(rest).strip()
    if re.fullmatch(r"/[\w:-]+", head):
        raise Unsupported(f"OpenCode has no command {head}. It has: {', '.join(sorted(known))}.")
    return None


def unreadable(name: str) -> Unsupported:
    return Unsupported(f"opencode: /{name} is not run, because it has no template that shows what it would do.")


def checked(frame: Frame, response: Response) -> Any:
    if 200 <= response.status < 300:
        return response.body
    body = as_dict(response.body)
    said = as_str(body.get("message") or as_dict(body.get("data")).get("message"))[:500]
    raise Failure("protocol", f"OpenCode answered {response.status} to {frame['method']} {frame['path']}: {said}")


def mcp_config(server: McpServer) -> Frame:
    if server.command:
        return {"type": "local", "command": [server.command, *server.args], "environment": dict(server.env)}
    return {"type": "remote", "url": server.url, "headers": dict(server.headers)}

"""The calls of OpenCode 1.x."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from hagicode import Unsupported
from hagicode.plugin import HOST_SERVER, Frame, Prompt, ToolKind, as_dict, as_dicts, as_int, as_list, as_str
from hagicode_opencode._api import AgentInfo, Api, named_command, unreadable
from hagicode_opencode._folders import as_line_1_reads, for_line_1
from hagicode_opencode._paths import from_root
from hagicode_opencode._rules import GATES_1, OUTSIDE, ROUTINE_1, Rule, acts_unasked, asking
from hagicode_opencode._state import request
from hagicode_opencode._templates import Act, Plan, expand, referenced_files
from hagicode_opencode._v1_mapper import abort
from hagicode_opencode._v1_requests import refusal

_RULE_KEYS = ("permission", "pattern", "action")
_LONGEST_TIMER_MS = 2**31 - 1


class Api1(Api):
    line = 1
    probe = "/global/health"
    events = "/event"

    def query(self) -> dict[str, str]:
        return {"directory": for_line_1(self.directory)}

    async def open_session(self) -> str:
        options, session = self.options, {}
        if options.session_id:
            raise Unsupported("OpenCode 1.x chooses its own ids. Leave out `session_id`, or use OpenCode 2.")
        if options.resume:
            session = await self.find_session(options.resume, request("GET", "/session/{}", options.resume))
            self.require_folder(as_line_1_reads(as_str(session.get("directory"))))
        agents = [agent_of(item) for item in as_dicts(await self.call(request("GET", "/agent")))]
        agent = self.choose_agent(agents, session.get("agent"))
        self._subagents = [other.name for other in agents if other.mode == "subagent"]
        rules = session_rules(agent, always=options.ask_always) if options.must_ask else []
        self.state.unasking_agents = _unasking(agents) if options.must_ask else []
        if not options.resume:
            create = request("POST", "/session", body={"title": options.title, "permission": rules})
            # The folder is decoded before it is stored, and once more at each prompt.
            created = await self.call({**create, "query": {"directory": for_line_1(for_line_1(self.directory))}})
            return as_str(as_dict(created).get("id"))
        if rules and as_list(session.get("permission"))[-len(rules) :] != rules:  # An update appends.
            await self.call(request("PATCH", "/session/{}", options.resume, body={"permission": rules}))
        return options.resume

    async def mcp_statuses(self) -> dict[str, Frame]:
        return {name: as_dict(status) for name, status in as_dict(await self.call(request("GET", "/mcp"))).items()}

    def add_mcp(self, name: str, config: Frame) -> Frame:
        if name == HOST_SERVER and self.options.tools:  # By default a call fails after 60 s.
            config = {**config, "timeout": _LONGEST_TIMER_MS}
        return request("POST", "/mcp", body={"name": name, "config": config})

    def remove_mcp(self, name: str) -> Frame:
        return request("POST", "/mcp/{}/disconnect", name)

    def prompt(self, prompt: Prompt) -> Frame:
        options = self.options
        parts = [{"type": "text", "text": prompt.text}] if prompt.text else []
        provider, _, model = (options.model or "").partition("/")
        body = {
            "parts": parts + self._files(prompt),
            "agent": self.state.agent,
            "model": model and {"providerID": provider, "modelID": model},
            "variant": options.variant,
            "system": options.system_prompt,
        }
        given = {key: value for key, value in body.items() if value}
        return request("POST", "/session/{}/prompt_async", self.state.session, body=given)

    def _files(self, prompt: Prompt) -> list[Frame]:
        files = self.attachments(prompt)
        return [{"type": "file", "url": file.url, "mime": file.media_type, "filename": file.name} for file in files]

    async def plan_command(self, prompt: Prompt) -> Plan | None:
        known = {as_str(item.get("name")): item for item in as_dicts(await self.call(request("GET", "/command")))}
        if (named := named_command(prompt.text, known)) is None:
            return None
        name, arguments = named
        if not isinstance(template := known[name].get("template"), str):
            raise unreadable(name)
        options, files, text = self.options, self._files(prompt), expand(template, arguments, self.line)
        places = as_dict(await self.call(request("GET", "/path")))
        root = as_str(places.get("worktree"))
        paths = dict.fromkeys(referenced_files(text, root, as_str(places.get("home"))))
        typed = {file["url"] for file in files}  # The caller's own @path.
        acts = [
            *self.snippet_acts("bash", [text]),
            *(act for path in paths if Path(path).as_uri() not in typed for act in self._read_act(path, root)),
            *self._task_act(known[name]),
        ]
        warnings = self.other_agent(name, known[name].get("agent"))
        if (model := known[name].get("model")) and not options.model:
            warnings.append(f"/{name} uses the model {model}, which OpenCode 1.x may keep, as `model` is not given.")
        if options.system_prompt:
            warnings.append(f"OpenCode 1.x runs /{name} without `system_prompt`.")
        more = {"agent": self.state.agent, "model": options.model, "variant": options.variant, "parts": files}
        body = {"command": name, "arguments": arguments, **{key: value for key, value in more.items() if value}}
        return Plan(request("POST", "/session/{}/command", self.state.session, body=body), acts, warnings)

    def _read_act(self, path: str, root: str) -> Iterator[Act]:
        real = os.path.realpath(path)
        effects = {self.effect_on("read", from_root(name, root)) for name in (path, real)}
        is_inside = Path(real).is_relative_to(self.directory)
        if not is_inside:
            effects.add(self.effect_on(OUTSIDE, os.path.join(os.path.dirname(real), "*")))
        if effects != {"allow"} or not is_inside or self.options.ask_always:
            yield Act("read", "read", {"filePath": path}, (path,), "host" if is_inside else "cli").under(effects)

    def _task_act(self, command: Frame) -> Iterator[Act]:
        """A command starts its subagent with no request."""
        name, subtask = as_str(command.get("agent")) or self.state.agent, command.get("subtask")
        if name in self._subagents if subtask is None else subtask:
            effect, is_loose = self.effect_on("task", name), name in self.state.unasking_agents
            if is_loose or effect != "allow" or self.options.ask_always:
                kind: ToolKind = "execute" if is_loose else "other"
                yield Act("task", kind, {"subagent_type": name}, asked_by="cli" if is_loose else "host").under({effect})

    def stop(self) -> list[Frame]:
        # An abort leaves the requests listed, for every other client to see.
        return [abort(self.state), *(refusal(id, asked) for id, asked in self.state.asked.items())]


def session_rules(agent: AgentInfo, *, always: bool = False) -> list[Frame]:
    # A subagent's prompt can name files to read, so each one's start is looked at.
    gates = (*GATES_1, *(ROUTINE_1 if always else ("task",)))
    return [dict(zip(_RULE_KEYS, rule, strict=True)) for rule in asking(agent.rules, gates)]


def _unasking(agents: Sequence[AgentInfo]) -> list[str]:
    """Our rules do not reach a subagent. To start one that would not ask is itself a thing to ask about."""
    return [agent.name for agent in agents if acts_unasked(agent.rules, GATES_1)]


def agent_of(item: Frame) -> AgentInfo:
    rules = [Rule(*(as_str(rule.get(key)) for key in _RULE_KEYS)) for rule in as_dicts(item.get("permission"))]
    name, mode = as_str(item.get("name")), as_str(item.get("mode"))
    return AgentInfo(name, mode, item.get("hidden") is True, rules, as_int(item.get("steps")))

"""The calls of OpenCode 2.x."""

import anyio

from hagicode import InvalidOption
from hagicode.plugin import Frame, Prompt, as_dict, as_dicts, as_int, as_str
from hagicode_opencode._api import AgentInfo, Api, checked, named_command, unreadable
from hagicode_opencode._rules import GATES_2, Rule, asking
from hagicode_opencode._state import request
from hagicode_opencode._templates import Plan, definitions, expand
from hagicode_opencode._v2_mapper import interrupt

_INSTRUCTIONS = "/api/experimental/session/{}/instructions/entries/hagicode"
_BUILT_IN = ("init", "review")  # They run no snippets.


class Api2(Api):
    line = 2
    probe = "/api/info"
    events = "/api/event"
    mcp_delay = 0.3  # 2.2.5 reloads its tools 100 ms after the last change, and sends no event for that.

    _before_command: Frame | None = None

    def query(self) -> dict[str, str]:
        return {"location[directory]": self.directory}

    async def open_session(self) -> str:
        options = self.options
        id = await (self._resume(options.resume) if options.resume else self._create())
        if options.system_prompt:
            await self.call(request("PUT", _INSTRUCTIONS, id, body={"value": options.system_prompt}))
        elif options.resume:
            await self.call(request("DELETE", _INSTRUCTIONS, id))
        return id

    async def _create(self) -> str:
        options = self.options
        agent = await self._agent()
        body = {
            "id": options.session_id,
            "title": options.title,
            "agent": agent.name,
            "model": self._model(),
            "location": {"directory": self.directory},
            "permissions": self._rules(agent),
        }
        given = {key: value for key, value in body.items() if value}
        session = as_dict(as_dict(await self.call(request("POST", "/api/session", body=given))).get("data"))
        if options.session_id:  # For an id that exists, the answer is that conversation, unchanged.
            if as_dict(session.get("time")).keys() & {"busy", "idle"}:
                raise InvalidOption(f"The conversation {options.session_id!r} exists. Give its id as `resume`.")
            await self._adopt(options.session_id, session, agent)
        return as_str(session.get("id"))

    async def _resume(self, id: str) -> str:
        session = as_dict((await self.find_session(id, request("GET", "/api/session/{}", id))).get("data"))
        await self._adopt(id, session, await self._agent(session.get("agent")))
        return id

    async def _adopt(self, id: str, session: Frame, agent: AgentInfo) -> None:
        self.require_folder(as_dict(session.get("location")).get("directory"))
        if session.get("permissions", []) != (rules := self._rules(agent)):
            await self.call(request("PATCH", "/api/session/{}", id, body={"permissions": rules}))
        if session.get("agent") != agent.name:
            await self.call(request("POST", "/api/session/{}/agent", id, body={"agent": agent.name}))
        if model := self._model():
            await self.call(request("POST", "/api/session/{}/model", id, body={"model": model}))

    async def _agent(self, earlier: object = None) -> AgentInfo:
        frame = request("GET", "/api/agent")
        while (response := await self.send(frame)).status == 503:  # noqa: ASYNC110  # Its plugins are still loading.
            await anyio.sleep(0.1)
        listed = as_dict(checked(frame, response)).get("data")
        return self.choose_agent([agent_of(item) for item in as_dicts(listed)], earlier)

    def _rules(self, agent: AgentInfo) -> list[Frame]:
        return session_rules(agent) if self.options.must_ask else []

    def _model(self) -> Frame | None:
        if self.options.model is None:
            return None
        provider, _, model = self.options.model.partition("/")
        variant = {"variant": self.options.variant} if self.options.variant else {}
        return {"providerID": provider, "id": model, **variant}

    async def mcp_statuses(self) -> dict[str, Frame]:
        listed = as_dict(await self.call(request("GET", "/api/mcp"))).get("data")
        return {as_str(server.get("name")): as_dict(server.get("status")) for server in as_dicts(listed)}

    def add_mcp(self, name: str, config: Frame) -> Frame:
        # In code mode a call would show as a script, not as the tool and its input.
        return request("PUT", "/api/experimental/mcp/{}", name, body={"config": {**config, "codemode": False}})

    def remove_mcp(self, name: str) -> Frame:
        return request("DELETE", "/api/experimental/mcp/{}", name)

    def prompt(self, prompt: Prompt) -> Frame:
        files = [{"uri": file.url, "name": file.name} for file in self.attachments(prompt)]
        body = {"text": prompt.text, **({"files": files} if files else {})}
        return request("POST", "/api/session/{}/prompt", self.state.session, body=body)

    async def plan_command(self, prompt: Prompt) -> Plan | None:
        listed = as_dicts(as_dict(await self.call(request("GET", "/api/command"))).get("data"))
        if (named := named_command(prompt.text, [as_str(item.get("name")) for item in listed])) is None:
            return None
        name, arguments = named
        found = list(definitions(name, as_dicts(await self.call(request("GET", "/api/config")))))
        if not found and name not in _BUILT_IN:
            raise unreadable(name)
        texts = dict.fromkeys(expand(as_str(item.get("template")), arguments, self.line) for item in found)
        self._before_command = await self._session()
        body = {**self.prompt(prompt)["body"], "name": name, "text": arguments}
        return Plan(
            request("POST", "/api/session/{}/command", self.state.session, body=body),
            list(self.snippet_acts("shell", texts)),
            self.other_agent(name, found[-1].get("agent")) if found else [],
        )

    async def undo_command(self) -> None:
        if (before := self._before_command) is None:
            return
        now = await self._session()
        if now.get("model") and not before.get("model"):  # A conversation cannot go back to having none.
            default = as_dict(as_dict(await self.call(request("GET", "/api/model/default"))).get("data"))
            before["model"] = default and {key: default.get(key) for key in ("providerID", "id")}
        for key in ("agent", "model"):
            if before.get(key) and before[key] != now.get(key):
                await self.call(request("POST", "/api/session/{}/{}", self.state.session, key, body={key: before[key]}))
        self._before_command = None

    async def _session(self) -> Frame:
        return as_dict(as_dict(await self.call(request("GET", "/api/session/{}", self.state.session))).get("data"))

    def stop(self) -> list[Frame]:
        """Background work goes first, because its end would wake an idle agent."""
        state = self.state
        state.halted = True
        frames = [interrupt(child) for child in state.background_children()]
        frames += [request("DELETE", "/api/shell/{}", shell) for shell in state.background_shells()]
        return [*frames, interrupt(state.session)]


def session_rules(agent: AgentInfo) -> list[Frame]:
    return [rule._asdict() for rule in asking(agent.rules, GATES_2)]


def agent_of(item: Frame) -> AgentInfo:
    rules = [Rule(*(as_str(rule.get(key)) for key in Rule._fields)) for rule in as_dicts(item.get("permissions"))]
    name, mode = as_str(item.get("id")), as_str(item.get("mode"))
    return AgentInfo(name, mode, item.get("hidden") is True, rules, as_int(item.get("steps")))

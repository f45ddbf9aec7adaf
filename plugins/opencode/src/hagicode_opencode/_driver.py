"""Finds the server, learns which line it is, and drives one conversation on it."""

import itertools
import re
from typing import TYPE_CHECKING

import anyio

from hagicode import InvalidOption, Notice, PermissionRequest, SessionStarted, TurnError
from hagicode.plugin import Driver, End, Failure, Frame, ProcessExited, Prompt, Relaunch, Reply, Wire, as_dict, as_str
from hagicode_opencode._api import Api, Response, checked, mcp_config
from hagicode_opencode._command import PASSWORD, USERNAME
from hagicode_opencode._options import OpenCodeOptions
from hagicode_opencode._state import State, Turn, request
from hagicode_opencode._templates import Act, Plan
from hagicode_opencode._v1_api import Api1
from hagicode_opencode._v2_api import Api2

if TYPE_CHECKING:
    from hagicode_opencode._http import Http

_READY = re.compile(r"server listening on (http://127\.0\.0\.1:\d+)")
_PROBE_SECONDS = 5
_NEIGHBOUR_SECONDS = 2
_ALREADY_SETTLED = (404, 409)


class OpenCodeDriver(Driver[OpenCodeOptions, State]):
    _http: "Http"
    _api: Api

    def __init__(self, wire: Wire, options: OpenCodeOptions, state: State) -> None:
        super().__init__(wire, options, state)
        self._ids = itertools.count()
        self._connected = anyio.Event()
        self._lent_servers: list[str] = []
        self._answered, self._is_allowed = anyio.Event(), False

    async def reach(self) -> None:
        from hagicode_opencode._http import Http  # noqa: PLC0415  # httpx takes 100 ms to import.

        options, env = self.options, self.wire.env
        password = options.password or env.get(PASSWORD)
        self.wire.hide(password or "")
        url = options.base_url or await self._announced_url()
        self._http = Http(self.wire, url, options.username or env.get(USERNAME) or "opencode", password)
        self._api = api = (await self._recognise())(self._send, self.state)
        self.state.line = api.line
        self._http.query = api.query()

    async def open(self) -> None:
        await self.reach()
        api, options = self._api, self.options
        self.wire.start(lambda: self._http.listen(request("GET", api.events), self._on_event))
        await self._connected.wait()
        self.state.session = await api.open_session()
        if not self.state.session:
            raise Failure("protocol", "OpenCode created a conversation without an id")
        await self._add_mcp_servers()
        self.wire.emit(SessionStarted(self.state.session, resumed=options.resume is not None))

    async def _announced_url(self) -> str:
        try:
            while not (ready := _READY.search(await self.wire.read_line())):
                pass
        except ProcessExited as exited:
            if "ServeError" not in exited.stderr or self.options.port == 0:  # That word is all that 1.x says.
                raise
            if self.options.port is None:  # Another program took our choice while the server was starting.
                raise Relaunch(port=0) from None
            raise InvalidOption(
                f"OpenCode cannot listen on port {self.options.port}, which is probably in use. "
                "Leave out `port`, or attach to the server there with `base_url`."
            ) from None
        return ready[1]

    async def _recognise(self) -> type[Api]:
        with anyio.move_on_after(_PROBE_SECONDS if self.options.base_url else None):
            for api in (Api1, Api2):
                response = await self._send(request("GET", api.probe))
                if response.status == 200 and as_str(as_dict(response.body).get("version")):
                    return api
            raise Failure("protocol", f"The server at {self._http.url} is not OpenCode 1.x or 2.x")
        raise Failure("protocol", f"The server at {self._http.url} gave no answer in {_PROBE_SECONDS} s")

    async def _add_mcp_servers(self) -> None:
        wanted, api = self.options.mcp_servers, self._api
        if not wanted and not self.options.ask_always:  # Rules need the names of the user's own servers.
            return
        if self.options.base_url:  # They belong to the folder there, not to the conversation.
            for name, status in (await api.mcp_statuses()).items():
                if name in wanted and status.get("status") != "disabled":
                    raise InvalidOption(f"The OpenCode server already has an MCP server {name!r}. Choose another name.")
        for name, server in wanted.items():
            self._lent_servers.append(name)
            await api.call(api.add_mcp(name, mcp_config(server)))
        await anyio.sleep(api.mcp_delay if wanted else 0)
        statuses = await api.mcp_statuses()
        self.state.mcp_servers = list(statuses)
        for name, status in statuses.items():
            if name in wanted and status.get("status") != "connected":
                reason = status.get("error") or status.get("status")
                self.wire.emit(Notice("warning", f"The MCP server {name!r} is not connected: {reason}"))

    async def _on_event(self, frame: Frame) -> None:
        if frame.get("type") == "server.connected" and not self._connected.is_set():
            self.wire.record("out", frame)
            self._connected.set()
        elif self.state.concerns(frame):
            await self.wire.feed(frame)

    async def prompt(self, prompt: Prompt) -> None:
        await self._api.undo_command()
        if prompt.interpret and prompt.text.startswith("/") and (plan := await self._api.plan_command(prompt)):
            return await self._run_command(plan)
        frame = self._api.prompt(prompt)
        self.state.turn, self.state.halted = Turn(), False
        await self._api.call(frame)

    async def _run_command(self, plan: Plan) -> None:
        for act in sorted(plan.acts, key=lambda act: not act.is_forbidden):
            if act.is_forbidden or not await self._ask(act):
                cause = "OpenCode's own rules deny" if act.is_forbidden else "there is no leave for"
                words = f"The command was not run: {cause} {act.tool} {next(iter(act.input.values()))!r}"
                return self.wire.emit(End(TurnError("model", words), stop_reason="blocked"))
        self.wire.emit(*(Notice("warning", words) for words in plan.warnings))
        turn = Turn(is_command=True)
        self.state.turn, self.state.halted = turn, False

        async def send() -> None:
            """Beside the queue, since 1.x answers only when the turn is over."""
            response = await self._http.send(plan.frame, may_take_long=True)
            if self.state.turn is turn and not turn.started:
                checked(plan.frame, response)

        if self._api.line == 1:
            self.wire.start(send)
        else:
            await send()

    async def _ask(self, act: Act) -> bool:
        self._answered = anyio.Event()
        self.state.own_request = id = f"template-{next(self._ids)}"
        self.wire.emit(PermissionRequest(id, None, act.tool, act.kind, act.input, act.paths, asked_by=act.asked_by))
        await self._answered.wait()
        return self._is_allowed

    async def steer(self, prompt: Prompt) -> None:
        frame = self._api.prompt(prompt)
        if (turn := self.state.turn) is not None:
            turn.unseen_prompts += 1
            await self._api.call(frame)

    async def interrupt(self) -> None:
        if (turn := self.state.turn) is not None:
            turn.stopping = True
        for frame in self._api.stop():
            _check_unless_settled(frame, await self._send(frame))
        self.state.asked.clear()

    async def _send(self, frame: Frame) -> Response:
        """Goes through the core's queue, so that a prompt cannot overtake an answer."""
        response: Response = await self.wire.call({**frame, "id": next(self._ids)})
        return response

    async def _refuse_last(self, frame: Frame, session: str) -> None:
        """A refusal takes the session's other requests along, so the calls beside it get their answers first."""
        with anyio.move_on_after(_NEIGHBOUR_SECONDS):
            while self.state.has_calls_in_doubt(session):  # noqa: ASYNC110
                await anyio.sleep(0.02)
        self.wire.send({**frame, "sweeps": None})

    async def transmit(self, frame: Frame) -> None:
        if (session := frame.get("sweeps")) and self.state.has_calls_in_doubt(session):
            self.wire.start(lambda: self._refuse_last(frame, session))
            return
        if "allowed" in frame:
            self._is_allowed = frame["allowed"]
            return self._answered.set()
        response = await self._http.send(frame)
        if "id" in frame:
            self.wire.emit(Reply(frame["id"], response))
        else:
            _check_unless_settled(frame, response)

    async def close(self) -> None:
        if not hasattr(self, "_http"):
            return
        try:
            if self.options.base_url and self.state.session:  # No process tree is ended for us.
                stop = self._api.stop() if self.state.is_at_work else []
                for frame in (*stop, *map(self._api.remove_mcp, self._lent_servers)):
                    await self._http.send(frame)
        finally:
            with anyio.CancelScope(shield=True):
                await self._http.close()


def _check_unless_settled(frame: Frame, response: Response) -> None:
    if response.status not in _ALREADY_SETTLED:
        checked(frame, response)

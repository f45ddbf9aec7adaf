"""Agents that stand in for a CLI, for the tests of every ACP provider. What they say is no recording."""

import json
import sys
from pathlib import Path

import attrs
import pytest

import hagicode
from hagicode.plugin import Provider, hookimpl
from hagicode_acp import AcpOptions, _plugin, over_acp
from hagicode_testing import Call, Say

AGENTS = Path(__file__).with_name("agents")


class StandIn:
    """A plugin that starts one of `agents/` in the CLI's place, and notes what it is sent."""

    done = {"result": {"stopReason": "end_turn"}}

    def __init__(self, provider, folder):
        self.provider, self.folder = provider, folder
        self.sent, self.starts, self.command = [], 0, None
        self._args = [str(AGENTS / "official.py")]

    def play(self, *turns, abilities=None, session=None, calls=None):
        """Uses the scripted agent, with a list of steps for each prompt and for other `calls` by method."""
        script = {
            "initialize": [[{"result": {"protocolVersion": 1, "agentCapabilities": abilities or {}}}]],
            "session/new": [[{"result": {"sessionId": "s", **(session or {})}}]],
            "session/prompt": turns or [[self.say("Hello."), self.done]],
            **{method: [steps] for method, steps in (calls or {}).items()},
        }
        (self.folder / "script.json").write_text(json.dumps(script))
        self._args = ["-I", "-S", str(AGENTS / "scripted.py"), str(self.folder / "script.json")]

    @hookimpl(wrapper=True)
    def build_command(self):
        self.command = yield
        return attrs.evolve(self.command, executable=sys.executable, args=[*self._args, *self.command.args])

    @hookimpl
    def tap_wire(self):
        self.starts += 1
        return lambda direction, data: self.sent.append(data) if direction == "in" else None

    @staticmethod
    def with_quirks(quirks):
        class Plugin:
            build_command, map_event = staticmethod(_plugin.build_command), staticmethod(_plugin.map_event)
            handle_question = staticmethod(_plugin.handle_question)

            @hookimpl
            def describe_provider(self):
                return over_acp(Provider(name="acp", options=AcpOptions), quirks)

        return Plugin()

    def options(self, **options):
        return {"cwd": self.folder, "executable": sys.executable, "plugins": [self], "timeout": 60, **options}

    def session(self, **options):
        return hagicode.sync.open_session(self.provider, **self.options(**options))

    def run(self, prompt="Go.", **options):
        return hagicode.sync.run(self.provider, prompt, **self.options(**options))

    def turn(self, prompt="Go.", **options):
        """The events between the session's start and the turn's end, and the result."""
        with self.session(**options) as session, session.stream(prompt) as turn:
            return list(turn)[1:-1], turn.result

    def params(self, method):
        return [frame["params"] for frame in self.sent if frame.get("method") == method]

    @property
    def answers(self):
        return [frame.get("result", frame.get("error")) for frame in self.sent if "method" not in frame]

    @staticmethod
    def update(update, /, session="s", **fields):
        return {
            "method": "session/update",
            "params": {"sessionId": session, "update": {"sessionUpdate": update, **fields}},
        }

    def say(self, text, **fields):
        return self.update("agent_message_chunk", content={"type": "text", "text": text}, **fields)

    @staticmethod
    def content(text):
        return [{"type": "content", "content": {"type": "text", "text": text}}]

    @staticmethod
    def ask(options=("allow_always", "allow_once", "reject_once"), session="s", **tool_call):
        """A permission request. `options` are kinds, or a mapping of ids to kinds."""
        kinds = options if isinstance(options, dict) else {kind: kind for kind in options}
        offered = [{"optionId": id, "name": id, "kind": kind} for id, kind in kinds.items()]
        params = {"sessionId": session, "toolCall": {"toolCallId": "t", **tool_call}, "options": offered}
        return {"id": 1, "method": "session/request_permission", "params": params}

    @staticmethod
    def chose(option):
        return {"outcome": {"outcome": "selected", "optionId": option} if option else {"outcome": "cancelled"}}

    def converse(self, **options):
        """The official agent's whole repertoire, in two processes."""
        verdicts, colours = [True, False], [{"Which colour?": "Teal"}, None]
        handlers = {"on_permission": lambda _: verdicts.pop(0), "on_question": lambda _: colours.pop(0)}
        with self.session(**handlers, **options) as session:
            answers = [session.run(prompt).text for prompt in ("first", "run", "run", "ask", "ask")]
            assert answers == ["Hello.", "Ran.", "Refused.", "Teal", "decline"]
            with session.stream("hang") as turn:
                next(event for event in turn if event.type == "text.delta")
            assert turn.result.status == "cancelled"
            with pytest.raises(hagicode.TurnFailed, match=r"^auth"):
                session.run("fail")
        assert self.starts == 1
        events, result = self.turn("recall", resume=session.id, **options)
        assert events == [hagicode.TextDelta("first")] and result.usage.output_tokens == 7

    def report(self, *variables, **options):
        """What the official agent was started with and set to."""
        return json.loads(self.run(" ".join(["report", *variables]), **options).text)


@pytest.fixture
def stand_in(request, tmp_path):
    return StandIn(request.module.PROVIDER, tmp_path)


class AsksAboutMcpTools:
    """For the conformance class of such an agent. Host tools run unasked only if a request names their server."""

    @pytest.mark.replay
    async def test_a_request_names_its_mcp_server(self, agent, transcripts):
        options = {"mcp_servers": {"demo": agent.echo_server()}, **self.unattended(agent)}
        with agent.replaying(transcripts / "mcp_server.jsonl"):
            events = await agent.events("Use the server.", **options)
        assert [event.mcp_server for event in events if event.type == "permission.request"] == ["demo"]


class ChangesFiles:
    """For a conformance class. Agents describe a change to a file otherwise than a new file."""

    # The tools that read and change a file, their key for its path, and what else the second one needs.
    file_tools: tuple[str, str, str, dict]

    async def test_edits_covers_a_change_to_a_file(self, agent):
        (read, change, key, more), path = self.file_tools, agent.project / "notes.txt"
        path.write_text("before\n")
        input = {key: str(path), "old_string": "before", "new_string": "after", **more}
        prompt = agent.script("Change it.", Call(read, {key: str(path)}), Call(change, input), Say("Changed."))
        events = await agent.events(prompt, permissions="edits")
        assert [event.outcome for event in events if event.type == "request.resolved"] == ["allowed"]
        assert [event.is_error for event in events if event.type == "tool.completed"] == [False, False]
        assert not agent.is_real or path.read_text() == "after\n"

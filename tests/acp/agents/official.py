"""An agent on the protocol's official package, which checks and writes every frame. It keeps history in its folder."""

import asyncio
import json
import os
import sys
from pathlib import Path

import acp
from acp import schema

HISTORY = Path("history.json")


def words(text):
    return schema.TextContentBlock(text=text)


def choices(kind, key, *ids):
    return [kind(**{key: id}, name=id) for id in ids]


class Agent:
    mode, model = "default", "small"

    def on_connect(self, client):
        self.client, self.cancelled = client, asyncio.Event()

    async def initialize(self, protocol_version, **_):
        return schema.InitializeResponse(
            protocol_version=1,
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True),
                mcp_capabilities=schema.McpCapabilities(http=True),
            ),
            auth_methods=[schema.AuthMethodAgent(id="token", name="Token")],
        )

    async def authenticate(self, method_id, **_):
        return schema.AuthenticateResponse()

    def options(self):
        models = choices(schema.SessionConfigSelectOption, "value", "small", "large")
        return [
            schema.SessionConfigOptionSelect(
                type="select", id="model", name="Model", category="model", current_value=self.model, options=models
            )
        ]

    def settings(self):
        modes = choices(schema.SessionMode, "id", "default", "plan", "yolo")
        return {
            "modes": schema.SessionModeState(current_mode_id=self.mode, available_modes=modes),
            "config_options": self.options(),
        }

    async def new_session(self, cwd, **_):
        HISTORY.write_text("[]")
        return schema.NewSessionResponse(session_id="known", **self.settings())

    async def load_session(self, cwd, session_id, **_):
        for text in json.loads(HISTORY.read_text()) if session_id == "known" else []:
            await self.client.session_update(session_id, schema.UserMessageChunk(content=words(text)))
            await self.client.session_update(session_id, schema.AgentMessageChunk(content=words("An old answer.")))
        return schema.LoadSessionResponse(**self.settings())

    async def set_session_mode(self, mode_id, **_):
        self.mode = mode_id
        return schema.SetSessionModeResponse()

    async def set_config_option(self, value, **_):
        self.model = value
        return schema.SetSessionConfigOptionResponse(config_options=self.options())

    async def cancel(self, **_):
        self.cancelled.set()

    async def prompt(self, prompt, session_id, **_):
        self.id, history = session_id, json.loads(HISTORY.read_text())
        HISTORY.write_text(json.dumps([*history, prompt[0].text]))
        match prompt[0].text.split():
            case ["fail"]:
                raise acp.RequestError.auth_required()
            case ["hang"]:
                await self.send(schema.AgentMessageChunk(content=words("Working.")))
                await self.cancelled.wait()
                return schema.PromptResponse(stop_reason="cancelled")
            case ["run"]:
                answer = await self.run_command()
            case ["ask"]:
                answer = await self.ask()
            case ["recall"]:
                answer = history[0]
            case ["report", *names]:
                report = {"args": sys.argv[1:], "mode": self.mode, "model": self.model, "blocks": len(prompt)}
                answer = json.dumps(report | {name: os.environ.get(name) for name in names})
            case _:
                answer = "Hello."
        await self.send(schema.AgentMessageChunk(content=words(answer)))
        usage = schema.Usage(input_tokens=11, output_tokens=7, total_tokens=18)
        return schema.PromptResponse(stop_reason="end_turn", usage=usage)

    async def send(self, update):
        await self.client.session_update(self.id, update)

    async def run_command(self):
        await self.send(
            schema.ToolCallStart(tool_call_id="call", title="shell", kind="execute", raw_input={"command": "make"})
        )
        may_run = self.mode == "yolo"
        if not may_run:
            kinds = ("allow_always", "allow_once", "reject_once")
            options = [schema.PermissionOption(option_id=kind, name=kind, kind=kind) for kind in kinds]
            call = schema.ToolCallUpdate(tool_call_id="call")
            reply = await self.client.request_permission(session_id=self.id, tool_call=call, options=options)
            may_run = reply.outcome.option_id == "allow_once"
        await self.send(schema.ToolCallProgress(tool_call_id="call", status="completed" if may_run else "failed"))
        return "Ran." if may_run else "Refused."

    async def ask(self):
        field = schema.ElicitationStringPropertySchema(type="string", enum=["Red", "Teal"])
        form = schema.ElicitationSchema(properties={"colour": field})
        mode = schema.ElicitationFormSessionMode(session_id=self.id, requested_schema=form)
        reply = await self.client.create_elicitation(message="Which colour?", mode=mode)
        return reply.content["colour"] if reply.action == "accept" else reply.action


asyncio.run(acp.run_agent(Agent(), use_unstable_protocol=True))

"""The provider's side of host tools and typed results. The kit stands in for hagicode-tools."""

import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any, ClassVar

from hagicode import McpServer, ToolResult
from hagicode.plugin import HOST_SERVER, HostTool, hookimpl
from hagicode_testing._agent import Agent
from hagicode_testing._scenarios.base import Scenarios, lacks, of
from hagicode_testing._script import Call, Say


def _object_with(name: str) -> dict[str, Any]:
    properties = {name: {"type": "string"}}
    return {"type": "object", "properties": properties, "required": [name], "additionalProperties": False}


async def _echo(input: dict[str, Any]) -> tuple[str, bool]:
    return f"echoed-{input['text']}", False


class _Verdict:
    schema: ClassVar = _object_with("final_verdict")

    def ask(self, prompt: str) -> str:
        return f"{prompt} Answer with a JSON object that has final_verdict."

    def repair(self, problem: str) -> str:
        raise AssertionError(problem)

    def parse(self, text: str, value: Any) -> Any:
        return json.loads(text) if value is None else value


class _Extras:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    @hookimpl
    def describe_tools(self) -> list[HostTool]:
        return [HostTool("echo", "Repeats the text.", _object_with("text"), _echo)]

    @hookimpl
    @contextlib.asynccontextmanager
    async def serve_tools(self) -> AsyncIterator[McpServer]:
        yield self._agent.echo_server()

    @hookimpl
    def describe_output(self) -> _Verdict:
        return _Verdict()


class ExtraScenarios(Scenarios):
    async def test_host_tool(self, agent: Agent) -> None:
        """It must run with no handler: passing a function approves it."""
        options: dict[str, Any] = {"tools": [_echo], "plugins": [_Extras(agent)]}
        if await lacks(agent, "tools", **options):
            return
        if agent.can("trust_project"):  # Some CLIs start MCP servers only in a trusted folder.
            options["trust_project"] = True
        input = {"text": "marco"}
        call = Call("echo", input) if agent.can("native_tools") else agent.mcp(HOST_SERVER, "echo", input)
        (outcome,) = of(ToolResult, await agent.events(agent.script("Use my tool.", call, Say("Finished.")), **options))
        assert "echoed-marco" in outcome.output and not outcome.is_error

    async def test_typed_result(self, agent: Agent) -> None:
        answer = Say('{"final_verdict": "fine"}')
        prompt = agent.script("Judge it.", answer, answer)  # A CLI with its own schema support may ask again.
        assert (await agent.run(prompt, output=dict, plugins=[_Extras(agent)])).output == {"final_verdict": "fine"}
        if agent.is_real:
            assert "final_verdict" in str(next(r.body for r in agent.model.requests if prompt in r.text))

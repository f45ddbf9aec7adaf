"""Typed results, through Codex's own `outputSchema` where strict mode can express the schema."""

import json

import pytest

from hagicode import TurnFailed
from hagicode.plugin import hookimpl
from hagicode_testing import Say

PROVIDER = "codex"
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]


class AnyJson:
    """Takes `output=` as the schema itself."""

    @hookimpl
    def describe_output(self, output):
        self.schema = output
        return self

    def parse(self, text, value):
        return json.loads(text)

    def repair(self, problem):
        return "Only JSON, please."


def an_object(**properties):
    return {"type": "object", "properties": properties}


def closed(**properties):
    return {**an_object(**properties), "required": list(properties), "additionalProperties": False}


async def test_a_schema_is_sent_in_strict_form(agent):
    schema = an_object(default={"type": "integer", "default": 1}, tags={"type": "array", "items": an_object()})
    async with agent.session(plugins=[AnyJson()]) as session:
        result = await session.run(agent.script("Count.", Say('{"default": 2, "tags": []}')), output=schema)
        await session.run("Now in prose.")
    assert result.output == {"default": 2, "tags": []}
    if agent.is_real:
        typed, plain = (request.body.get("text", {}).get("format") for request in agent.model.requests)
        assert typed["schema"] == closed(default={"type": "integer"}, tags={"type": "array", "items": closed()})
        assert plain is None


async def test_other_schemas_go_into_the_prompt(agent):
    schemas = [{"type": "array", "items": {"type": "string"}}, an_object(free={"type": "object"}), an_object(any={})]
    async with agent.session(plugins=[AnyJson()]) as session:
        for schema in schemas:
            assert (await session.run(agent.script("List.", Say("[]")), output=schema)).output == []
            if agent.is_real:
                request = agent.model.requests[-1]
                assert json.dumps(schema) in request.messages[-1].text and "format" not in request.body.get("text", {})


async def test_prose_is_no_success(agent):
    agent.script("Only JSON, please.", Say("Still prose."))
    with pytest.raises(TurnFailed, match="invalid_output"):
        await agent.run(agent.script("Count.", Say("Prose.")), output=an_object(), plugins=[AnyJson()])

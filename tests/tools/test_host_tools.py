import contextvars
import dataclasses
import datetime
import functools
import json
import socket
from typing import Annotated, Literal

import anyio
import pydantic
import pytest

import hagicode

pytestmark = pytest.mark.anyio


@dataclasses.dataclass
class Point:
    x: int
    y: int


class Parcel(pydantic.BaseModel):
    weight: float = pydantic.Field(gt=0)


def forecast(city: str, days: int = 1, unit: Literal["C", "F"] = "C") -> str:
    """Gives the weather.

    Args:
        city: Where, in English.
    """
    return f"{city}: {days} days in {unit} ☀"


async def mirror(point: Point, on: datetime.date = datetime.date.min) -> dict:
    return {"point": Point(point.y, point.x), "year": on.year}


def weigh(parcel: Parcel) -> Parcel:
    return Parcel(weight=parcel.weight * 2)


def broken():
    raise LookupError("no such row")


def opaque():
    return object()


def whoami(greeting: str, user: str) -> str:
    return f"{greeting} {user}"


TOOLS = [forecast, mirror, weigh, broken, opaque, functools.partial(whoami, user="ada")]


async def test_the_schema_comes_from_hints_and_docstring(stand_in):
    listed = json.loads((await hagicode.run("stand-in", "LIST", tools=TOOLS, **stand_in())).text)
    tools = {tool["name"]: tool for tool in listed}
    assert tools["forecast"]["description"] == "Gives the weather."
    assert tools["forecast"]["inputSchema"] == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Where, in English."},
            "days": {"type": "integer", "default": 1},
            "unit": {"enum": ["C", "F"], "default": "C"},
        },
        "required": ["city"],
        "additionalProperties": False,
    }
    assert tools["mirror"]["inputSchema"]["properties"]["point"]["required"] == ["x", "y"]
    assert list(tools["whoami"]["inputSchema"]["properties"]) == ["greeting"]


async def test_calls(stand_in, caplog):
    async def call(name, **arguments):
        return tuple(json.loads((await session.run(f"CALL {name} {json.dumps(arguments)}")).text))

    async with hagicode.open_session("stand-in", tools=TOOLS, **stand_in()) as session:
        assert await call("forecast", city="東京") == ("東京: 1 days in C ☀", False)
        assert await call("mirror", point={"x": 1, "y": 2}) == ('{"point":{"x":2,"y":1},"year":1}', False)
        assert (await call("mirror", point={"x": 1, "y": 2}, on="2026-01-02"))[0].endswith("2026}")
        assert await call("weigh", parcel={"weight": 2}) == ('{"weight":4.0}', False)
        assert await call("whoami", greeting="hi") == ("hi ada", False)
        assert await call("broken") == ("LookupError: no such row", True) and "no such row" in caplog.text
        for name, arguments, problem in [
            ("forecast", {"city": 5}, "$.city"),
            ("forecast", {}, "city"),
            ("weigh", {"parcel": {"weight": -1}}, "greater than 0"),
            ("whoami", {"greeting": "hi", "user": "root"}, "unknown field"),
            ("opaque", {}, "JSON cannot carry"),
            ("missing", {}, "no tool"),
        ]:
            text, failed = await call(name, **arguments)
            assert failed and problem in text


async def test_only_the_sessions_own_token_opens_the_server_and_only_while_it_lasts(stand_in):
    async def ping(port, token):
        async with await anyio.connect_tcp("127.0.0.1", port) as stream:
            await stream.send(token.encode() + b'\n{"jsonrpc":"2.0","id":1,"method":"ping"}\n')
            try:
                return await stream.receive()
            except (anyio.EndOfStream, anyio.BrokenResourceError):
                return b""

    opening = functools.partial(hagicode.open_session, "stand-in", tools=[forecast], **stand_in())
    async with opening() as one, opening() as other:
        mine, theirs = [json.loads((await session.run("WHERE")).text) for session in (one, other)]
        port = int(mine["args"][-1].split(":")[1])
        assert b'"id":1' in await ping(port, *mine["env"].values())
        assert await ping(port, *theirs["env"].values()) == await ping(port, "") == b""
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


async def test_stopping_the_turn_cancels_a_running_tool(stand_in):
    running, cancelled = anyio.Event(), anyio.Event()

    async def wait():
        running.set()
        try:
            await anyio.sleep_forever()
        finally:
            cancelled.set()

    async with hagicode.open_session("stand-in", tools=[wait], **stand_in()) as session:
        async with session.stream("CALL wait {}"):
            await running.wait()
        with anyio.fail_after(3):
            await cancelled.wait()


def takes_a_socket(connection: socket.socket): ...


def constrained(size: Annotated[int, pydantic.Field(le=10)]): ...


def takes_anything(*arguments): ...


@pytest.mark.parametrize(
    ("tools", "problem"),
    [
        ([lambda: 1], "Use a def"),
        ([forecast, forecast], "Two of"),
        ([takes_a_socket], "takes_a_socket have no JSON schema"),
        ([constrained], "pydantic constraints"),
        ([takes_anything], "cannot be passed by name"),
        (["forecast"], "a list of a function"),
    ],
)
def test_unusable_tools_are_refused_before_anything_starts(stand_in, tools, problem):
    with pytest.raises(hagicode.InvalidOption, match=problem):
        hagicode.open_session("stand-in", tools=tools, **stand_in())


def test_a_provider_that_cannot_carry_tools_says_so(stand_in):
    with pytest.raises(hagicode.Unsupported, match="`tools`"):
        hagicode.open_session("stand-in", tools=[forecast], **stand_in(capabilities=()))


async def test_a_tool_sees_the_context_of_whoever_started_the_turn(stand_in):
    user = contextvars.ContextVar("user")

    def me():
        return user.get()

    user.set("first")
    async with hagicode.open_session("stand-in", tools=[me], **stand_in()) as session:
        user.set("second")
        assert json.loads((await session.run("CALL me {}")).text) == ["second", False]

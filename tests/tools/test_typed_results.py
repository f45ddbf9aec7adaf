import dataclasses
import json
from typing import TypedDict

import attrs
import pydantic
import pytest

import hagicode

pytestmark = pytest.mark.anyio


@attrs.frozen
class WithAttrs:
    count: int = attrs.field(validator=attrs.validators.ge(0))


@dataclasses.dataclass
class WithDataclass:
    count: int


class WithTypedDict(TypedDict):
    count: int


class WithPydantic(pydantic.BaseModel):
    count: int


@dataclasses.dataclass
class Node:
    children: list["Node"]


SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}


def prompts(folder):
    return [json.loads(line) for line in (folder / "prompts.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    ("output", "answer", "expected"),
    [
        (WithAttrs, '{"count": 3}', WithAttrs(3)),
        (WithDataclass, 'Here:\n```json\n{"count": 3}\n```\nEnjoy {it}.', WithDataclass(3)),
        (WithTypedDict, 'The result is {"count": 3}.', {"count": 3}),
        (WithPydantic, '{"count": 3}', WithPydantic(count=3)),
        (SCHEMA, '{"count": 3}', {"count": 3}),
        (list[WithPydantic], '[{"count": 3}]', [WithPydantic(count=3)]),
        (Node, '{"children": [{"children": []}]}', Node([Node([])])),
    ],
)
async def test_each_kind_of_type_gives_a_checked_value(stand_in, tmp_path, output, answer, expected):
    async with (
        hagicode.open_session("stand-in", **stand_in(answer)) as session,
        session.stream("Count.", output=output) as turn,
    ):
        ended = [event async for event in turn][-1]
    assert turn.result.output == expected
    assert json.loads(hagicode.event_to_json(ended))["result"]["output"] in (
        {"count": 3},
        [{"count": 3}],
        {"children": [{"children": []}]},
    )
    (prompt,) = prompts(tmp_path)
    assert prompt["text"].startswith("Count.") and "JSON Schema" in prompt["text"] and prompt["schema"] is None


@pytest.mark.parametrize(
    ("wrong", "problem"),
    [
        ("Three, I think.", "no JSON"),
        ('{"count": "3"}', "$.count"),
        ('{"count": -1}', ">= 0"),
        ('{"count": NaN}', "no JSON"),
    ],
)
async def test_a_wrong_answer_gets_one_repair(stand_in, tmp_path, wrong, problem):
    result = await hagicode.run("stand-in", "Count.", output=WithAttrs, **stand_in(wrong, '{"count": 3}'))
    assert (result.output, result.text) == (WithAttrs(3), '{"count": 3}')
    assert problem in prompts(tmp_path)[1]["text"]


async def test_a_second_wrong_answer_fails_the_turn(stand_in, tmp_path):
    with pytest.raises(hagicode.TurnFailed) as failure:
        await hagicode.run("stand-in", "Count.", output=SCHEMA, **stand_in("Three.", "Still three.", '{"count": 3}'))
    result = failure.value.result
    assert (result.error.kind, result.output, len(prompts(tmp_path))) == ("invalid_output", None, 2)


async def test_a_clis_own_value_is_checked_too_and_a_list_travels_in_an_object(stand_in, tmp_path):
    options = stand_in({"value": ["x"]}, {"value": [1]}, capabilities=["native_output"])
    assert (await hagicode.run("stand-in", "Count.", output=list[int], **options)).output == [1]
    first, _ = prompts(tmp_path)
    assert (first["text"], first["schema"]["properties"]["value"]["type"]) == ("Count.", "array")


@pytest.mark.parametrize("output", [{"type": "nonsense"}, object, "{}", 5])
async def test_a_bad_schema_is_refused_before_anything_starts(stand_in, tmp_path, output):
    with pytest.raises(hagicode.InvalidOption, match="`output`"):
        await hagicode.run("stand-in", "Count.", output=output, **stand_in())
    assert not list(tmp_path.iterdir())


async def test_a_reference_to_elsewhere_is_not_followed(stand_in, tmp_path):
    (other := tmp_path / "other.json").write_text("{}")
    with pytest.raises(hagicode.InvalidOption, match="Inline it"):
        await hagicode.run("stand-in", "Count.", output={"$ref": other.as_uri()}, **stand_in("1"))

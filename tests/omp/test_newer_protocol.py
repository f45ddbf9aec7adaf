"""The protocol of OMP 18.3.1 and later, against a stand-in."""

import json
import sys
from pathlib import Path

import attrs
import pytest

import hagicode
from hagicode.plugin import hookimpl

pytestmark = pytest.mark.anyio


class StandIn:
    @hookimpl(wrapper=True)
    def build_command(self):
        command = yield
        return attrs.evolve(command, args=["-S", str(Path(__file__).with_name("newer_omp.py")), *command.args])


def newer_omp(**options):
    return hagicode.open_session("omp", executable=sys.executable, plugins=[StandIn()], timeout=20, **options)


@pytest.mark.parametrize("extra_args", [[], ["--without-ask-dialog"]])
async def test_the_result_decides_and_background_work_is_awaited(extra_args):
    async with newer_omp(extra_args=extra_args) as session:
        assert [(await session.run(scene)).text for scene in ("plain", "background")] == ["plain", "woke"]
        for scene, kind in (("error", "rate_limit"), ("aborted", "model")):
            with pytest.raises(hagicode.TurnFailed) as failure:
                await session.run(scene)
            assert failure.value.result.error.kind == kind


async def test_the_ask_dialog():
    answers = iter([{"Toppings?": ["Ham, sliced", "Figs"]}, None])
    async with newer_omp(on_question=lambda request: next(answers)) as session:
        sent = json.loads((await session.run("ask")).text)
        assert sent == [{"id": "a", "selectedOptions": ["Ham, sliced"], "customInput": "Figs"}]
        declined = await session.run("ask")
        assert (declined.status, declined.text) == ("completed", "null")


async def test_an_omp_whose_calls_cannot_be_held():
    async with newer_omp() as session, session.stream("plain") as turn:
        (notice,) = [event async for event in turn if isinstance(event, hagicode.Notice)]
    assert "cannot be made to ask about reads" in notice.message
    with pytest.raises(hagicode.Unsupported, match="cannot be made to ask"):
        async with newer_omp(rules={"deny": ["run(git push *)"]}) as session:
            await session.run("plain")

"""Seeded properties, each through a real child process."""

import gc
import json
import random

import anyio
import attrs
import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hagicode
from hagicode.plugin import Command, End, Provider, hookimpl

seeded = settings(
    max_examples=25, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
any_text = st.text(st.characters(exclude_categories=()), max_size=8)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(any_text, inner, max_size=3),
    max_leaves=8,
)
WRITE_IN_PIECES = "import os, sys, time\nfor piece in eval(input()): os.write(1, piece); time.sleep(0.0005)"


@attrs.frozen
class Verbatim:
    framing: str

    @hookimpl
    def describe_provider(self):
        return Provider(name="verbatim", executables=["python"], framing=self.framing)

    @hookimpl
    def build_command(self):
        import sys

        return Command(["-S", "-c", WRITE_IN_PIECES], executable=sys.executable)

    @hookimpl
    def map_event(self, frame):
        return [End() if frame == {"the": "end"} else hagicode.Unrecognized(frame)]


def framed(body, framing):
    if framing == "lines":
        return body + b"\n"
    return b"content-length: %d\r\nContent-Type: x\r\n\r\n%s" % (len(body), body)


@pytest.mark.parametrize("framing", ["lines", "content-length"])
@seeded
@given(values=st.lists(any_json, max_size=6), escaped=st.booleans(), cuts=st.sets(st.integers(1, 300), max_size=25))
def test_any_json_in_any_chunking_gives_the_same_storable_events(framing, values, escaped, cuts):
    bodies = [json.dumps(value, ensure_ascii=escaped).encode(errors="surrogatepass") for value in values]
    data = b"a banner\n" + b"".join(framed(body, framing) for body in [*bodies, b'{"the": "end"}'])
    bounds = [0, *sorted(cut for cut in cuts if cut < len(data)), len(data)]
    runs = []
    with hagicode.sync.open_session("verbatim", plugins=[Verbatim(framing)]) as session:
        for pieces in ([data], [data[start:end] for start, end in zip(bounds, bounds[1:], strict=False)]):  # noqa: RUF007
            with session.stream(repr(pieces)) as turn:
                runs.append([event for event in turn if "afresh" not in getattr(event, "message", "")])
    assert runs[0] == runs[1] and len(runs[0]) == len(values) + 2 and turn.result.status == "completed"
    for event in runs[0]:
        line = hagicode.event_to_json(event)
        assert hagicode.event_from_json(line) == event and json.dumps(json.loads(line), ensure_ascii=False).encode()


@pytest.mark.anyio
@pytest.mark.parametrize("pooled", [False, True])
async def test_cancelling_at_any_point_leaves_no_process_task_or_descriptor(pooled):
    code = "child('child', start_new_session=True); say(ask()); flood(2000)"
    options = {"on_permission": lambda request: True, "timeout": 60, "idle_timeout": 60}

    async def use():
        async with hagicode.Pool() as pool:
            opening = (
                pool.session("stand-in", key="a", **options) if pooled else hagicode.open_session("stand-in", **options)
            )
            async with opening as session, session.stream(code) as turn:
                async for _ in turn:
                    pass

    async def held():
        await anyio.sleep(0.05)
        gc.collect()
        here = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == psutil.Process().cwd()]
        return (
            {p.pid for p in here},
            len(anyio.get_running_tasks()),
            psutil.Process().num_fds() if psutil.POSIX else None,
        )

    await use()
    started = anyio.current_time()
    await use()
    whole, before, chance = anyio.current_time() - started, await held(), random.Random(7)
    for delay in [0, 0.0001, 0.001, 0.003, *(chance.uniform(0, whole) for _ in range(20))]:
        with anyio.move_on_after(delay):
            await use()
    assert await held() == before

"""One measurement in a fresh interpreter: `hosts.py HOST CASE CLI` prints a JSON object."""

import asyncio
import gc
import json
import os
import resource
import sys
import time

import psutil

HOST, CASE, CLI = sys.argv[1:]
os.environ["CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK"] = "1"  # Spares the SDK a second process for each session.


async def ours(prompt):
    import hagicode

    count = 0
    async with hagicode.open_session(HOST, executable=CLI) as session, session.stream(prompt) as turn:
        async for event in turn:
            count += isinstance(event, hagicode.TextDelta)
    assert turn.result.status == "completed", turn.result
    return count


async def claude_sdk(prompt):
    import claude_agent_sdk as sdk

    count = 0
    async with sdk.ClaudeSDKClient(sdk.ClaudeAgentOptions(cli_path=CLI, include_partial_messages=True)) as client:
        await client.query(prompt)
        async for message in client.receive_response():
            count += isinstance(message, sdk.StreamEvent)
    return count


async def acp_sdk(prompt):
    import acp
    import acp.schema

    wanted, count, all_seen = int(prompt.split()[1]), 0, asyncio.Event()

    class Client:
        async def session_update(self, session_id, update, **_):
            nonlocal count
            count += 1
            if count == wanted:
                all_seen.set()

    async with acp.spawn_agent_process(Client(), CLI) as (connection, _):
        await connection.initialize(protocol_version=1)
        session = await connection.new_session(cwd=os.getcwd(), mcp_servers=[])
        await connection.prompt(
            session_id=session.session_id, prompt=[acp.schema.TextContentBlock(type="text", text=prompt)]
        )
        await all_seen.wait()
    return count


turn = {"claude-sdk": claude_sdk, "acp-sdk": acp_sdk}.get(HOST, ours)


def peak_growth(before):
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before) / 2**20


def resident():
    gc.collect()
    return psutil.Process().memory_info().rss


async def flood():
    assert await turn("flood 50000") == 50_000


async def concurrent():
    assert await asyncio.gather(*(turn("flood 1000") for _ in range(100))) == [1000] * 100


async def stalled():
    import hagicode

    before = resident()
    async with hagicode.open_session(HOST, executable=CLI) as session, session.stream("flood 200000") as stream:
        await asyncio.sleep(3)
        asked_at = time.monotonic()
        await session.interrupt()
        seconds = time.monotonic() - asked_at
    assert stream.result.status == "cancelled", stream.result
    return {"mib": peak_growth(before), "interrupt_seconds": seconds}


async def big_frame(mib):
    before = resident()
    await turn(f"bigline {mib}")
    return {"mib": peak_growth(before)}


async def churn():
    def usage():
        return resident(), len(gc.get_objects()), psutil.Process().num_fds(), len(asyncio.all_tasks())

    marks = []
    for count in (200, 1000):  # The first 200 fill the allocator's pools and the caches.
        for _ in range(count // 4):
            await asyncio.gather(*(turn("flood 1") for _ in range(4)))
        await asyncio.sleep(0.1)
        marks.append(usage())
    memory, objects, descriptors, tasks = (after - before for before, after in zip(*marks, strict=True))
    return {"mib": memory / 2**20, "objects": objects, "descriptors": descriptors, "tasks": tasks}


async def main():
    await turn("flood 1")  # Imports are measured apart.
    cases = {"flood": flood, "concurrent": concurrent, "stalled": stalled, "churn": churn}
    started = time.process_time()
    figures = await (cases[CASE]() if CASE in cases else big_frame(int(CASE)))
    print(json.dumps({"cpu": time.process_time() - started, **(figures or {})}))


asyncio.run(main())

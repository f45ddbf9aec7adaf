"""`hagicode serve` on stand-in agents: delay under load, memory on a long chat, and the page on one."""

import asyncio
import contextlib
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil
from playwright.sync_api import sync_playwright

TURNS, CLIENTS_EACH, TICKS, PACE, DELAY_TARGET_MS = 50, 4, 1000, 0.02, 50
LONG_TURNS, DELTAS, GROWTH_TARGET_MIB = 50, 10_000, 5
PAGE_TURNS, PAGE_TARGET_MS = 100, {"open": 2000, "key": 100}
EVENT = re.compile(rb"id: (\d+)\ndata: (.*)\n\n")
TICK = re.compile(rb'"text.delta".*"text": "([\d.]+) "')


@contextlib.contextmanager
def serving():
    with tempfile.TemporaryDirectory() as root:
        (project := Path(root, "project")).mkdir()
        stand_in = Path(__file__).parents[1] / "console/stand_in"
        env = {"PATH": os.environ["PATH"], "HOME": root, "HAGICODE_TOKEN": "dummy", "PYTHONPATH": str(stand_in)}
        argv = [Path(sys.executable).with_name("hagicode"), "serve", "--port=0", "--provider=puppet"]
        with subprocess.Popen(argv, cwd=project, env=env, stdout=subprocess.PIPE, text=True) as process:
            url, headers = process.stdout.readline().split()[1], {"Authorization": "Bearer dummy"}
            try:
                with httpx.Client(base_url=f"{url}v1", headers=headers, trust_env=False, timeout=60) as http:
                    yield http, psutil.Process(process.pid)
            finally:
                process.terminate()


def new_chat(http):
    return http.post("/sessions", json={"provider": "puppet"}).json()["id"]


def start(http, chat, *steps):
    http.post(f"/sessions/{chat}/turns", json={"prompt": json.dumps(steps)}).raise_for_status()


def run(http, chat, *steps):
    after = {"Last-Event-ID": str(http.get(f"/sessions/{chat}").json()["last_event"])}
    with http.stream("GET", f"/sessions/{chat}/events", headers=after) as response:
        start(http, chat, *steps)
        assert '"completed"' in next(line for line in response.iter_lines() if '{"type": "turn.ended"' in line)


async def follow(port, chat, after, chance, delays):
    """Drops its connection every 0.1 to 3 s. A delay counts if the delta was made while the client was there."""
    ids, ticks, connections = [after], [], 0
    while True:
        connections, asked_at, unread = connections + 1, time.monotonic(), b""
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        head = f"Host: localhost\r\nAuthorization: Bearer dummy\r\nLast-Event-ID: {ids[-1]}"
        writer.write(f"GET /v1/sessions/{chat}/events HTTP/1.1\r\n{head}\r\n\r\n".encode())
        with contextlib.closing(writer), contextlib.suppress(TimeoutError):
            async with asyncio.timeout(chance.uniform(0.1, 3)):
                while read := await reader.read(1 << 16):
                    now, unread = time.monotonic(), unread + read
                    for id, line in EVENT.findall(unread):
                        ids.append(int(id))
                        if tick := TICK.search(line):
                            ticks.append(made := float(tick[1]))
                            delays += [now - made] * (made > asked_at)
                        elif b'"turn.ended"' in line:
                            in_order = ids == list(range(after, after + len(ids))) and ticks == sorted(set(ticks))
                            return in_order and len(ticks) == TICKS, connections
                    unread = unread.rpartition(b"\n\n")[2]
        await asyncio.sleep(chance.uniform(0, 0.2))


async def under_load(http):
    chats, delays, chance = [new_chat(http) for _ in range(TURNS)], [], random.Random(1)
    for chat in chats:
        run(http, chat, "warm")
    after = {one["id"]: one["last_event"] for one in http.get("/sessions").json()}
    clients = [follow(http.base_url.port, chat, after[chat], chance, delays) for chat in chats * CLIENTS_EACH]
    ticking = asyncio.to_thread(lambda: [start(http, chat, {"ticks": TICKS, "seconds": PACE}) for chat in chats])
    _, *ends = await asyncio.gather(ticking, *clients)
    whole, centiles = sum(is_whole for is_whole, _ in ends), statistics.quantiles(delays, n=100)
    print(f"{whole} of {len(ends)} clients got each event once, over {sum(n for _, n in ends)} connections")
    print(f"Agent to client, {len(delays)} deltas: median {centiles[49] * 1e3:.1f} ms, p99 {centiles[98] * 1e3:.1f} ms")
    return whole == len(ends) and centiles[98] * 1e3 < DELAY_TARGET_MS


def on_a_long_chat(http, process):
    chat, sizes, began = new_chat(http), [], time.monotonic()
    for _ in range(LONG_TURNS):
        run(http, chat, {"ticks": DELTAS, "seconds": 0})
        sizes.append(process.memory_info().rss / 2**20)
    rate, last = LONG_TURNS * DELTAS / (time.monotonic() - began), http.get(f"/sessions/{chat}").json()["last_event"]
    with http.stream("GET", f"/sessions/{chat}/events") as response:
        next(line for line in response.iter_lines() if line == f"id: {last}")
    early, late = sizes[LONG_TURNS // 10 - 1], max(*sizes, process.memory_info().rss / 2**20)
    print(f"Memory: {early:.1f} MiB after {last // 10} events, {late:.1f} after {last}; {rate:.0f} a second")
    return late - early < GROWTH_TARGET_MIB


def on_the_page(http):
    chat = new_chat(http)
    words = ["Some **bold** ", "and `code`, ", "a few more words.", "\n\n- an item", "\n- another\n\n"] * 4
    call = [{"type": "tool.call", "name": "Bash", "command": "ls"}, {"type": "tool.completed", "output": "a\n" * 200}]
    for _ in range(PAGE_TURNS):
        run(http, chat, *(step for n in range(5) for step in [*words[:18], *(e | {"id": str(n)} for e in call)]))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{http.base_url.join('/')}#token=dummy")
        page.get_by_label("Agent").wait_for()
        began = time.monotonic()
        page.goto(f"{http.base_url.join('/')}#chat={chat}")
        page.locator(f"section:nth-of-type({PAGE_TURNS}) footer").wait_for()
        times = {"open": time.monotonic() - began, "key": 0}
        start(http, chat, {"ticks": 500, "seconds": PACE})
        for key in "while an answer streams":
            began = time.monotonic()
            page.get_by_label("Prompt").press_sequentially(key)
            page.evaluate("new Promise(requestAnimationFrame)")
            times["key"] = max(times["key"], time.monotonic() - began)
    count = http.get(f"/sessions/{chat}").json()["last_event"]
    print(f"The page opens {count} events in {times['open']:.2f} s; the slowest key takes {times['key'] * 1e3:.0f} ms")
    return all(times[name] * 1e3 < target for name, target in PAGE_TARGET_MS.items())


if __name__ == "__main__":
    with serving() as (http, _):
        passed = [asyncio.run(under_load(http))]
    with serving() as (http, process):
        passed += [on_a_long_chat(http, process), on_the_page(http)]
    sys.exit(not all(passed))

"""Fifty idle terminals, and the hook receiver with and without a listener. Exits 1 on a missed target."""

import json
import statistics
import subprocess
import sys
import tempfile
import time

import anyio

from hagicode_observe import Supervisor, install_hooks

TERMINALS, IDLE_SECONDS, CALLS = 50, 10, 40
PAYLOAD = json.dumps({"hook_event_name": "BeforeAgent", "prompt": "x" * 2000}).encode()


async def idle_cost():
    async with Supervisor() as supervisor:
        for _ in range(TERMINALS):
            await supervisor.launch("sh", ["-c", "printf '> '; read line"])
        for terminal in supervisor.terminals:
            await terminal.wait_for("ready")
        started, used = time.monotonic(), time.process_time()
        await anyio.sleep(IDLE_SECONDS)
        return 100 * (time.process_time() - used) / (time.monotonic() - started)


def time_calls(command, env):
    times = []
    for _ in range(CALLS):
        started = time.perf_counter()
        subprocess.run(command, shell=True, input=PAYLOAD, env=env, check=True)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


async def receiver_cost(home):
    env = {"HOME": home, "PATH": "/usr/bin:/bin"}
    hooks = json.loads(install_hooks("gemini", env=env).path.read_text())["hooks"]
    command = hooks["BeforeAgent"][0]["hooks"][0]["command"]
    async with Supervisor() as supervisor:
        script = 'echo "$HAGICODE_HOOK"; read line'
        terminal = await supervisor.launch(
            "gemini", ["-c", script], executable="sh", env=env, inherit_env=False, mode="config"
        )
        with anyio.fail_after(10):
            while not terminal.screen.endswith("hook"):
                await anyio.sleep(0.05)
        heard = await anyio.to_thread.run_sync(time_calls, command, env | {"HAGICODE_HOOK": terminal.screen})
        await terminal.wait_for("running", timeout=5)
    return heard, time_calls(command, env)


def main():
    with tempfile.TemporaryDirectory() as home:
        heard, unheard = anyio.run(receiver_cost, home)
    figures = [
        (f"{TERMINALS} idle terminals", anyio.run(idle_cost), 2, "% of a core"),
        ("hook receiver, median", heard, 50, "ms"),
        ("hook receiver with no listener, median", unheard, 50, "ms"),
    ]
    for name, value, target, unit in figures:
        print(f"{name}: {value:.2f} {unit} (target: under {target}){'' if value < target else ' MISSED'}")
    return any(value >= target for _, value, target, _ in figures)


if __name__ == "__main__":
    sys.exit(main())

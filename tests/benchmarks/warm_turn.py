"""A pooled turn on the real Claude Code, beside the same turn over its bare protocol. Exits 1 past 1.2x."""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hagicode
from hagicode.process import install_folder
from hagicode_testing import Sandbox, ScriptedModel

CLAUDE = install_folder() / "bin/claude"
ARGS = "-p --input-format stream-json --output-format stream-json --verbose --include-partial-messages"
ARGS += " --permission-prompt-tool stdio --permission-mode default"
ROUNDS = 21


def bare_second_turn(options):
    env = {**options["env"], "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([CLAUDE, *ARGS.split()], cwd=options["cwd"], env=env, **pipes) as cli:
        for _ in range(2):
            started = time.perf_counter()
            prompt = {"type": "user", "message": {"role": "user", "content": "ping"}, "client_composed": True}
            print(json.dumps(prompt), file=cli.stdin, flush=True)
            frames = map(json.loads, cli.stdout)
            assert next(frame for frame in frames if frame["type"] == "result")["result"] == "pong"
            next(frame for frame in frames if frame.get("state") == "idle")
            seconds = time.perf_counter() - started
    return seconds


async def pooled_second_turn(options):
    async with hagicode.Pool() as pool:
        for _ in range(2):
            started = time.perf_counter()
            async with pool.session("claude", key="chat", **options) as session:
                assert (await session.run("ping")).text == "pong"
            seconds = time.perf_counter() - started
        assert pool.stats().hits == 1
    return seconds


with ScriptedModel() as model, tempfile.TemporaryDirectory() as folder:
    options = Sandbox("claude", Path(folder), model.url).options(CLAUDE)
    rounds = [(bare_second_turn(options), asyncio.run(pooled_second_turn(options))) for _ in range(ROUNDS)]
bare, pooled = (1000 * statistics.median(column) for column in zip(*rounds, strict=True))
met = pooled <= 1.2 * bare
print(
    f"{'met   ' if met else 'MISSED'} second pooled turn: {pooled:.1f} ms against {bare:.1f} ms, {pooled / bare:.2f}x"
)
sys.exit(not met)

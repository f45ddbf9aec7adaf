"""One decision under 20 rules and a budget, for ordinary commands. Exits 1 if a median reaches 1 ms."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import hagicode
from hagicode import Allow, Deny
from hagicode.plugin import hookimpl
from hagicode_testing import Call, FakeAgent, Say

ROUNDS, TARGET_MS = 200, 1
RULES = {
    "allow": [
        *("read-only", "run(pytest *)", "run(ruff *)", "run(mypy *)", "run(npm test *)", "run(git add *)"),
        *("run(git commit *)", "edit(src/**)", "edit(tests/**)", "fetch(docs.python.org)"),
    ],
    "ask": ["run(git push *)", "run(pip *)", "edit(migrations/**)"],
    "deny": ["run(rm *)", "run(sudo *)", "run(curl *)", "edit(*.lock)", "read(.env)", "read(*.pem)", "mcp(shell.*)"],
}
COMMANDS = {
    "pytest -q tests/test_orders.py": Allow,
    "git add src && git commit -m 'Round the totals'": Allow,
    "pytest -x 2>&1 | tail -20": Allow,
    "sed -n '1,200p' src/module0.py": Allow,
    "git status --short": Allow,
    "sh -c 'rm -rf build'": Deny,
    "git push origin main": str,
    "make build > build.log": type(None),
}
SEARCH, SEARCHED_FILES = "rg -n total src", 1000


class Stopwatch:
    def __init__(self):
        self.times, self.kinds = [], set()

    @hookimpl(wrapper=True)
    def decide_permission(self):
        started = time.perf_counter()
        verdicts = yield
        self.times.append(1000 * (time.perf_counter() - started))
        self.kinds.add(type(next(iter(verdicts), None)))
        return verdicts


def median_ms(agent, project, command, expected):
    prompt = agent.script(f"<{command}>", *[Call("Bash", {"command": command})] * ROUNDS, Say("Done."))
    watch, budget = Stopwatch(), {"tool_calls": ROUNDS, "tokens": 200_000}
    hagicode.sync.run("fake", prompt, cwd=project, rules=RULES, budget=budget, plugins=[watch])
    assert (len(watch.times), watch.kinds) == (ROUNDS, {expected}), command
    return statistics.median(watch.times)


def main():
    with tempfile.TemporaryDirectory() as folder, (agent := FakeAgent()).installed(Path(folder, "fake")):
        (source := Path(folder, "project/src")).mkdir(parents=True)
        for number in range(SEARCHED_FILES):
            (source / f"module{number}.py").touch()
        figures = {command: median_ms(agent, source.parent, command, kind) for command, kind in COMMANDS.items()}
        search = median_ms(agent, source.parent, SEARCH, Allow)
    for command, value in figures.items():
        print(f"{command}: {value:.2f} ms (target: under {TARGET_MS}){'' if value < TARGET_MS else ' MISSED'}")
    print(f"{SEARCH}, with {SEARCHED_FILES} files to check against the rules on reading: {search:.2f} ms (no target)")
    return max(figures.values()) >= TARGET_MS


if __name__ == "__main__":
    sys.exit(main())

"""Lets an agent mend a failing check: python fix_bot.py PROVIDER CHECK..."""

import sys

import anyio

import hagicode
from hagicode.plugin import load_provider
from hagicode.process import run_command

ATTEMPTS = 3
WITHHELD = {"GITHUB_TOKEN": None}  # Neither the agent nor the code that it writes gets the job's token.
RULES = {
    "allow": ["read-only", "edit(**)", "run(pytest *)"],
    "deny": ["edit(tests/**)", "edit(conftest.py)", "edit(*.lock)"],  # Fix the cause, not the check.
    "otherwise": "deny",
}
TOOL_CALLS, TOKENS = 40, 2_000_000  # For each attempt.


async def attempt(session: hagicode.Session, log: str) -> None:
    async with session.stream(f"This check fails. Fix the cause, not the check.\n\n{log[-8000:]}") as turn:
        async for event in turn:
            match event:
                case hagicode.Notice(kind="warning"):
                    print(f"Warning: {event.message!r}")
                case hagicode.RequestResolved(outcome="denied"):
                    print(f"Denied: {event.reason}")
    if turn.result.stop_reason == "budget":
        print("The attempt's budget is spent.")  # Its edits may be enough, so the check still decides.
    elif turn.result.error:
        raise hagicode.TurnFailed(turn.result)


async def mend(provider: str, check: list[str]) -> bool:
    outcome = await run_command(check, env=WITHHELD, timeout=900)
    if outcome.status == "completed":
        return True
    counts_tokens = "live_usage" in load_provider(provider)[0].capabilities
    budget = {"tool_calls": TOOL_CALLS, "tokens": TOKENS if counts_tokens else None}
    options = {"rules": RULES, "budget": budget, "trust_project": False, "env": WITHHELD, "timeout": 900}
    async with hagicode.open_session(provider, **options) as session:
        for _ in range(ATTEMPTS):
            await attempt(session, outcome.stdout + outcome.stderr)
            outcome = await run_command(check, env=WITHHELD, timeout=900)
            if outcome.status == "completed":
                return True
    return False


if __name__ == "__main__":
    try:
        sys.exit(0 if anyio.run(mend, sys.argv[1], sys.argv[2:]) else "The check still fails.")
    except hagicode.HagicodeError as error:
        sys.exit(str(error))

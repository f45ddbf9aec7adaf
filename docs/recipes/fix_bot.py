"""Lets an agent mend a failing check: python fix_bot.py PROVIDER CHECK..."""

import sys

import anyio

import hagicode
from hagicode.process import run_command

ATTEMPTS = 3
WITHHELD = {"GITHUB_TOKEN": None}  # Neither the agent nor the code that it writes gets the job's token.


async def mend(provider: str, check: list[str]) -> bool:
    outcome = await run_command(check, env=WITHHELD, timeout=900)
    if outcome.status == "completed":
        return True
    # The agent may edit files here and nothing else; it is the bot that runs the check.
    options = {"permissions": "edits", "trust_project": False, "env": WITHHELD, "timeout": 900}
    async with hagicode.open_session(provider, **options) as session:
        for _ in range(ATTEMPTS):
            log = (outcome.stdout + outcome.stderr)[-8000:]
            await session.run(f"This check fails. Fix the cause, not the check.\n\n{log}")
            outcome = await run_command(check, env=WITHHELD, timeout=900)
            if outcome.status == "completed":
                return True
    return False


if __name__ == "__main__":
    try:
        sys.exit(0 if anyio.run(mend, sys.argv[1], sys.argv[2:]) else "The check still fails.")
    except hagicode.HagicodeError as error:
        sys.exit(str(error))

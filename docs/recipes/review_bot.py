"""Reviews a checkout that you do not trust, and prints Markdown: python review_bot.py PROVIDER CHECKOUT BASE"""

import os
import sys
import textwrap

import anyio

import hagicode
from hagicode.plugin import load_provider

PROMPT = """Review the change that `git diff {base}...HEAD` shows. You may run the tests; there is no network.
List the faults that you find, the worst first, each with its file and line."""
TOKENS, SECONDS = 1_000_000, 900


async def review(provider: str, checkout: str, base: str) -> str:
    can_ignore_settings = "trust_project" in load_provider(provider)[0].capabilities
    result = await hagicode.run(
        provider,
        PROMPT.format(base=base),
        cwd=checkout,
        confine=True,
        endpoint={"url": os.environ["MODEL_URL"], "key": os.environ["MODEL_KEY"]},
        model=os.environ["MODEL"],
        permissions="allow",  # The sandbox is the boundary.
        trust_project=False if can_ignore_settings else None,
        budget={"tokens": TOKENS},
        timeout=SECONDS,
    )
    if result.stop_reason != "end":
        raise hagicode.HagicodeError(f"The review may be a fragment: its stop reason is {result.stop_reason}.")
    return result.text


def as_code_block(text: str) -> str:
    """The checkout can steer what the agent says, so no link, image or mention in it may take effect."""
    return textwrap.indent("\n".join(text.splitlines()), "    ")


if __name__ == "__main__":
    try:
        print(f"## Review\n\n{as_code_block(anyio.run(review, *sys.argv[1:]))}")
    except hagicode.HagicodeError as error:
        sys.exit(f"No review: {str(error)!r}")  # On one line: a runner obeys log lines that start with `::`.

"""`hagicode run`."""

import json
from pathlib import Path
from typing import Any

import click

from hagicode import InvalidOption, Result
from hagicode_console._asking import Asker
from hagicode_console._attachments import UNREAD_INPUT, has_unread_input, whole_prompt
from hagicode_console._changes import show_diff
from hagicode_console._flags import Flags, agent_command, continue_flag, mcp_config_flag
from hagicode_console._host import Host, run_hosted
from hagicode_console._limit_flags import limit_flags
from hagicode_console._text import printable
from hagicode_console._turns import exit_status, shown_session, shown_turn
from hagicode_console._view import Mode, View, warn


def _read_schema(path: str) -> dict[str, Any]:
    try:
        schema = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InvalidOption(f"The schema {path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidOption(f"The schema {path} is not valid JSON: {error}.") from None
    if not isinstance(schema, dict):
        raise InvalidOption(f'The schema {path} must be a JSON object, such as {{"type": "object"}}.')
    return schema


@agent_command
@continue_flag
@limit_flags
@mcp_config_flag
@click.argument("prompt")
@click.option("--attach", multiple=True, metavar="FILE|-", help="Add a text file, or stdin, to the prompt.")
@click.option("--schema", metavar="FILE", help="Ask for a value that fits this JSON Schema, and print it as JSON.")
@click.option("--final", is_flag=True, help="Print only the final answer, not all speech as it comes.")
@click.option("--json", "as_json", is_flag=True, help="Print every event, one JSON object a line.")
@click.option("--diff", is_flag=True, help="After the answer, print what the turn changed on disk.")
def run(
    prompt: str, attach: tuple[str, ...], schema: str | None, final: bool, as_json: bool, diff: bool, **shared: Any
) -> None:
    """Give an agent one task.

    A PROMPT of - is read from stdin. The answer goes to stdout and progress to stderr.
    """
    flags = Flags(**shared)
    provider, options = flags.provider, flags.options() | ({"track_changes": True} if diff else {})
    output = None if schema is None else _read_schema(schema)
    text = whole_prompt(prompt, attach)
    sources = [*attach, prompt] if prompt == "-" else attach
    if is_warned := has_unread_input(sources):
        warn(UNREAD_INPUT)
    mode: Mode = "json" if as_json else "value" if schema is not None else "final" if final else "stream"

    async def command(host: Host) -> int:
        view = View(host, mode)
        async with shown_session(host, view, provider, options | Asker(host, view).handlers(provider)) as opened:
            if isinstance(opened, Result):
                result = opened
            else:
                result = await shown_turn(host, view, opened, text, images=flags.images, output=output)
        if diff and not as_json:
            show_diff(host, result.changes or (), host.console if mode == "value" else None)
            if result.changes == ():
                view.line(("No file was changed.", "dim"))
        if not is_warned and has_unread_input(sources):  # Its writer was slower than our start.
            view.line((f"! Warning: {UNREAD_INPUT}", "yellow"))
        if result.status == "cancelled":
            view.line(("Interrupted.", "yellow"))
        was_cut_short = result.status == "cancelled" or (result.error and result.error.kind == "timeout")
        if was_cut_short and (again := flags.how_to_resume("run", result.session_id, "Go on.")):
            view.line("Resume with: ", (printable(again), "bold"))
        return exit_status(host, result) or int(diff and result.changes is None)

    run_hosted(command)

"""The checks of `hagicode check`. Each passes only on something that the agent could not have guessed."""

import os
import random
import re
import secrets
import uuid
from collections.abc import Sequence
from typing import Any, Literal

import attrs

from hagicode import (
    ExecutableNotFound,
    InvalidOption,
    RequestResolved,
    TextDelta,
    TextDiscarded,
    ToolCall,
    ToolResult,
    Unsupported,
    WorkSnapshot,
)
from hagicode.process import read_version, run_command
from hagicode_console._bench import Bench, Exchange
from hagicode_console._text import one_line
from hagicode_console._versions import same_version, search_path

Status = Literal["passed", "failed", "unsupported", "inconclusive"]

TOOL_CASES = ("parsing", "failure", "mixed")

_WORDS = ("anchor", "bramble", "cinder", "dahlia", "ember", "fjord", "garnet", "heron", "indigo", "juniper", "kelp")
_TELLING = "Use no tools, and answer only OK."
_READ, _MISS = "cat token.txt", "cat missing.txt"
_NEW_CONVERSATION: dict[str, Any] = {"resume": None, "session_id": None}


@attrs.frozen
class Verdict:
    status: Status
    detail: str


def _judge(passes: bool, wanted: str, exchange: Exchange) -> Verdict:
    if passes:
        return Verdict("passed", f"The answer has {wanted}.")
    return Verdict("failed", f"The answer lacks {wanted}: {one_line(exchange.result.text, 200) or 'it is empty.'}")


def _lacks(bench: Bench, *capabilities: str) -> Verdict | None:
    for capability in capabilities:
        if capability not in bench.provider.capabilities:
            return Verdict(
                "unsupported", bench.provider.limits.get(capability, f"It lacks the capability {capability}.")
            )
    return None


def _was_denied(exchange: Exchange) -> Verdict | None:
    if any(resolved.outcome == "denied" for resolved in exchange.of(RequestResolved)):
        return Verdict("inconclusive", "The agent asked for more than the check approves. Try --permissions allow.")
    return None


def _plant_token(bench: Bench) -> str:
    token = f"token-{secrets.token_hex(6)}"
    (bench.folder / "token.txt").write_text(f"{token}\n")
    return token


async def ping(bench: Bench) -> Verdict:
    provider, options = bench.provider, bench.options
    if bench.executable is None:
        if not (name := options.get("executable") or next(iter(provider.executables), None)):
            raise ExecutableNotFound(f"{provider.name} has no program of its own. Name one with --executable.")
        remedy = f" Install it: {provider.install.hint}" if provider.install and not options.get("executable") else ""
        raise ExecutableNotFound(f"The program {name!r} was not found.{remedy}")
    env = {"PATH": search_path(bench.executable), **options.get("env", {}), **bench.provider_env()}
    inherit, timeout = options.get("inherit_env", True), options.get("start_timeout") or 60
    argv = [str(bench.executable), *provider.version_args]
    if (version := await read_version(argv, env=env, inherit_env=inherit, timeout=timeout)) is None:
        attempt = await run_command(argv, env=env, inherit_env=inherit, timeout=5)  # For its complaint.
        detail = f"{bench.executable} gives no version. {one_line(attempt.stderr, 300)}".strip()
        # Only a provider's own program is known to have such a flag.
        return Verdict("failed" if provider.executables else "inconclusive", detail)
    tested = provider.install.version if provider.install else None
    differs = f", which differs from the tested {tested}" if tested and not same_version(version, tested) else ""
    return Verdict("passed", f"{bench.executable} is version {version}{differs}.")


async def simple_prompt(bench: Bench, images: Sequence[str]) -> Verdict:
    prompt = "Reply with the one word pong."
    if bench.script:
        bench.script.on(prompt, "pong")
    exchange = await bench.ask(prompt, images=images)
    return _judge("pong" in exchange.result.text.lower(), "the word pong", exchange)


async def complex_prompt(bench: Bench) -> Verdict:
    ordered = sorted(random.sample(_WORDS, 5))
    mixed = [ordered[place] for place in (3, 0, 4, 2, 1)]
    task = "Without tools, sort these words alphabetically. Answer only with a numbered list, then the line 完成 ✓."
    if bench.script:
        bench.script.on(task, "".join(f"{number}. {word}\n" for number, word in enumerate(ordered, 1)) + "完成 ✓")
    exchange = await bench.ask("\n".join([task, *mixed]))
    text = exchange.result.text
    streamed = ""
    for event in exchange.events:
        if isinstance(event, TextDelta | TextDiscarded) and event.parent_id is None:
            streamed = streamed + event.text if isinstance(event, TextDelta) else streamed.removesuffix(event.text)
    if text not in streamed:
        return Verdict("failed", "The streamed text differs from the answer.")
    is_sorted = re.search(".*".join([*ordered, "完成"]), text, re.DOTALL | re.IGNORECASE) is not None
    return _judge(is_sorted, "the five words in order, and its last line", exchange)


async def _tell(bench: Bench, prompt: str, *, choose_id: bool) -> tuple[str | None, str | None]:
    """Opens a conversation, and gives the id that was chosen and the one that the CLI reported."""

    async def under(chosen: str | None) -> tuple[str | None, str | None]:
        return chosen, (await bench.ask(prompt, resume=None, session_id=chosen)).result.session_id

    if not choose_id:
        return await under(None)
    try:
        return await under(str(uuid.uuid4()))
    except InvalidOption:  # Its ids have a form of their own, so one of those is varied.
        own = (await bench.ask(_TELLING, **_NEW_CONVERSATION)).result.session_id or ""
        return await under(own[:-12] + secrets.token_hex(6))


async def restore(bench: Bench, *, choose_id: bool) -> Verdict:
    if lacking := _lacks(bench, *(["session_id"] if choose_id else []), "resume"):
        return lacking
    secret, asking = f"word-{secrets.token_hex(6)}", "What was the code word? Use no tools."
    if bench.script:
        bench.script.on(_TELLING, "OK")
        bench.script.on(asking, bench.script.recall("word-[0-9a-f]{12}"))
    chosen, reported = await _tell(bench, f"{_TELLING} The code word is {secret}", choose_id=choose_id)
    if reported is None or reported != (chosen or reported):
        return Verdict("failed", f"The CLI reported the session id {reported}, not {chosen or 'one to resume'}.")
    try:
        exchange = await bench.ask(asking, resume=reported, session_id=None)
    except Unsupported as error:  # Some agents say so only in their handshake.
        return Verdict("unsupported", str(error))
    return _judge(secret in exchange.result.text, "the secret told to the first process", exchange)


async def repository(bench: Bench, path: str) -> Verdict:
    prompt = "List this folder (`ls` is allowed), name its main files and say what the project is. Change nothing."
    if not (names := [name for name in os.listdir(path) if len(name) > 2 and not name.startswith(".")]):
        return Verdict("inconclusive", "The folder has no files to name.")
    if bench.script:
        bench.script.on(prompt, bench.script.call("shell", "ls"), "It holds {result}")
    exchange = await bench.ask(prompt, may_run=["ls", "ls -a", "ls -l", "ls -la"], cwd=path, **_NEW_CONVERSATION)
    named = any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", exchange.result.text) for name in names)
    if named and not exchange.of(ToolCall):
        return Verdict("inconclusive", "The agent named a file without looking.")
    return (not named and _was_denied(exchange)) or _judge(named, "a file of the folder", exchange)


async def tool_call(bench: Bench, case: str) -> Verdict:
    commands = {"parsing": [_READ], "failure": [_MISS], "mixed": [_MISS, _READ]}[case]
    token, listed = _plant_token(bench), ", then ".join(f"`{command}`" for command in commands)
    prompt = f"With your shell tool run exactly {listed}, in one call each and nothing else. Quote the last output."
    if script := bench.script:
        script.on(prompt, *(script.call("shell", command, "Running it.") for command in commands), "It said {result}")
    exchange = await bench.ask(prompt, may_run=commands, cwd=bench.folder, **_NEW_CONVERSATION)
    if denied := _was_denied(exchange):
        return denied
    results = {result.id: result for result in exchange.of(ToolResult)}
    for command in commands:
        calls = [call for call in exchange.of(ToolCall) if command.split()[-1] in str(call.input)]
        if not calls:
            is_lost = bench.script is not None or token in exchange.result.text
            return Verdict("failed" if is_lost else "inconclusive", f"No tool call has the input `{command}`.")
        result = results[calls[-1].id]
        if not calls[-1].name:
            return Verdict("failed", f"The call of `{command}` has no name.")
        if command == _MISS and not result.is_error and "missing.txt" in result.output:
            return Verdict("inconclusive", "The command's complaint came through, but the CLI marks it as no error.")
        if result.is_error != (command == _MISS) or (command == _READ and token not in result.output):
            outcome = "an error" if result.is_error else "a success"
            return Verdict("failed", f"`{command}` came back as {outcome}: {one_line(result.output, 200)}")
    if _READ not in commands:
        return Verdict("passed", "The failing call is marked as an error, and the turn went on.")
    return _judge(token in exchange.result.text, "the tool's output", exchange)


async def subagent(bench: Bench) -> Verdict:
    token = _plant_token(bench)
    errand = f"Run `{_READ}` and report its output."
    prompt = "Give this errand to a subagent, in the background if you can. Wait for it, and quote its report."
    if script := bench.script:
        script.on(f"{prompt}\n{errand}", script.call("subagent", errand), "It gave {result}")
        script.on(errand, script.call("shell", _READ), "{result}")
        script.on(token, f"It reported {token}.")  # Only a message that brings the report can set this off.
    exchange = await bench.ask(f"{prompt}\n{errand}", may_run=[_READ], cwd=bench.folder, **_NEW_CONVERSATION)
    work = [item for snapshot in exchange.of(WorkSnapshot) for item in snapshot.items if item.kind == "subagent"]
    delegations = [call for call in exchange.of(ToolCall) if re.search("agent|task|delegate", call.name, re.IGNORECASE)]
    if not (work or delegations or any(event.parent_id for event in exchange.events)):
        return Verdict("inconclusive", "The agent started no subagent. Run the check again.")
    found = token in exchange.result.text
    if not found and bench.script and any(token in result.output for result in exchange.of(ToolResult)):
        return Verdict("inconclusive", "The subagent finished in the turn, but a script cannot fetch its report.")
    return (not found and _was_denied(exchange)) or _judge(found, "the token that the subagent read", exchange)

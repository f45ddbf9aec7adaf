"""What the scripted model does, one step for each call."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import attrs

# Every call costs the same, so that a test can tell a turn's usage from a running total.
TOKENS_IN = 11
TOKENS_OUT = 7

Finish = Literal["length", "filter"]
Cut = Literal["drop", "overload"]
Phase = Literal["commentary", "partial_answer", "final_answer"]


@attrs.frozen
class Say:
    """Answers with `text`, a word at a time. `{result}` in it stands for the latest tool result.

    `delay` is the seconds before each piece; `repeat` sends the whole text that many times, each as one piece.
    `finish` ends the reply at the token limit or by a filter, and `cut` breaks its stream after the text. `first` is
    played instead the first time, so that a retry differs. `tokens` is the input that the reply says it used.
    `phase` labels the text, in the Responses dialect only.
    """

    text: str
    think: str = attrs.field(default="", kw_only=True)
    delay: float = attrs.field(default=0, kw_only=True)
    repeat: int | None = attrs.field(default=None, kw_only=True)
    finish: Finish | None = attrs.field(default=None, kw_only=True)
    cut: Cut | None = attrs.field(default=None, kw_only=True)
    first: "Say | Call | Code | None" = attrs.field(default=None, kw_only=True)
    tokens: int = attrs.field(default=TOKENS_IN, kw_only=True)
    phase: Phase | None = attrs.field(default=None, kw_only=True)

    def _pieces(self, result: str = "") -> list[str]:
        text = self.text.replace("{result}", result)
        return re.findall(r"\s*\S+|\s+", text) if self.repeat is None else [text] * self.repeat


@attrs.frozen
class Call:
    """Calls a tool, after saying `say`. In the Responses dialect, `namespace/tool` names a grouped tool."""

    tool: str
    input: Mapping[str, Any] = attrs.field(factory=dict)
    say: str = attrs.field(default="", kw_only=True)
    finish: Finish | None = attrs.field(default=None, kw_only=True)
    tokens: int = attrs.field(default=TOKENS_IN, kw_only=True)
    phase: Phase | None = attrs.field(default=None, kw_only=True)


@attrs.frozen
class Code:
    """Gives JavaScript to the `exec` tool, through which Codex's own models work. Only in the Responses dialect."""

    source: str
    say: str = attrs.field(default="", kw_only=True)
    phase: Phase | None = attrs.field(default=None, kw_only=True)


@attrs.frozen
class Recall:
    """Answers with the first match of `pattern` in what came before the prompt, or with `NOT-FOUND`."""

    pattern: str


@attrs.frozen
class Fail:
    """Answers with an HTTP error: always, or `times` times, after which the next step takes its place.

    `too_long` gives the words and the code with which each API refuses too long a context.
    """

    status: int
    times: int | None = attrs.field(default=None, kw_only=True)
    message: str = attrs.field(default="", kw_only=True)
    too_long: bool = attrs.field(default=False, kw_only=True)


Step = Say | Call | Code | Recall | Fail


@attrs.frozen
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str


@attrs.frozen
class Speech:
    """A reply, before a dialect gives it a form."""

    pieces: Sequence[str] = ()
    thought: str = ""
    call: Call | None = None
    delay: float = 0
    code: str = ""
    finish: Finish | None = None
    cut: Cut | None = None
    tokens: int = TOKENS_IN
    phase: Phase | None = None

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class Scripts:
    """Scripts by the prompt that sets them off. The conversation itself says how far one has come."""

    def __init__(self) -> None:
        self._steps: dict[str, list[Step]] = {}

    def add(self, prompt: str, steps: Sequence[Step]) -> None:
        self._steps = {**self._steps, prompt: list(steps)}

    def reply(self, messages: Sequence[Message], *, offers_tools: bool) -> Speech | Fail:
        for position in reversed(range(len(messages))):
            message = messages[position]
            # Some CLIs pass on a steering message as a system message, right after a tool result.
            is_steering = message.role == "system" and position > 0 and messages[position - 1].role == "tool"
            prompts = [p for p in self._steps if (message.role == "user" or is_steering) and p in message.text]
            if prompts:
                # A CLI may merge an abandoned prompt with the next one; the later one counts.
                prompt = max(prompts, key=lambda prompt: (message.text.rindex(prompt) + len(prompt), len(prompt)))
                return self._play(self._steps[prompt], messages[:position], messages[position:], offers_tools)
        return Speech(["pong"])

    def _play(
        self, steps: list[Step], before: Sequence[Message], since: Sequence[Message], offers_tools: bool
    ) -> Speech | Fail:
        played = sum(role == "assistant" for role, _ in itertools.groupby(message.role for message in since))
        step = steps[played] if played < len(steps) else Say("pong")
        # A request without tools is a side job of the CLI, such as a title.
        if isinstance(step, Say) and step.first is not None and offers_tools:
            steps[played], step = attrs.evolve(step, first=None), step.first
        match step:
            case Fail(times=times) as failure:
                if times is not None:
                    steps[played : played + 1] = [attrs.evolve(failure, times=times - 1)] if times > 1 else []
                return failure
            case Recall(pattern):
                found = re.search(pattern, "\n".join(message.text for message in before))
                return Speech([found[0] if found else "NOT-FOUND"])
            case Call() | Code() if not offers_tools:
                return Speech(["untitled"])
            case Call() as call:
                pieces = Say(call.say)._pieces()
                return Speech(pieces, call=call, finish=call.finish, tokens=call.tokens, phase=call.phase)
            case Code() as code:
                return Speech(Say(code.say)._pieces(), code=code.source, phase=code.phase)
            case Say() as say:
                results = [message.text for message in since if message.role == "tool"]
                pieces = say._pieces(results[-1] if results else "")
                return Speech(
                    pieces,
                    say.think,
                    delay=say.delay,
                    finish=say.finish,
                    cut=say.cut,
                    tokens=say.tokens,
                    phase=say.phase,
                )
        raise TypeError(f"{step!r} is not a step of a script")

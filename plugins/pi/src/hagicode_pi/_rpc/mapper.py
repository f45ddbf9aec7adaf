import json
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, ClassVar

from hagicode import (
    Allow,
    Deny,
    Notice,
    PermissionRequest,
    Question,
    SessionStarted,
    ThoughtDelta,
    ToolCall,
    ToolResult,
    ToolUpdate,
    TurnError,
    Unrecognized,
)
from hagicode.plugin import (
    CallFailed,
    End,
    Frame,
    Mapped,
    Reply,
    Send,
    StopReason,
    Task,
    ToolKind,
    Wire,
    as_dict,
    as_dicts,
    as_str,
    choices_of,
    parse_frame,
    text_of,
)
from hagicode_pi._rpc.options import RpcOptions
from hagicode_pi._rpc.paths import certain_paths, files_named
from hagicode_pi._rpc.replies import Replies
from hagicode_pi._rpc.values import added_output, model_error, status_in, stop_reason_of, usage_of

_DIALOGS = ("select", "confirm", "input", "editor")


class RpcMapper:
    """Turns the frames that Pi and its forks share into events, and is a process's state.

    A frame of type `x` goes to the method `on_x`. A subclass says when a turn is over, and how the CLI asks.
    """

    mark: ClassVar[str] = "hagicode:v1"  # Tells our extensions' dialogs and status lines from those of others.
    tool_kinds: ClassVar[Mapping[str, ToolKind]] = {
        **dict.fromkeys(("bash", "powershell"), "execute"),
        **dict.fromkeys(("edit", "write"), "edit"),
        **dict.fromkeys(("grep", "find", "ls"), "search"),
        "read": "read",
    }
    ignored: ClassVar[frozenset[str]] = frozenset({"turn_start", "thinking_level_changed", "auto_retry_end"})

    def __init__(self, options: RpcOptions) -> None:
        self.options = options
        self.session_id = ""
        self.cwd = str(options.cwd or "")  # A resumed conversation has its own, and a launcher may give another home.
        self.home = options.env.get("HOME") or os.path.expanduser("~")
        self.prompt_id: str | None = None  # Of the turn that is running.
        self.is_busy = False  # Also in a run that an extension started.
        self.has_begun = False
        self.is_stopping = False
        self.has_queued = False
        self.was_aborted = False
        self.failure: TurnError | None = None
        self.replies = Replies()
        self.dialogs: dict[str, Frame] = {}
        self.calls: dict[str, ToolCall] = {}
        self._outputs: dict[str, str] = {}
        self._finished_calls: set[str] = set()
        self._has_streamed = False
        self._commands: dict[str, str] = {}
        self._last_id = 0

    def map(self, frame: Frame) -> Sequence[Mapped]:
        kind = frame.get("type")
        if kind == "message_update":
            # Snapshots, where there are any, run ahead of the deltas; only the deltas count.
            update = frame.get("assistantMessageEvent")
            if type(update) is dict and type(delta := update.get("delta")) is str and delta:
                if (part := update.get("type")) == "text_delta":
                    self._has_streamed = True
                    return (self.replies.delta(delta),)
                if part == "thinking_delta":
                    return (ThoughtDelta(delta),)
            return ()
        if handler := getattr(self, f"on_{as_str(kind)}", None):
            return handler(frame)  # type: ignore[no-any-return]
        return () if as_str(kind) in self.ignored else (Unrecognized(frame),)

    # Our commands.

    def command(self, type: str, **fields: Any) -> Frame:
        """A numbered command, without the fields that are `None`."""
        self._last_id += 1
        id = str(self._last_id)
        self._commands[id] = type
        return {"id": id, "type": type, **{name: value for name, value in fields.items() if value is not None}}

    def on_response(self, frame: Frame) -> list[Mapped]:
        # Pi 0.73.1 and OMP 18.2.3 leave the id out when they do not know the command.
        unnumbered = (id for id, command in self._commands.items() if command == frame.get("command"))
        id = as_str(frame.get("id")) or next(unnumbered, "")
        command = self._commands.pop(id, "")
        if frame.get("success") is True:
            self.replies.was_steered |= command in ("steer", "follow_up")
            return [Reply(id, frame.get("data")), *self.accepted(id, command, as_dict(frame.get("data")))]
        problem = as_str(frame.get("error")) or "The CLI gave no reason"
        if id == self.prompt_id:  # OMP may first accept a prompt and then refuse it.
            self.failure = model_error(problem)
            return [Reply(id), *self.settle()]
        return [Reply(id, error=CallFailed(problem)) if command else Notice("warning", problem)]

    def accepted(self, id: str, command: str, data: Frame) -> list[Mapped]:
        """What follows from a command's success."""
        return []

    # The turn.

    def enter_session(self, id: str, *, resumed: bool) -> list[Mapped]:
        if not id or id == self.session_id:
            return []
        self.session_id = id
        return [SessionStarted(id, resumed)]

    def begin(self, prompt_id: str) -> None:
        self.prompt_id, self.has_begun = prompt_id, self.is_busy
        self.failure, self.was_aborted, self.is_stopping = None, False, False
        self.replies = Replies("other work" if self.is_busy else "answer")

    def settle(self) -> list[Mapped]:
        """The CLI has nothing more to do. In an interrupt, the driver ends the turn once its `abort` is answered."""
        self.is_busy = False
        return [] if self.prompt_id is None or self.is_stopping else self.end()

    def end(self, *, retire: bool = False) -> list[Mapped]:
        self.prompt_id, self.is_busy = None, False
        self.calls.clear()
        self._outputs.clear()
        cancelled = self.was_aborted or self.is_stopping
        return [End(self.failure, cancelled=cancelled, retire=retire, stop_reason=self.replies.stop_reason)]

    def on_agent_start(self, frame: Frame) -> list[Mapped]:
        self.is_busy = self.has_begun = True
        return []

    def on_turn_end(self, frame: Frame) -> list[Mapped]:
        self._finished_calls.clear()
        return []

    def on_auto_retry_start(self, frame: Frame) -> list[Mapped]:
        message = as_str(frame.get("errorMessage"))
        return [Notice("retry", message, status=status_in(message))]

    def on_compaction_start(self, frame: Frame) -> list[Mapped]:
        return [Notice("compaction", f"Compacting the conversation ({as_str(frame.get('reason'))}).")]

    def on_compaction_end(self, frame: Frame) -> list[Mapped]:
        if frame.get("reason") == "overflow" and self.failure:  # Pi knows more endpoints' words than the core.
            self.replies.stop_reason = self.replies.stop_reason or "context_limit"
        if frame.get("willRetry") is True:
            self.replies.void_last()
        problem = as_str(frame.get("errorMessage"))
        return [Notice("warning", problem)] if problem else [*usage_of(as_dict(frame.get("result")))]

    def on_extension_error(self, frame: Frame) -> list[Mapped]:
        message = f"The extension {as_str(frame.get('extensionPath'))} failed: {as_str(frame.get('error'))}"
        if frame.get("event") == "command":  # The command was all that the turn had to do.
            self.failure = TurnError("protocol", message)
        return [Notice("warning", message)]

    # Messages and tools.

    def on_message_start(self, frame: Frame) -> list[Mapped]:
        message = as_dict(frame.get("message"))
        if message.get("role") in ("user", "custom"):
            self.prompted(message)
        if message.get("role") != "assistant":
            return []
        self._has_streamed = False
        return [self.replies.start()]

    def prompted(self, message: Frame) -> None:
        """The model is given a message, to which its next reply will be."""
        self.replies.turn_to("answer")

    def stop_reason_of(self, reply: Frame) -> StopReason | None:
        return stop_reason_of(reply)

    def on_message_end(self, frame: Frame) -> list[Mapped]:
        message = as_dict(frame.get("message"))
        items: list[Mapped] = [*usage_of(message)]
        if message.get("role") != "assistant":
            return items
        reason, content = message.get("stopReason"), message.get("content")
        self.was_aborted = reason == "aborted"
        error = model_error(message.get("errorMessage"), message.get("errorStatus")) if reason == "error" else None
        if not self.replies.are_afterthoughts:
            self.failure = error
            self.replies.finish(message, self.stop_reason_of(message))
        elif error:
            items.append(Notice("warning", error.message))
        if error or self.was_aborted:
            self.replies.void_last()
            return items
        if not self._has_streamed and (text := text_of(content)):
            items.append(self.replies.delta(text))
        for block in as_dicts(content):
            if block.get("type") == "toolCall":
                items += self.announce(as_str(block.get("id")), as_str(block.get("name")), block.get("arguments"))
        return items

    def announce(self, id: str, name: str, input: Any, parent_id: str | None = None) -> list[Mapped]:
        """A `ToolCall`, from whichever frame tells of it first."""
        if not id or id in self.calls or id in self._finished_calls:
            return []
        fields: Frame = {"kind": self.tool_kinds.get(name, "other"), "input": as_dict(input)}
        fields |= self.shape_of(name, as_dict(input), self.cwd)
        self.calls[id] = ToolCall(id, name, **fields, parent_id=parent_id)
        return [self.calls[id]]

    def shape_of(self, name: str, input: Frame, cwd: str) -> Frame:
        """What a call wants to do: the fields, such as `paths`, that its `ToolCall` and its request share."""
        return {}

    def files_named(self, spelling: str, cwd: str, *, is_read: bool = False) -> tuple[str, ...]:
        """The files that Pi may open for a path as the model spelled it, or none if that is in doubt."""
        return files_named(spelling, cwd, self.home, is_read=is_read)

    def on_tool_execution_start(self, frame: Frame) -> list[Mapped]:
        id, parent_id = as_str(frame.get("toolCallId")), as_str(frame.get("parentToolCallId"))
        return self.announce(id, as_str(frame.get("toolName")), frame.get("args"), parent_id or None)

    def on_tool_execution_update(self, frame: Frame) -> list[Mapped]:
        call = self.calls.get(as_str(frame.get("toolCallId")))
        if call is None or not (output := text_of(as_dict(frame.get("partialResult")).get("content"))):
            return []
        added = added_output(self._outputs.get(call.id, ""), output)
        self._outputs[call.id] = output
        return [ToolUpdate(call.id, added, parent_id=call.parent_id)] if added else []

    def on_tool_execution_end(self, frame: Frame) -> list[Mapped]:
        if (call := self.calls.pop(as_str(frame.get("toolCallId")), None)) is None:
            return []
        self._outputs.pop(call.id, None)
        self._finished_calls.add(call.id)
        output = text_of(as_dict(frame.get("result")).get("content"))
        return [ToolResult(call.id, output, frame.get("isError") is True, parent_id=call.parent_id)]

    # Dialogs.

    def on_extension_ui_request(self, frame: Frame) -> list[Mapped]:
        id = as_str(frame.get("id"))
        if frame.get("method") in _DIALOGS:
            self.dialogs[id] = frame
            return self.dialog(id, frame)
        if frame.get("statusKey") == self.mark:
            return self.note(as_dict(parse_frame(as_str(frame.get("statusText")))))
        return self.display(frame)

    def dialog(self, id: str, frame: Frame) -> list[Mapped]:
        """A dialog that waits for us. Every one must get its answer, or the run would hang."""
        return [Send(answer) for answer in self.respond(id, cancelled=True)]

    def note(self, note: Frame) -> list[Mapped]:
        """A message from our bundled extension."""
        return []

    def display(self, frame: Frame) -> list[Mapped]:
        """Something that an extension would show on the terminal."""
        is_trouble = frame.get("notifyType") in ("warning", "error")
        return [Notice("warning", as_str(frame.get("message")))] if is_trouble else []

    def respond(self, id: str, **fields: Any) -> list[Frame]:
        """The frame that closes a dialog, if it is still open."""
        return [] if self.dialogs.pop(id, None) is None else [{"type": "extension_ui_response", "id": id, **fields}]

    def respond_later(self, id: str, work: Callable[[Wire], Awaitable[Frame]]) -> Task:
        """Closes a dialog with the fields that `work` gives, or as cancelled if it is stopped."""

        async def run(wire: Wire) -> None:
            fields: Frame = {"cancelled": True}
            try:
                fields = await work(wire)
            finally:
                for answer in self.respond(id, **fields):
                    wire.send(answer)

        return Task(run)

    def permission_request(
        self, id: str, call: Frame, paths: list[Any], mcp_server: str | None, more: Frame | None = None
    ) -> list[Mapped]:
        """For a `call` as our extensions describe it, with `toolCallId`, `toolName`, `input` and `cwd`.

        `paths` are an edit's, where `shape_of` gives none. `more` are further fields of the request.
        """
        call_id, name = as_str(call.get("toolCallId")), as_str(call.get("toolName"))
        input, kind = as_dict(call.get("input")), self.tool_kinds.get(name, "other")
        cwd, parent_id = as_str(call.get("cwd")), as_str(call.get("parentToolCallId")) or None
        fields: Frame = {"kind": kind, "input": input, "paths": certain_paths(paths, cwd) if kind == "edit" else ()}
        fields |= {**self.shape_of(name, input, cwd), "parent_id": parent_id, **(more or {})}
        request = PermissionRequest(id, call_id or None, name, **fields, mcp_server=mcp_server)
        return [*self.announce(call_id, name, input, parent_id), request]

    def give_leave(self, id: str, answer: Allow | Deny | None = None) -> list[Frame]:
        """Answers the dialog in which our extension holds a call. Without `answer`, the call runs as it is."""
        if isinstance(answer, Deny):
            return self.respond(id, value=json.dumps({"allow": False, "reason": answer.message}))
        return self.respond(id, value=json.dumps({"allow": True, "input": answer.input if answer else None}))

    @staticmethod
    def read_questions(questions: Any, multi_key: str) -> tuple[Question, ...]:
        return tuple(
            Question(
                as_str(question.get("question")),
                as_str(question.get("header")),
                choices_of(question.get("options")),
                question.get(multi_key) is True,
            )
            for question in as_dicts(questions)
        )

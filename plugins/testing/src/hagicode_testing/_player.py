"""Acts as a CLI by playing one process of a transcript. It runs as a script, on the standard library alone."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Iterator

TYPE_CHECKING = False  # A suite starts this thousands of times, and `typing` would be a fifth of that.
if TYPE_CHECKING:
    from typing import Any, NoReturn

MISMATCH = 97
DIED = 70

# What the host chooses anew in each run. A UUID is then echoed in the form that it has now.
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_VARIABLE = re.compile(rf"({_UUID}|<secret>|(?<=127\.0\.0\.1:)\d+)")
_FROM_THE_HOST = ("in", "stdin", "request")


def _without_ports(arguments: list[str]) -> list[str]:
    pairs = zip(["", *arguments], arguments, strict=False)
    return ["<port>" if flag == "--port" and value.isdigit() else value for flag, value in pairs]


def _holds(value: Any, word: str, ignored: str) -> bool:
    if isinstance(value, dict | list):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return any(_holds(item, word, ignored) for item in items)
    return isinstance(value, str) and bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", value.replace(ignored, "")))


class Matcher:
    def __init__(self, names: dict[str, str], given: list[str] | None) -> None:
        self.names, self.given = names, given

    def may_be_added(self, value: Any) -> bool:
        """Whether a later release, rather than the caller, can have added this argument or field."""
        ours = self.names.get("<scratch>", "")  # Its name holds that of the host's MCP server.
        return self.given is not None and not any(_holds(value, word, ours) for word in self.given)

    def without_added(self, recorded: list[str], arguments: list[str]) -> list[str]:
        kept: list[str] = []
        for argument in arguments:
            is_due = len(kept) < len(recorded) and self._same(self.filled(recorded[len(kept)]), argument, {})
            if is_due or not self.may_be_added(argument):
                kept.append(argument)
        return kept

    def filled(self, value: Any) -> Any:
        if sys.platform == "win32":
            value = self._with_windows_paths(value)
        text = json.dumps(value)
        for name, actual in self.names.items():
            text = text.replace(name, json.dumps(actual)[1:-1])
        return json.loads(text)

    def _with_windows_paths(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._with_windows_paths(key): self._with_windows_paths(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_windows_paths(item) for item in value]
        if not isinstance(value, str):
            return value
        separator = "\\\\" if '{"' in value else "\\"  # In JSON inside a string, it is escaped once more.

        def spelled(path: re.Match[str]) -> str:
            if (actual := self.names.get(path[1], ""))[1:2] != ":":
                return path[0]
            whole = actual.replace("\\", "/") + path[2]
            return f"/{whole}" if value.endswith("file://", 0, path.start()) else whole.replace("/", separator)

        return re.sub(r"(<\w+>)([\w./@%-]*)", spelled, value)

    def matches(self, recorded: Any, actual: Any, fixed: str) -> bool:
        """A UUID in `fixed`, the CLI's own output so far, is not the host's to choose."""
        learnt: dict[str, str] = {}
        if not self._same(self.filled(recorded), actual, learnt):
            return False
        if any(old in fixed or old in self.names.values() for old in learnt):
            return False
        self.names.update(learnt)
        return True

    def _same(self, recorded: Any, actual: Any, learnt: dict[str, str]) -> bool:
        if isinstance(recorded, dict) and isinstance(actual, dict):
            if not all(self.may_be_added(actual[key]) for key in actual.keys() - recorded.keys()):
                return False
            return all(key in actual and self._same(recorded[key], actual[key], learnt) for key in recorded)
        if isinstance(recorded, list) and isinstance(actual, list):
            pairs = zip(recorded, actual, strict=False)
            return len(recorded) == len(actual) and all(self._same(old, new, learnt) for old, new in pairs)
        if recorded == actual or not (isinstance(recorded, str) and isinstance(actual, str)):
            return bool(recorded == actual)
        if sys.platform == "win32":  # So that what was recorded elsewhere plays here.
            recorded, actual = (re.sub(r"\\+", "/", text) for text in (recorded, actual))
        parts = _VARIABLE.split(recorded)
        shapes = [f"({_UUID})" if "-" in part else r"(\d+)" if part.isdigit() else "(.+?)" for part in parts]
        found = re.fullmatch("".join(shapes[i] if i % 2 else re.escape(p) for i, p in enumerate(parts)), actual, re.S)
        if not found:
            return False
        changed = [(old, new) for old, new in zip(parts[1::2], found.groups(), strict=True) if old != new]
        return all(learnt.setdefault(old, new) == new for old, new in changed if "-" in old)


class Player:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job, self.entries = job, job["entries"]
        self.matcher = Matcher(job["names"], job["given"])
        self.said = ""
        self.received: set[int] = set()
        self.incoming = self._read_frames()

    def fail(self, message: str) -> NoReturn:
        with open(self.job["report"], "a", encoding="utf-8") as report:
            print(message, file=report)
        print(f"Error: replay: {message}", file=sys.stderr)
        sys.exit(MISMATCH)

    def accept(self, recorded: Any, actual: Any) -> bool:
        if not self.matcher.matches(recorded, actual, self.said):
            return False
        with open(self.job["learnt"], "w", encoding="utf-8") as file:  # A later process may resume or recall them.
            json.dump({old: new for old, new in self.matcher.names.items() if not old.startswith("<")}, file)
        return True

    def _read_frames(self) -> Iterator[Any]:
        stdin = sys.stdin.buffer
        while line := stdin.readline():
            if self.job["framing"] == "content-length":
                stdin.readline()
                line = stdin.read(int(line.split(b":")[1]))
            yield json.loads(line)

    def expect(self, position: int) -> None:
        """Frames that the host sends side by side may come in another order than they did."""
        wanted = self.matcher.filled(self.entries[position]["data"])
        while position not in self.received:
            is_text = self.entries[position]["dir"] == "stdin"
            actual = sys.stdin.buffer.read().decode() if is_text else next(self.incoming, None)
            if actual is None:
                self.fail(f"the host closed its end instead of sending {json.dumps(wanted)[:2000]}")
            self.match(position, actual)

    def match(self, position: int, actual: Any) -> None:
        due = (i for i in range(position, len(self.entries)) if self.entries[i]["dir"] in _FROM_THE_HOST)
        candidates = [i for i in due if i not in self.received][:3]
        found = next((i for i in candidates if self.accept(self.entries[i]["data"], actual)), None)
        if found is None:
            wanted = self.matcher.filled(self.entries[position]["data"])
            self.fail(f"the host sent {json.dumps(actual)[:2000]}\ninstead of {json.dumps(wanted)[:2000]}")
        self.note_received(found)

    def note_received(self, position: int) -> None:
        self.received.add(position)

    def expect_end(self) -> None:
        for frame in self.incoming:
            self.fail(f"the host sent {json.dumps(frame)[:2000]} after the end of the recording")

    def write(self, data: bytes) -> None:
        size = self.job["chunk"] or len(data)
        for start in range(0, len(data), size):
            sys.stdout.buffer.write(data[start : start + size])
            sys.stdout.buffer.flush()

    def say(self, frame: Any) -> None:
        body = json.dumps(frame, ensure_ascii=False).encode(errors="replace")
        self.write(
            body + b"\n" if self.job["framing"] == "lines" else b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
        )

    def strike(self) -> None:
        """Ends the performance with the fault that the test asked for."""
        if self.job["fault"] == "die":
            print("the replayed CLI died on purpose", file=sys.stderr, flush=True)
            os._exit(DIED)
        sys.stdin.buffer.read()
        time.sleep(600)

    def play(self, position: int) -> None:
        direction, data = self.entries[position]["dir"], self.matcher.filled(self.entries[position].get("data"))
        if direction in _FROM_THE_HOST:
            self.expect(position)
        elif direction == "out":
            text = json.dumps(data)
            if self.job["fault"] and self.job["fault_at"] in text:
                self.strike()
            for stranger in self.job["strangers"]:
                self.say(stranger)
            self.said += " ".join(set(re.findall(_UUID, text)))
            self.say(data)
        elif direction == "noise":
            self.write(data.encode() + b"\n")
        elif direction == "err":
            sys.stderr.buffer.write(f"{data}\n".encode(errors="backslashreplace"))
            sys.stderr.flush()
        elif direction == "file":
            open(os.path.basename(data), "a").close()
        elif direction == "eof":
            self.expect_end()
        elif direction == "exit":
            if data is None or data < 0:  # It was killed.
                self.expect_end()
            sys.exit(max(data or 0, 0))

    def run(self, arguments: list[str]) -> None:
        recorded = self.entries[0]["data"]["args"]
        wanted = _without_ports(recorded)
        if not self.accept(wanted, self.matcher.without_added(wanted, _without_ports(arguments))):
            self.fail(f"the arguments were {arguments}\ninstead of {self.matcher.filled(recorded)}")
        for position in range(1, len(self.entries)):
            self.play(position)
        self.expect_end()


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as job_file:
        Player(json.load(job_file)).run(sys.argv[2:])

"""Time and memory for Pi's session files must be linear: an entry of a large file costs at most twice a small one's."""

import json
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from hagicode_pi import SessionFile

SMALL, LARGE = 10_000, 100_000
MOST_GROWTH = 2


def write_session(path, entries):
    """One chain, with a dead end at every 50th entry and a compaction at every 5,000th."""
    time = "2025-01-02T03:04:05.678Z"
    with path.open("w") as file:
        print(json.dumps({"type": "session", "version": 3, "id": "bench", "timestamp": time, "cwd": "/"}), file=file)
        for number in range(entries):
            parent = number - (2 if number % 50 == 0 else 1)
            entry = {"id": f"{number:08x}", "parentId": f"{parent:08x}" if number else None, "timestamp": time}
            if number % 5000 == 2500:
                entry |= {"type": "compaction", "summary": "Earlier.", "firstKeptEntryId": "00000000"}
            else:
                content = [{"type": "text", "text": f"Message {number}. " * 12}]
                entry |= {"type": "message", "message": {"role": "user", "content": content, "timestamp": number}}
            print(json.dumps(entry), file=file)


def use(path, entries):
    file = SessionFile(path)
    assert sum(1 for _ in file.walk()) == entries
    assert len(file.context().messages) > 0.95 * entries


def measure(path, entries):
    write_session(path, entries)
    runs = []
    for _ in range(3):
        started = time.process_time()
        use(path, entries)
        runs.append(time.process_time() - started)
    tracemalloc.start()
    use(path, entries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{entries:>7,} entries, {path.stat().st_size / 1e6:.0f} MB: {min(runs):.2f} s, peak {peak / 1e6:.0f} MB")
    return min(runs) / entries, peak / entries


def main():
    with tempfile.TemporaryDirectory() as folder:
        small, large = (measure(Path(folder, "session.jsonl"), entries) for entries in (SMALL, LARGE))
    growth = [big / little for big, little in zip(large, small, strict=True)]
    print(f"Cost of an entry, large over small: time {growth[0]:.2f}, memory {growth[1]:.2f} (target: {MOST_GROWTH})")
    return int(max(growth) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())

import signal

import pytest

# `nohup` and a shell's `&` ignore these, and children would inherit that. They do not inherit a handler.
for name in ("SIGHUP", "SIGINT"):
    if (number := getattr(signal, name, None)) and signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture
def reads_when_compacted(agent):
    """After a test that has a real CLI compact its conversation, the history still starts at the first prompt."""
    import hagicode.sync

    yield
    if agent.is_real:
        (saved,) = hagicode.sync.sessions(agent.name, **agent.options())
        events = hagicode.sync.history(agent.name, saved.id, **agent.options())
        first = next(event.text for event in events if event.type == "user.message")
        assert first in agent.model.requests[0].text, events
        assert [event for event in events if event.type == "notice" and event.kind == "compaction"], events

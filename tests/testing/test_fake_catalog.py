import pytest

import hagicode
from hagicode import TextDelta, UserMessage
from hagicode_testing import Say


def test_the_fake_agent_lists_reads_forks_and_moves_its_own_conversations(fake_agent, tmp_path):
    fake_agent.strict = True
    first = hagicode.sync.run("fake", fake_agent.script("Hello", Say("Hi")))
    forked = hagicode.sync.run("fake", "Hello again", resume=first.session_id, fork=True)
    moved = hagicode.sync.import_session(hagicode.sync.export_session("fake", first.session_id), cwd=tmp_path)
    assert [info.id for info in hagicode.sync.sessions("fake")] == [moved, forked.session_id, first.session_id]
    assert [info.title for info in hagicode.sync.sessions("fake", cwd=tmp_path)] == ["Hello"]
    assert hagicode.sync.history("fake", moved) == [UserMessage("Hello"), TextDelta("Hi")]
    assert len(hagicode.sync.history("fake", forked.session_id)) == 4
    with pytest.raises(hagicode.TurnFailed, match="session_not_found"):
        hagicode.sync.history("fake", "unknown")

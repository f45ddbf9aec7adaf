import datetime
import enum
import json
from pathlib import Path

import pytest

import hagicode

STORED = Path(__file__).with_name("stored") / "events-v1.jsonl"


def test_stored_events_of_format_1_open_whole_and_cover_every_released_type():
    lines = STORED.read_text().splitlines()
    events = [hagicode.event_from_json(line) for line in lines]
    written = [json.loads(hagicode.event_to_json(event)) for event in events]
    (result,) = [fields["result"] for fields in written if "result" in fields]
    assert (result.pop("stop_reason"), result.pop("extras")) == (None, {})
    for fields, stored in zip(written, map(json.loads, lines), strict=True):
        assert {name: fields.pop(name) for name in stored} == stored
        assert fields.pop("asked_by", "cli") == "cli" and not any(fields.values())
    exported = [getattr(hagicode, name) for name in hagicode.__all__]
    classes = {cls for cls in exported if isinstance(cls, type) and issubclass(cls, hagicode.Event)}
    assert {type(event) for event in events} == classes - {hagicode.Event, hagicode.TextDiscarded, hagicode.UserMessage}


def test_an_ending_survives_json_and_leaves_equality_alone():
    result = hagicode.Result(status="failed", stop_reason="token_limit")
    back = hagicode.event_from_json(hagicode.event_to_json(hagicode.TurnEnded(result))).result
    assert back.stop_reason == "token_limit" and back == hagicode.Result(status="failed")
    assert hagicode.event_from_json('{"type": "text.discarded", "text": "a"}') == hagicode.TextDiscarded("a")


@pytest.mark.parametrize("changes", [None, (), (hagicode.FileChange("a\udcff", "+b"), hagicode.FileChange("c"))])
def test_changes_survive_json_and_leave_equality_alone(changes):
    line = hagicode.event_to_json(hagicode.TurnEnded(hagicode.Result(status="failed", changes=changes)))
    back = hagicode.event_from_json(line).result
    assert back.changes == changes and back == hagicode.Result(status="failed")
    assert ("changes" in line) == (changes is not None)


def test_kinds_and_fields_of_a_later_release_are_accepted():
    call = {"type": "tool.call", "id": "1", "name": "Fly", "kind": "travel", "altitude": 3}
    assert hagicode.event_from_json(json.dumps(call)) == hagicode.ToolCall("1", "Fly", "travel")
    ended = {"status": "failed", "stop_reason": "weather", "error": {"kind": "storm", "message": "Hail", "size": 2}}
    result = hagicode.event_from_json(json.dumps({"type": "turn.ended", "result": ended})).result
    assert (result.stop_reason, str(hagicode.TurnFailed(result))) == ("weather", "storm: Hail.")


@pytest.mark.parametrize(
    "line",
    ['\ufeff{"type": "text.delta", "text": "é"}\r\n', '\ufeff{"type": "text.delta", "text": "é", "new": 1}'.encode()],
)
def test_a_line_as_other_tools_save_it(line):
    assert hagicode.event_from_json(line) == hagicode.TextDelta("é")


def test_a_type_of_a_later_release_is_kept():
    assert hagicode.event_from_json('{"type": "later"}') == hagicode.Unrecognized({"type": "later"})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "JSON"),
        ("[]", "`type`"),
        ('{"type": "text.delta"}', "text"),
        ('{"type": "text.delta", "text": null}', r"\$\.text"),
        ('{"type": "notice", "version": 2}', "Upgrade"),
    ],
)
def test_a_bad_line_names_the_cause(line, cause):
    with pytest.raises(hagicode.InvalidOption, match=cause):
        hagicode.event_from_json(line)


def test_a_typed_output_becomes_plain_json():
    colour = enum.Enum("Colour", {"RED": "red"})
    output = {datetime.date(2026, 1, 2): ({colour.RED}, hagicode.Choice("A"))}
    line = hagicode.event_to_json(hagicode.TurnEnded(hagicode.Result(status="completed", output=output)))
    assert json.loads(line)["result"]["output"] == {"2026-01-02": [["red"], {"label": "A", "description": ""}]}

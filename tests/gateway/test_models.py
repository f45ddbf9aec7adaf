"""`hagicode.models` with an endpoint."""

import pytest

import hagicode
from hagicode import ModelInfo, TurnFailed

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("api", "first", "second", "path"),
    [
        (
            "anthropic",
            {"data": [{"id": "a", "display_name": "A"}], "has_more": True, "last_id": "a"},
            {"data": [{"id": "b"}], "has_more": False, "last_id": "b"},
            "/v1/models?after_id=a",
        ),
        (
            "gemini",
            {"models": [{"name": "models/a", "displayName": "A"}], "nextPageToken": "n 2"},
            {"models": [{"name": "models/b"}]},
            "/v1beta/models?pageToken=n+2",
        ),
    ],
)
async def test_every_page_is_read(stand_in, upstream, api, first, second, path):
    upstream.reply(first)
    upstream.reply(second)
    assert await hagicode.models("stand-in", **stand_in.options(api)) == [ModelInfo("a", "A"), ModelInfo("b", "b")]
    assert upstream.requests[1].path == path and stand_in.key in upstream.requests[1].headers.values()


async def test_without_a_list_there_is_the_configured_model(stand_in, upstream):
    upstream.reply({}, status=404)
    assert await hagicode.models("stand-in", **stand_in.options(model="mine")) == [ModelInfo("mine", "mine")]


async def test_a_refused_key_is_an_error_that_does_not_show_it(stand_in, upstream):
    upstream.reply({"error": f"Bad key {stand_in.key}"}, status=401)
    with pytest.raises(TurnFailed, match="Bad key") as caught:
        await hagicode.models("stand-in", **stand_in.options(model="mine"))
    assert caught.value.result.error.kind == "auth" and stand_in.key not in str(caught.value)

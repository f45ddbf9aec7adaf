"""What is particular to Dsh."""

import pytest

from hagicode import InvalidOption
from hagicode_testing import Call, Say

PROVIDER = "dsh"


@pytest.mark.parametrize("options", [{"model": "deepseek-v4-pro"}, {"model_provider": "deepseek-official"}])
def test_provider_and_model_go_together(stand_in, options):
    with pytest.raises(InvalidOption, match="model_provider"):
        stand_in.run(**options)
    assert stand_in.starts == 0


@pytest.mark.anyio
async def test_an_unknown_pair_lists_the_known_ones(agent):
    with pytest.raises(InvalidOption, match=r'\["deepseek-official","deepseek-v4-pro"\]'):
        await agent.run("Hello.", model_provider="elsewhere", model="maker/model")


@pytest.mark.anyio
async def test_its_home_and_an_effort(agent):
    assert (await agent.run("Hello.", dsh_home=agent.home / "own", effort="low")).text == "pong"
    assert not agent.is_real or ((agent.home / "own").is_dir() and not (agent.home / ".dsh").exists())


@pytest.mark.anyio
async def test_a_command_that_does_not_ask_cannot_write(agent):
    prompt = agent.script(
        "Make it.", Call("bash", {"command": "touch made", "description": "Make it"}), Say("{result}")
    )
    assert "read-only" in (await agent.run(prompt)).text and not (agent.project / "made").exists()


@pytest.mark.anyio
async def test_edits_does_not_trust_a_relative_path_after_a_change_of_folder(agent):
    (agent.project / ".git").mkdir()
    write = Call("write", {**agent.write("config", "x").input, "file_path": "config"})
    prompt = agent.script("Move and write.", Call("working_directory", {"cd": ".git"}), write)
    events = await agent.events(prompt, permissions="edits")
    assert [event.outcome for event in events if event.type == "request.resolved"][-1] == "denied"

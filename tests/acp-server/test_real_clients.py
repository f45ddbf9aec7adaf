"""Two clients that are not ours drive real CLIs through `hagicode acp`."""

import shlex
import subprocess

import pytest
from acp.schema import TextContentBlock

from hagicode.process import install_folder
from hagicode_testing import Recall, Say

CLIS = [pytest.param("claude-code", marks=pytest.mark.smoke), "codex", "pi"]
pytestmark = [pytest.mark.real, pytest.mark.parametrize("agent", CLIS, indirect=True)]


@pytest.mark.anyio
async def test_the_official_client(agent, editor, words):
    place = {"cwd": str(agent.project), "mcp_servers": []}
    prompt = agent.script("Keep word=heron", agent.shell("touch no"), agent.write("yes.txt", "one\n"), Say("Done."))
    editor.choices = ["deny", "allow"]
    async with editor.connect(words, agent.options()["env"]) as server:
        session = await server.new_session(**place)
        id, model = session.session_id, session.config_options[0].options[-1].value
        changed = await server.set_config_option(session_id=id, config_id="model", value=model)
        assert changed.config_options[0].current_value == model
        assert (
            await server.prompt(session_id=id, prompt=[TextContentBlock(type="text", text=prompt)])
        ).stop_reason == "end_turn"
    assert [path.name for path in agent.project.iterdir()] == ["yes.txt"] and editor.said() == "Done."
    command, edit = editor.asked
    assert (command.title, command.kind) == ("touch no", "execute")
    assert [(d.path, d.old_text, d.new_text) for d in edit.content] == [(str(agent.project / "yes.txt"), None, "one\n")]

    editor.updates.clear()
    async with editor.connect(words, agent.options()["env"]) as server:
        (listed,) = (await server.list_sessions(cwd=place["cwd"])).sessions
        assert (listed.title, listed.cwd) == (prompt, place["cwd"])
        await server.load_session(session_id=id, **place)
        await server.prompt(
            session_id=id,
            prompt=[TextContentBlock(type="text", text=agent.script("Which?", Recall("(?<=word=)heron")))],
        )
    assert (editor.said("user_message_chunk"), editor.said()) == (prompt, "Done.heron")


@pytest.mark.parametrize("flag", ["--approve-all", "--deny-all"])
def test_acpx(agent, words, program, flag):
    (acpx,) = install_folder().glob("acpx@*/node_modules/.bin/acpx")
    prompt = agent.script("Make it.", agent.shell("touch made"), Say("All done."))
    argv = [
        install_folder() / "bin/node",
        acpx,
        "--agent",
        shlex.join([program, "acp", *words]),
        flag,
        "--format",
        "quiet",
        "exec",
        prompt,
    ]
    done = subprocess.run(
        argv, cwd=agent.project, env=agent.options()["env"], capture_output=True, text=True, timeout=60
    )
    assert done.stdout.strip() == "All done.", done
    assert (agent.project / "made").exists() == (flag == "--approve-all")

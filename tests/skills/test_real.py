"""An installed skill reaches the model, through each agent's real CLI."""

import subprocess

import pytest

import hagicode_skills

pytestmark = [pytest.mark.real, pytest.mark.anyio]

AGENTS = [
    pytest.param("claude", marks=pytest.mark.smoke),
    pytest.param("codex", marks=pytest.mark.smoke),
    *["codebuddy", "copilot", "deepagents", "dsh", "gemini", "hermes", "kimi", "omp", "opencode", "pi", "reasonix"],
]


@pytest.mark.parametrize("agent", AGENTS, indirect=True)
async def test_an_installed_skill_reaches_the_model(agent, server, monkeypatch):
    for variable, value in agent.sandbox.env.items():
        if variable.endswith(("HOME", "_DIR")):
            monkeypatch.setenv(variable, value)
    subprocess.run(["git", "init", "-q", agent.project], env=agent.sandbox.env, check=True)  # For deepagents.
    places = {"project-7391": {"cwd": agent.project}, "user-7391": {"user": True}}
    if agent.name == "hermes":
        del places["project-7391"]
    for name, where in places.items():
        server.publish(
            f"---\nname: {name}\ndescription: About-{name}: use it when: asked.\n---\nSteps.\n".encode(), name=name
        )
        await hagicode_skills.install(server.url, name, agent=agent.name, **where)
    await agent.run("Say hello.", **({"trust_project": True} if agent.can("trust_project") else {}))
    sent = "".join(str(request.body) for request in agent.model.requests)
    # A bare name could come from a listing of the project's files. Codex gives an unknown model no descriptions.
    mention = "- {}: " if agent.name == "codex" else "About-{}"
    assert [name for name in places if mention.format(name) in sent] == list(places)

import json

import attrs
import pytest

from hagicode_testing import Say

TOOLS_OF_LINE_1 = {
    "shell": lambda command: ("bash", {"command": command}),
    "write": lambda path, content: ("write", {"filePath": path, "content": content}),
    "read": lambda path: ("read", {"filePath": path}),
    "edit": lambda path, old, new: ("edit", {"filePath": path, "oldString": old, "newString": new}),
    "subagent": lambda prompt: ("task", {"description": "A side job", "prompt": prompt, "subagent_type": "general"}),
}


@pytest.fixture
def agent(agent, request):
    # These servers live for seconds, so the optimising compilers and the login plugins only cost time.
    agent.sandbox.env |= {"BUN_JSC_useDFGJIT": "0", "BUN_JSC_useFTLJIT": "0", "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1"}
    if getattr(request.cls, "command", None) == "opencode1":
        agent.offline = attrs.evolve(agent.offline, **TOOLS_OF_LINE_1)
    return agent


@pytest.fixture
def configure(agent):
    """Replaces settings in the user's own opencode.json."""
    path = agent.home / ".config/opencode/opencode.json"
    return lambda **settings: path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.fixture
def small_context(agent, configure):
    """A reply that reports 200,000 tokens brings on compaction. 2.x wants its own headings in the summary."""
    provider = json.loads(agent.offline.files[".config/opencode/opencode.json"])["provider"]
    provider["offline"]["models"]["scripted"]["limit"]["context"] = 200_000
    configure(provider=provider)
    agent.script("You MUST summarize", Say("## Objective\n- A summary."))

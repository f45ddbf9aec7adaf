import attrs
import pytest

TOOLS_OF_LINE_1 = {
    "shell": lambda command: ("bash", {"command": command}),
    "write": lambda path, content: ("write", {"filePath": path, "content": content}),
    "subagent": lambda prompt: ("task", {"description": "A side job", "prompt": prompt, "subagent_type": "general"}),
}


@pytest.fixture
def agent(agent, request):
    # These servers live for seconds, so the optimising compilers and the login plugins only cost time.
    agent.sandbox.env |= {"BUN_JSC_useDFGJIT": "0", "BUN_JSC_useFTLJIT": "0", "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1"}
    if getattr(request.cls, "command", None) == "opencode1":
        agent.offline = attrs.evolve(agent.offline, **TOOLS_OF_LINE_1)
    return agent

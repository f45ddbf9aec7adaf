from acp_stand_ins import ChangesFiles

from hagicode_testing import Say
from hagicode_testing.conformance import Conformance


class TestReasonix(Conformance, ChangesFiles):
    provider = "reasonix"
    file_tools = ("read_file", "edit_file", "path", {})

    async def test_interpret(self, agent):
        (agent.project / ".reasonix/commands").mkdir(parents=True)
        (agent.project / ".reasonix/commands/greet.md").write_text(agent.script("Greet the crew.", Say("Ahoy.")))
        async with agent.session() as session:
            assert (await session.run("/greet")).text == "pong"
            assert (await session.run("/greet", interpret=True)).text == "Ahoy."

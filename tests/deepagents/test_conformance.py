from acp_stand_ins import ChangesFiles

from hagicode_testing.conformance import Conformance


class TestDeepAgents(Conformance, ChangesFiles):
    provider = "deepagents"
    file_tools = ("read_file", "edit_file", "file_path", {})

"""An agent whose prompt is a shell script."""

import sys

import hagicode
from hagicode.plugin import Command, Driver, End, Footprint, hookimpl

CLI = """
import json, subprocess, sys
for line in sys.stdin:
    done = subprocess.run(["sh", "-c", json.loads(line)["script"]], input="", capture_output=True, text=True)
    print(json.dumps({"text": done.stdout or "(nothing)"}), flush=True)
"""


class ShellDriver(Driver):
    async def open(self):
        self.wire.emit(hagicode.SessionStarted("conversation"))

    async def prompt(self, prompt):
        self.wire.send({"script": prompt.text})

    async def interrupt(self):
        pass


class ShellAgent:
    @hookimpl
    def describe_provider(self):
        return hagicode.Provider(
            name="shell",
            executables=[sys.executable],
            capabilities={"model", "resume"},
            driver=ShellDriver,
            settings_paths=[".shell-agent"],
            footprint=Footprint(
                login_env=["SHELL_AGENT_KEY"],
                login_files=[".shell-agent/login.json"],
                placeholders=[".shell-agent/.gitignore"],
            ),
        )

    @hookimpl
    def build_command(self, options):
        return None if options.model == "attached" else Command(["-I", "-S", "-c", CLI])

    @hookimpl
    def map_event(self, frame):
        return [hagicode.TextDelta(frame["text"]), End()]

"""A script that a CLI starts in place of an MCP server. It becomes the server that the JSON file in argv describes."""

import json
import os
import shutil
import signal
import subprocess
import sys


def main(path: str) -> None:
    with open(path, "rb") as file:
        server = json.load(file)
    argv, env = server["argv"], os.environ | server["env"]
    try:
        os.chdir(server["cwd"])
        if sys.platform == "win32":
            program = shutil.which(argv[0], path=env.get("PATH")) or argv[0]  # Such as npx.cmd.
            sys.exit(subprocess.call([program, *argv[1:]], env=env))
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, which the server would inherit.
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(argv[0], argv, env | {"PWD": server["cwd"]})
    except OSError as error:
        sys.exit(f"The MCP server {server['name']!r} cannot be started: `command`: {error.strerror}.")


if __name__ == "__main__":
    main(sys.argv[1])

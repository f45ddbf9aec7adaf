"""`python -m hagicode_testing.isolate COMMAND...` runs a command where only loopback exists.

Whatever the command started ends with it. On a system without such namespaces it runs as it is, with a warning.
"""

import os
import shutil
import socket
import struct
import subprocess
import sys

__all__: list[str] = []

_INSIDE = "--inside-the-namespace"
_SET_INTERFACE_FLAGS = 0x8914
_UP = 0x1


def _unshare() -> list[str] | None:
    if sys.platform != "linux" or not shutil.which("unshare"):
        return None
    command = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    if os.geteuid():
        command.append("--map-root-user")
    return None if subprocess.run([*command, "true"], capture_output=True, check=False).returncode else command


def _act_as_init(command: list[str]) -> int:
    if sys.platform != "linux":
        sys.exit("Namespaces need Linux.")
    import fcntl  # noqa: PLC0415

    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    child = os.posix_spawnp(command[0], command, os.environ)
    while True:
        pid, status = os.wait()  # Orphans come to us as well.
        if pid == child:
            return os.waitstatus_to_exitcode(status)


def _main(arguments: list[str]) -> int:
    if not arguments:
        print(__doc__, file=sys.stderr)
        return 2
    if arguments[0] == _INSIDE:
        return _act_as_init(arguments[1:])
    if unshare := _unshare():
        os.execvp("unshare", [*unshare, sys.executable, "-I", __file__, _INSIDE, *arguments])
    print("This system allows no network namespace, so the command can reach the network.", file=sys.stderr)
    return subprocess.run(arguments, check=False).returncode


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))

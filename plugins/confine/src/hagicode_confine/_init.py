"""The first process inside. It runs as a script, and imports little, since every start waits for it.

It checks the mounts, hands the host sockets of the inner network, and starts the command. When it ends, the kernel
ends everything inside; it does so with the command, and when the host hangs up.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import select
import sys


def receive(host: _socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        data += host.recv(size - len(data)) or os._exit(125)
    return data


def hand_over(host: _socket.socket, given: _socket.socket) -> None:
    number = given.fileno().to_bytes(4, sys.byteorder)
    host.sendmsg([b"+"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, number)])
    given.close()


def check_mounts(expected: dict[str, tuple[int, int]]) -> None:
    """Another agent in this workspace could have put a link in a path's place while bubblewrap was mounting it."""
    with open("/proc/self/mountinfo", "rb") as file:
        points = {line.split(b" ")[4] for line in file}
    for path, identity in expected.items():
        spelling = os.fsencode(path)
        for special in b"\\ \t\n":
            spelling = spelling.replace(bytes([special]), b"\\%03o" % special)
        if spelling not in points or ((found := os.lstat(path)).st_dev, found.st_ino) != identity:
            sys.exit(f"error: {path!r} changed while the sandbox was being built. Try again.")


def listen(host: _socket.socket, address: str, port: int) -> None:
    listener = _socket.socket(_socket.AF_INET6 if ":" in address else _socket.AF_INET)
    try:
        listener.bind((address, port))
    except OSError as error:
        sys.exit(f"error: the port {port} cannot be forwarded into the sandbox: {error.strerror}.")
    listener.listen(128)
    hand_over(host, listener)


def become(argv: list[str], env: dict[str, str]) -> None:
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ, _signal.SIGTERM):
        _signal.signal(number, _signal.SIG_DFL)
    try:
        os.execve(argv[0], argv, env)
    except OSError as error:
        hint = "If it needs files outside the workspace, add them to `read` of `confine`."
        print(
            f"error: {argv[0]} cannot be started in the sandbox: {error.strerror}. {hint}", file=sys.stderr, flush=True
        )
    os._exit(127)


def main(address: str) -> None:
    host = _socket.socket(_socket.AF_UNIX)
    host.connect(address)
    argv, env, mounts, listeners = marshal.loads(receive(host, int.from_bytes(receive(host, 4), "big")))
    check_mounts(mounts)
    for listener in listeners:
        listen(host, *listener)
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)  # Which, for the first process, is to ignore it.
    if not (command := os.fork()):
        become(argv, {name: value for name, value in os.environ.items() if name.startswith("HAGICODE_")} | env)
    while True:
        ready = select.select([host.fileno(), woken], [], [])[0]
        if host.fileno() in ready:
            receive(host, 1)
            hand_over(host, _socket.socket())
        if woken in ready:
            os.read(woken, 4096)
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == command:
                    code = os.waitstatus_to_exitcode(ended[1])
                    os._exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main(sys.argv[1])

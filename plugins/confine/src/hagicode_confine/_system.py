"""The system's folders. Of /etc there is only what programs need: to a host that is root, all of it is readable."""

import fnmatch
import os
import re
from pathlib import Path

from hagicode_confine._paths import children
from hagicode_confine._view import View

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store", "/sys/devices/system/cpu")

_SETTINGS = """alternatives ld.so.cache ld.so.conf ld.so.conf.d ld-musl-* localtime timezone os-release debian_version
    mime.types protocols services terminfo fonts java java-* python3* perl R ca-certificates crypto-policies"""
_IS_SETTING = re.compile("|".join(map(fnmatch.translate, _SETTINGS.split())))
_CERTIFICATES = """ssl/certs ssl/cert.pem ssl/ca-bundle.pem ssl/openssl.cnf pki/ca-trust pki/tls/certs pki/tls/cert.pem
    pki/tls/openssl.cnf"""


def inner_ids() -> tuple[int, int]:
    """Some CLIs refuse to run unattended as root."""
    return os.getuid() or 1000, os.getgid() or 1000


def show_system(view: View, private: Path, home: str, user: str, agent: str | None) -> None:
    for path in (*SYSTEM, *(f"/etc/{name}" for name in _CERTIFICATES.split())):
        view.offer(path)
    for entry in children("/etc"):
        # An administrator's rules for the CLI, as in /etc/codex, hold inside too.
        if _IS_SETTING.match(entry.name) or (agent and entry.name in (agent, f"{agent}-cli")):
            view.offer(entry.path)
    uid, gid = inner_ids()
    for name, text in {
        "passwd": f"{user}:x:{uid}:{gid}::{home}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
        "group": f"{user}:x:{gid}:\nnogroup:x:65534:\n",
        "hosts": f"127.0.0.1 localhost {os.uname().nodename}\n::1 ip6-localhost\n",
    }.items():
        (private / name).write_bytes(os.fsencode(text))
        view.show(f"/etc/{name}", str(private / name))


def listening_sockets() -> list[str]:
    """The host's Unix sockets. A read-only mount does not keep anybody from connecting to one."""
    with open("/proc/net/unix", "rb") as table:
        rows = [line.rstrip(b"\n").split(None, 7) for line in table]
    paths = {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7].startswith(b"/")}
    return [os.path.realpath(path) for path in paths if not path.startswith("/proc/")]

"""How the server is started, and what an attached one cannot be told."""

import contextlib
import json
import secrets
import socket
from collections.abc import Mapping
from pathlib import Path

from hagicode import InvalidOption, Unsupported
from hagicode.plugin import Command, parse_frame, refuse_flags
from hagicode_opencode._guard import given_environment, guard
from hagicode_opencode._options import OpenCodeOptions
from hagicode_opencode._rules import subagent_gates

PASSWORD, USERNAME = "OPENCODE_SERVER_PASSWORD", "OPENCODE_SERVER_USERNAME"

_REFUSED_FLAGS = {
    "--hostname": "the server stays on loopback; start one yourself and give `base_url`",
    "--mdns": "it opens the server to the network",
    "--port": "give `port`",
    "--service": "a shared service would outlive the session",
    "--stdio": "it changes how the server announces itself",
}


def check_attachable(options: OpenCodeOptions) -> None:
    for name, is_given in {
        "executable": options.executable,
        "extra_args": options.extra_args,
        "env": options.env.keys() - {PASSWORD, USERNAME},
        "port": options.port,
        "trust_project": options.trust_project is not None,
        "ownership_file": options.ownership_file,
        "tools": options.tools,
    }.items():
        if is_given:
            raise Unsupported(f"opencode: `{name}` needs a server of the session's own. Leave out it or `base_url`.")
    if options.ask_always:
        raise Unsupported(
            "opencode: `ask_always`, which `rules` and `budget` set, needs a server of the session's own, "
            "since an attached one runs some calls unasked. Leave out `base_url`."
        )


def serve_command(options: OpenCodeOptions, scratch: Path) -> Command:
    refuse_flags(options.extra_args, _REFUSED_FLAGS)
    given = given_environment(options)
    plugin = guard(options, given, scratch, PASSWORD)
    env: dict[str, str | None] = {
        **plugin.env,
        PASSWORD: options.password or secrets.token_urlsafe(24),
        USERNAME: None,
        "OPENCODE_PASSWORD": None,  # 2.x would prefer it to ours.
        "PWD": str(options.workdir),  # An inherited one would have commands name the folder through a link.
    }
    if options.must_ask:
        env["OPENCODE_PERMISSION"] = json.dumps(_given_permissions(given) | subagent_gates(options))
    if options.trust_project is not None:
        env["OPENCODE_DISABLE_PROJECT_CONFIG"] = None if options.trust_project else "1"
        env["OPENCODE_CONFIG_PROJECT_DISABLE"] = None  # 2.x reads this name first.
    port = _free_port() if options.port is None else options.port
    args = ["serve", "--hostname", "127.0.0.1", "--port", str(port), *options.extra_args]
    return Command(args, env, plugin.files, ports=[port] if port else [])


def _free_port() -> int:
    """Given 0, OpenCode 1.x takes 4096, which is where other clients look for the user's own server."""
    with contextlib.suppress(OSError), socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
    return 0


def _given_permissions(env: Mapping[str, str]) -> dict[str, object]:
    given = parse_frame(env.get("OPENCODE_PERMISSION") or "{}")
    if not isinstance(given, dict):
        raise InvalidOption("The variable OPENCODE_PERMISSION must hold a JSON object. Correct it or unset it.")
    return given

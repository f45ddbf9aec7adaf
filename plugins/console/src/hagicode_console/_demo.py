"""`hagicode demo`: the real Codex CLI, a scripted model, and a test that fails."""

import importlib
import importlib.util
import os
import re
import secrets
import shlex
import sys
import tempfile
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hagicode import Allow, Deny, Notice, PermissionRequest, Result, UsageError
from hagicode.plugin import Mapped, hookimpl
from hagicode.process import run_command
from hagicode_console._asking import Asker
from hagicode_console._host import Host, plain_console, run_hosted
from hagicode_console._inputs import asks_to_run
from hagicode_console._turns import exit_status, shown_session, shown_turn
from hagicode_console._view import View

if TYPE_CHECKING:
    from hagicode_testing import ScriptedModel

_NEEDS = {
    "hagicode_codex": "hagicode-codex",
    "hagicode_testing": "hagicode-testing",
    "codex_cli_bin": "openai-codex-cli-bin",
}
_EXPECTED = re.compile("bubblewrap|Model metadata|PATH aliases")
_TASK = "Fix the failing test."
_PROJECT = {
    "calendar_rules.py": "def is_leap(year):\n    return year % 4 == 0\n",
    "test_calendar_rules.py": """\
import unittest

from calendar_rules import is_leap


class LeapYears(unittest.TestCase):
    def test_centuries(self):
        self.assertTrue(is_leap(2000))
        self.assertFalse(is_leap(1900))
""",
}
_PATCH = """\
apply_patch <<'EOF'
*** Begin Patch
*** Update File: calendar_rules.py
@@
 def is_leap(year):
-    return year % 4 == 0
+    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
*** End Patch
EOF"""
_PYTHON = Path(sys.executable)
_TEST = [_PYTHON.name, "-B", "-m", "unittest"]
_TEST_LINE = shlex.join(_TEST)


class _WithoutSetUpWarnings:
    """Codex warns that it does not know the scripted model, and of a sandbox that the demo does not use."""

    @hookimpl(wrapper=True)
    def map_event(self) -> Generator[None, Iterable[Mapped] | None, list[Mapped]]:
        items = (yield) or ()
        return [item for item in items if not (isinstance(item, Notice) and _EXPECTED.search(item.message))]


async def _tests_pass(project: Path) -> bool:
    return (await run_command([_PYTHON, *_TEST[1:]], cwd=project, timeout=60)).status == "completed"


class _Scene:
    """A throwaway project, and the model's part for a prompt that contains `cue`."""

    def __init__(self, model: "ScriptedModel", root: Path, cue: str) -> None:
        from hagicode_testing import Sandbox  # noqa: PLC0415

        self._model, self._cue = model, cue
        self.sandbox = sandbox = Sandbox("codex", root, model.url)
        for name, content in _PROJECT.items():
            (sandbox.project / name).write_text(content)
        # Codex runs commands in a login shell, which sets its own PATH.
        (sandbox.home / ".profile").write_text(f'PATH={shlex.quote(str(_PYTHON.parent))}:"$PATH"\n', "utf-8")
        self.go_on(is_allowed=True)

    def go_on(self, *, is_allowed: bool) -> None:
        from hagicode_testing import Call, Say  # noqa: PLC0415

        shell = self.sandbox.offline.shell
        assert shell is not None
        opening = [
            Call(*shell(_TEST_LINE), say="I'll run the tests first."),
            Call(*shell(_PATCH), say="1900 is no leap year: a century must also divide by 400."),
        ]
        summary = Say("is_leap now follows the rule for centuries.", delay=0.04)
        fixed = Call(*shell(_TEST_LINE), say="Now the tests again."), summary
        self._model.script(self._cue, *opening, *(fixed if is_allowed else [Say("Then I'll leave the file as it is.")]))

    def options(self, *plugins: object, **more: Any) -> dict[str, Any]:
        codex = importlib.import_module("codex_cli_bin").bundled_codex_path()
        path = {"PATH": os.pathsep.join([str(_PYTHON.parent), self.sandbox.env.get("PATH", "")])}
        # Codex's own sandbox needs namespaces, which containers often lack. It still asks, and the commands are ours.
        return self.sandbox.options(
            codex, env=path, sandbox="danger-full-access", plugins=[_WithoutSetUpWarnings(), *plugins], **more
        )


class _OnThePage:
    """Lets the tests run, and has the model follow what the person answers."""

    def __init__(self, scene: _Scene) -> None:
        self._scene = scene

    @hookimpl
    def decide_permission(self, request: PermissionRequest) -> Allow | None:
        return Allow(reason="The demo lets Codex run the tests.") if asks_to_run(request, _TEST_LINE) else None

    @hookimpl(tryfirst=True)
    def handle_question(self, answer: object) -> None:
        self._scene.go_on(is_allowed=not isinstance(answer, Deny))


async def _let_codex_work(host: Host, view: View, root: Path) -> tuple[Result, Path]:
    from hagicode_testing import ScriptedModel  # noqa: PLC0415

    with ScriptedModel() as model:
        scene, asker = _Scene(model, root, _TASK), Asker(host, view)

        async def decide(request: PermissionRequest) -> bool:
            if asks_to_run(request, _TEST_LINE):
                return True
            if not host.has_terminal:
                view.show_request(request)
                view.line(
                    ("  There is no terminal to ask on, so the demo approves its own scripted request.", "yellow")
                )
            elif not await asker.permit(request):
                scene.go_on(is_allowed=False)
                return False
            return True

        async with shown_session(host, view, scene.sandbox.provider, scene.options(on_permission=decide)) as opened:
            result = opened if isinstance(opened, Result) else await shown_turn(host, view, opened, _TASK)
        return result, scene.sandbox.project


def _serve_page() -> int:
    from hagicode_testing import ScriptedModel  # noqa: PLC0415

    token = secrets.token_urlsafe(32)

    def announce(url: str) -> None:
        click.echo("The real Codex CLI fixes a failing test in a throwaway project. The model is scripted, so it")
        click.echo(f"needs no account, and plays the same scene whatever you type. Try: {_TASK}")
        click.echo(f"\nOpen {url}#token={token}\nCtrl-C ends the demo.")

    with (
        tempfile.TemporaryDirectory(prefix="hagicode-demo-", ignore_cleanup_errors=True) as root,
        ScriptedModel() as model,
    ):
        os.environ["XDG_STATE_HOME"] = str(Path(root, "state"))  # What undo keeps goes with the rest.
        scene = _Scene(model, Path(root), cue="")
        options = scene.options(_OnThePage(scene))
        server = importlib.import_module("hagicode_server").Server(
            token=token, folders=[options.pop("cwd")], providers={"codex": options}, store=Path(root, "chats")
        )
        return 128 + int(server.serve(port=0, on_ready=announce))


async def _demonstrate(host: Host) -> int:
    if not host.has_terminal:  # The whole story is the output.
        host.console = plain_console(host.output.stdout)
    view = View(host)
    view.line(("The real Codex CLI fixes a failing test in a throwaway project.", "bold"))
    view.line("The model is scripted: it runs on this machine, needs no account and thinks nothing up.")
    view.line("The demo lets Codex run the tests. Anything else needs permission.\n")
    view.line(("> ", "cyan"), _TASK)
    with tempfile.TemporaryDirectory(prefix="hagicode-demo-", ignore_cleanup_errors=True) as root:
        result, project = await _let_codex_work(host, view, Path(root))
        if result.status != "completed":
            return exit_status(host, result)
        passes = await _tests_pass(project)
    verdict = ("the test passes.", "bold green") if passes else ("the test still fails.", "bold red")
    view.line("\nChecked outside the agent: ", verdict)
    view.line("\nDo the same with your own agent (`hagicode providers` lists them):")
    view.line((f'  hagicode run claude "{_TASK}" -C your/project', "bold"))
    return 0 if passes else 1


@click.command()
@click.option("--web", is_flag=True, help="In a browser, on the page of `hagicode serve`.")
def demo(web: bool) -> None:
    """Watch the real Codex fix a test, with no account."""
    needs = _NEEDS | ({"hagicode_server": "hagicode-server"} if web else {})
    if missing := [package for module, package in needs.items() if importlib.util.find_spec(module) is None]:
        remedy = "Install the extra `demo` of hagicode-console, or use `uv run hagicode demo` in the checkout."
        raise UsageError(f"The demo needs {', '.join(missing)}. {remedy}")
    if web:
        raise click.exceptions.Exit(_serve_page())
    run_hosted(_demonstrate)

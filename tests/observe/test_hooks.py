"""Installing and removing hooks, in files as users keep them."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from hagicode import InvalidOption, UnknownProvider
from hagicode_observe import HookFileError, inspect_hooks, install_hooks, remove_hooks

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "their-hook // not a comment"}]}
SETTINGS = {"zeta": "你好", "hooks": {"SessionStart": [THEIRS], "Other": [THEIRS]}, "alpha": 1.50}
COMMENTED = """// mine
{
  "hooks": { // why
    "AfterAgent": [ /* none yet */ ],
    "SessionEnd": [
      {"hooks": [{"type": "command", "command": "theirs"}]} // keep
    ]
  }, /* block */
  "model": "x" // last
}
"""
TOML = """# mine
model = "x"  # why

[[hooks.Stop]]
[[hooks.Stop.hooks]]
type = "command"
command = "theirs"

[other]
a = 1
# the end
"""
FILES = [
    ("claude", json.dumps(SETTINGS, indent=2, ensure_ascii=False) + "\n"),
    ("claude", json.dumps(SETTINGS, indent="\t")),
    ("claude", json.dumps(SETTINGS)),
    ("claude", "\ufeff" + json.dumps(SETTINGS, indent=4).replace("\n", "\r\n")),
    ("gemini", COMMENTED),
    ("gemini", COMMENTED.replace("\n", "\r\n")),
    ("codex", TOML),
    ("codex", TOML.rstrip()),
    ("codex", "\ufeff" + TOML.replace("\n", "\r\n")),
    ("codex", '[hooks] # why\nStop = [{ hooks = [{ type = "command", command = "theirs" }] }] # keep\n'),
    ("codex", 'hooks = { Stop = [{ hooks = [{ type = "command", command = "theirs" }] }] } # keep\n'),
    ("codex", ""),
]
EMPTY_FILES = [
    ("claude", ""),
    ("claude", "{}"),
    ("claude", '{"hooks": {}}\n'),
    ("claude", '{"hooks": {"Stop": []}}\n'),
    ("gemini", "// nothing yet"),
    ("codex", "[hooks]\n"),
]
PLACES = [
    ("claude", "user", ".claude/settings.json"),
    ("claude", "project", "project/.claude/settings.json"),
    ("claude", "local", "project/.claude/settings.local.json"),
    ("codex", "user", ".codex/config.toml"),
    ("codex", "project", "project/.codex/config.toml"),
    ("gemini", "user", ".gemini/settings.json"),
    ("gemini", "project", "project/.gemini/settings.json"),
    ("opencode", "user", ".config/opencode/plugins/hagicode.js"),
    ("opencode", "project", "project/.opencode/plugins/hagicode.js"),
]


def plant(agent, content):
    path = inspect_hooks(agent).path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def tree(home):
    return sorted(path for path in home.rglob("*") if ".local" not in path.parts)


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(character in rest for character in part)


@pytest.mark.parametrize(("agent", "scope", "name"), PLACES)
def test_each_scope_has_its_file_and_removing_leaves_nothing(agent, scope, name, home):
    before = tree(home)
    assert not inspect_hooks(agent, scope=scope).installed
    assert "HAGICODE_HOOK" in install_hooks(agent, scope=scope, dry_run=True).diff
    assert list(home.rglob("*")) == before
    assert install_hooks(agent, scope=scope).path == home / name
    assert inspect_hooks(agent, scope=scope).installed
    assert not install_hooks(agent, scope=scope).changed
    assert remove_hooks(agent, scope=scope, dry_run=True).changed and (home / name).exists()
    assert remove_hooks(agent, scope=scope).changed
    assert not remove_hooks(agent, scope=scope).changed
    assert tree(home) == before


@pytest.mark.parametrize(("agent", "content"), FILES + EMPTY_FILES)
def test_install_only_adds_and_remove_gives_back_the_bytes(agent, content):
    path = plant(agent, content)
    edit = install_hooks(agent)
    installed = path.read_bytes().decode()
    assert inspect_hooks(agent).installed
    assert is_subsequence(content, installed)
    assert "\r\n" not in content or "\n" not in installed.replace("\r\n", "")
    assert edit.backup.read_bytes().decode() == content
    remove_hooks(agent)
    assert path.read_bytes().decode() == content


@pytest.mark.parametrize(("agent", "content"), FILES)
def test_remove_on_another_machine_keeps_all_that_is_the_users(agent, content, home):
    path = plant(agent, content)
    install_hooks(agent, backup=False)
    shutil.rmtree(home / ".local")
    remove_hooks(agent)
    left = path.read_bytes().decode()
    assert "HAGICODE" not in left
    if agent == "gemini":  # The user's empty list cannot be told from one of ours; its comment stays.
        assert re.findall(r"// \w+|/\*.*?\*/|theirs", left) == re.findall(r"// \w+|/\*.*?\*/|theirs", content)
    else:
        assert left.replace(" ", "") == content.replace(" ", "") if "{ Stop" in content else left == content


def test_edits_made_after_the_install_survive_its_removal():
    path = plant("claude", "{}")
    install_hooks("claude")
    settings = json.loads(path.read_text())
    settings["hooks"]["Stop"][0]["hooks"].insert(0, THEIRS["hooks"][0])
    settings["hooks"]["SessionEnd"].append(THEIRS)
    path.write_text(json.dumps({**settings, "model": "x"}, indent=2))
    remove_hooks("claude")
    hooks = {"Stop": [{"hooks": THEIRS["hooks"]}], "SessionEnd": [THEIRS]}
    assert json.loads(path.read_text()) == {"hooks": hooks, "model": "x"}

    path = plant("codex", TOML)
    install_hooks("codex")
    later = '\n# trusted\n[hooks.state."config.toml:stop:0:0"]\ntrusted_hash = "sha256:1"\n'
    path.write_text(path.read_text() + later)
    remove_hooks("codex")
    assert path.read_text() == TOML + later


def test_a_rewritten_codex_entry_is_still_removed():
    path = plant("codex", TOML)
    install_hooks("codex", command="mine")
    path.write_text(path.read_text().replace('command = "mine"', 'command = "mine", timeout = 5'))
    remove_hooks("codex", command="mine")
    assert tomllib.loads(path.read_text()) == tomllib.loads(TOML)
    assert "# the end" in path.read_text()


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode"])
def test_a_command_of_the_callers_stands_beside_ours(agent):
    command = """notify "$1" 'it''s' \\1 你好"""
    install_hooks(agent)
    path = install_hooks(agent, command=command).path
    remove_hooks(agent)
    assert inspect_hooks(agent, command=command).installed and not inspect_hooks(agent).installed
    if agent == "opencode":
        assert f"const COMMAND = {json.dumps(command)}\n" in path.read_text()
    else:
        hooks = (tomllib if agent == "codex" else json).loads(path.read_text())["hooks"]
        assert hooks["SessionStart"] == [{"hooks": [{"type": "command", "command": command}]}]


def test_a_symlink_and_the_mode_survive(home):
    real = home / "dotfiles.json"
    real.write_text("{}")
    real.chmod(0o640)
    (home / ".claude").mkdir()
    (link := home / ".claude/settings.json").symlink_to(real)
    for change, has_hooks in ((install_hooks, True), (remove_hooks, False)):
        assert change("claude").backup.stat().st_mode & 0o777 == 0o600
        assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
        assert ("hooks" in real.read_text()) is has_hooks


@pytest.mark.parametrize(
    ("agent", "content", "cause"),
    [
        ("claude", '{\n  "a": 1\n  "b": 2\n}', "line 3"),
        ("claude", "{\n// Claude Code allows none\n}", "line 2"),
        ("claude", "[]", "not an object"),
        ("claude", '{"hooks": {"Stop": "x"}}', "hooks.Stop"),
        ("claude", b'{\n"a": "\xe9"}', "line 2"),
        ("gemini", '/* two\nlines */ {\n"a": }', "line 3"),
        ("codex", "a = 1\nb = \n", "line 2"),
        ("codex", "a = 1\nb = [", "line 2"),
        ("codex", "hooks = 1", "hooks"),
    ],
)
def test_a_file_that_does_not_parse_is_left_alone(agent, content, cause):
    path = plant(agent, content)
    before = path.read_bytes()
    for action in (inspect_hooks, install_hooks, remove_hooks):
        with pytest.raises(HookFileError, match=f"{re.escape(str(path))}.*{cause}"):
            action(agent)
    assert path.read_bytes() == before


def test_somebody_elses_plugin_is_left_alone():
    path = plant("opencode", "export const Mine = 1")
    with pytest.raises(HookFileError, match="somebody else"):
        install_hooks("opencode")
    assert not remove_hooks("opencode").changed and path.read_text() == "export const Mine = 1"


def test_each_cli_s_own_variable_moves_its_file(home):
    names = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME", "gemini": "GEMINI_CLI_HOME"}
    for agent, name in {**names, "opencode": "XDG_CONFIG_HOME"}.items():
        assert inspect_hooks(agent, env={name: str(home / "moved")}).path.is_relative_to(home / "moved")


def test_bad_arguments_are_refused():
    with pytest.raises(UnknownProvider, match="claude, codex"):
        install_hooks("vim")
    for options in ({"scope": "local"}, {"command": " "}, {"command": "a\nb"}, {"scope": "project", "cwd": "gone"}):
        with pytest.raises(InvalidOption):
            install_hooks("codex", **options)


def test_hooks_as_the_first_release_stored_them_are_recognised():
    line = """sh -c 'test -O "$HAGICODE_HOOK" && sh "$HAGICODE_HOOK" gemini || cat >/dev/null; exit 0'"""
    plant("gemini", json.dumps({"hooks": {"AfterAgent": [{"hooks": [{"type": "command", "command": line}]}]}}))
    assert inspect_hooks("gemini").present == ("AfterAgent",)


@pytest.mark.parametrize("env", [{}, {"HAGICODE_HOOK": "gone"}])
def test_the_receiver_is_silent_when_nobody_listens(env):
    line = json.loads(install_hooks("claude").path.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
    result = subprocess.run(line, shell=True, input=b"x" * 300_000, capture_output=True, env=env, timeout=10)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def test_the_command(home, monkeypatch):
    from importlib import metadata

    main = metadata.entry_points(group="console_scripts")["hagicode"].load()
    monkeypatch.setattr(sys, "platform", "win32")  # Hooks need no terminal.

    def run(*words):
        result = CliRunner().invoke(main, words)
        return result.exit_code, result.output

    where = ("codex", "--scope", "project", "-C", str(home))
    assert "+[[hooks.Stop]]" in run("hooks", "install", *where, "--dry-run")[1]
    assert run("hooks", "status", *where) == (0, f"project: not installed ({home / '.codex/config.toml'})\n")
    assert "trust" in run("hooks", "install", *where)[1]
    assert run("hooks", "status", *where)[1].startswith("project: installed")
    assert run("hooks", "remove", *where)[1].startswith("Removed")
    assert not Path(home, ".codex").exists()
    assert run("hooks", "install", "gemini", "--scope", "local")[0] == 2
    for words in (["watch", "claude"], ["top"]):
        code, output = run(*words)
        assert code == 2 and "Windows" in output

"""Settings, models, keys and discovery."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hagicode import InvalidOption
from hagicode_pi import PiClient, PiConfig, PiFileError

PROVIDER = "pi"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("PI_CODING_AGENT_DIR", raising=False)
    return tmp_path / "home"


@pytest.fixture
def config(home):
    return PiConfig(home / "project")


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def test_the_project_lies_over_the_global_settings(config):
    put(config.agent_dir / "settings.json", '\ufeff{\r\n"retry": {"enabled": false, "maxRetries": 1}, "theme": "dark"}')
    config.update_settings({"defaultTools": ["read"]})
    config.update_settings({"retry": {"maxRetries": 5}, "defaultTools": ["+ls"]}, "project")
    merged = {"retry": {"enabled": False, "maxRetries": 5}, "theme": "dark", "defaultTools": ["read", "+ls"]}
    assert config.settings() == merged
    assert PiConfig(config.cwd, trust_project=False).settings() == config.settings("global") != merged


def test_writing_keeps_unknown_keys_links_and_permissions(config, home):
    real = put(home / "dotfiles/pi.json", '{"future": {"é": [1]}, "retry": {"odd": 1, "enabled": true}}')
    real.chmod(0o640)
    config.agent_dir.mkdir(parents=True)
    (config.agent_dir / "settings.json").symlink_to(real)
    config.update_settings({"retry": {"maxRetries": 2}})
    config.remove_setting("retry", "enabled")
    assert json.loads(real.read_text()) == {"future": {"é": [1]}, "retry": {"odd": 1, "maxRetries": 2}}
    assert real.stat().st_mode & 0o777 == 0o640
    assert (os.listdir(real.parent), os.listdir(config.agent_dir)) == (["pi.json"], ["settings.json"])


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"retry": {"enabled": "no"}}, r"settings\.retry\.enabled` must be a bool"),
        ({"steeringMode": "some"}, "one of all, one-at-a-time"),
        ({"skills": "folder"}, "must be a list"),
        ({"future": [object()]}, "must be JSON"),
    ],
)
def test_a_wrong_type_is_not_stored(config, changes, complaint):
    with pytest.raises(InvalidOption, match=complaint):
        config.update_settings(changes)
    assert config.settings() == {}


@pytest.mark.parametrize("text", ['{"a": {"key": "sk-secret"', '["sk-secret"]'])
def test_a_damaged_file_is_left_alone_and_not_quoted(config, text):
    file = put(config.agent_dir / "auth.json", text)
    with pytest.raises(PiFileError, match=r"auth\.json") as failure:
        config.set_api_key("b", "sk-other")
    assert "sk-" not in str(failure.value) and file.read_text() == text and os.listdir(file.parent) == ["auth.json"]


def test_pis_lock_is_waited_for_unless_it_is_stale(config):
    lock = config.agent_dir / "settings.json.lock"
    lock.mkdir(parents=True)
    writer = threading.Thread(target=config.update_settings, args=[{"theme": "dark"}])
    writer.start()
    writer.join(0.2)
    assert writer.is_alive()
    put(config.agent_dir / "settings.json", '{"written": "by Pi"}')
    lock.rmdir()
    writer.join()
    lock.mkdir()
    os.utime(lock, (0, 0))
    assert config.settings() == {"written": "by Pi", "theme": "dark"}


def test_keys_stay_private_and_none_is_lost(config):
    file = put(config.agent_dir / "auth.json", '{"0": {"type": "api_key", "key": "old", "env": {"A": "b"}}}')
    file.chmod(0o644)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda number: config.set_api_key(str(number), f"key-{number}"), range(8)))
    config.remove_credential("7")
    assert {name: stored["key"] for name, stored in config.credentials().items()} == {
        f"{n}": f"key-{n}" for n in range(7)
    }
    assert config.credentials()["0"]["env"] == {"A": "b"} and file.stat().st_mode & 0o777 == 0o600


def test_custom_models(config):
    config.update_model_provider("local", {"baseUrl": "http://127.0.0.1:1/v1", "models": [{"id": "a"}], "odd": 1})
    config.update_model_provider("local", {"apiKey": "$KEY"})
    assert config.model_providers()["local"].keys() == {"baseUrl", "models", "odd", "apiKey"}
    with pytest.raises(InvalidOption, match=r"models\[0\]` lacks id"):
        config.update_model_provider("local", {"models": [{"name": "a"}]})
    config.remove_model_provider("local")
    assert config.model_providers() == {}

    put(config.agent_dir / "models.json", '{"providers": {"a": {"baseUrl": "http://a,}",}, // mine\n}}')
    assert config.model_providers() == {"a": {"baseUrl": "http://a,}"}}
    with pytest.raises(PiFileError, match="comments"):
        config.remove_model_provider("a")


def plant_resources(home):
    user, project = home / ".pi/agent", home / "project"
    for path, fields in {
        user / "skills/shared/SKILL.md": "description: The user's.",
        user / "skills/group/deep/SKILL.md": "name: no\r\ndescription: >-\r\n  Two\r\n  lines.",
        user / "skills/group/deep/inner/SKILL.md": "description: Part of another skill.",
        user / "skills/loose.md": "name: loose\ndescription: A single file.",
        user / "skills/ignored/SKILL.md": "description: Ignored.",
        user / "skills/off/SKILL.md": "description: Switched off.",
        user / "skills/mute/SKILL.md": "name: mute",
        user / "skills/broken/SKILL.md": "description: [",
        home / "extra/listed/SKILL.md": "description: Listed.",
        home / ".agents/skills/common/SKILL.md": "description: For all agents.",
        project / ".pi/skills/shared/SKILL.md": "description: The project's.",
        project / ".pi/prompts/fix.md": "description: Fixes it.\nargument-hint: <file>",
    }.items():
        put(path, f"\ufeff---\n{fields}\n---\nBody of {path.stem}.\n")
    put(user / "skills/.gitignore", "ignored/\n")
    put(user / "prompts/plain.md", "\nFirst line.\nSecond.")
    for path in (user / "AGENTS.md", home / "CLAUDE.md", project / "AGENTS.md", project / "CLAUDE.md"):
        put(path, f"Rules from {path.relative_to(home).as_posix()}.")
    PiConfig(project).update_settings({"skills": ["~/extra", "!off"]})


def test_skill_warnings(config, caplog):
    skills = config.agent_dir / "skills"
    for folder, fields in {"a": "name: twin", "b": "name: twin", "Odd--Name": "", "fine": ""}.items():
        put(skills / folder / "SKILL.md", f"---\ndescription: Helps.\n{fields}\n---\n")
    put(skills / "wordy/SKILL.md", f"---\ndescription: {'x' * 1025}\n---\n")
    assert {skill.name for skill in config.skills()} == {"twin", "Odd--Name", "fine", "wordy"}
    assert sorted(record.args[0].parent.name for record in caplog.records) == ["Odd--Name", "b", "wordy"]


def test_an_oauth_login(config):
    login = {"type": "oauth", "access": "sk-a", "refresh": "sk-r", "expires": 4e12, "projectId": "mine"}
    config.set_api_key("ours", "sk-old")
    config.set_credential("ours", login)
    for faulty in ({"type": "oauth", "access": "sk-a"}, {**login, "expires": "sk-soon"}, {**login, "type": "sk-odd"}):
        with pytest.raises(InvalidOption, match="`credential") as refusal:
            config.set_credential("ours", faulty)
        assert "sk-" not in str(refusal.value)
    assert config.credentials() == {"ours": login}


def test_discovery(config, home):
    plant_resources(home)
    assert {skill.name: skill.description for skill in config.skills()} == {
        "shared": "The project's.",
        "no": "Two lines.",
        "loose": "A single file.",
        "listed": "Listed.",
        "common": "For all agents.",
    }
    assert [(found.name, found.description, found.argument_hint) for found in config.prompt_templates()] == [
        ("fix", "Fixes it.", "<file>"),
        ("plain", "First line.", None),
    ]
    assert config.prompt_templates()[0].content == "Body of fix."
    assert [file.content for file in config.context_files() if file.path.is_relative_to(home)] == [
        "Rules from .pi/agent/AGENTS.md.",
        "Rules from CLAUDE.md.",
        "Rules from project/AGENTS.md.",
    ]


@pytest.mark.real
@pytest.mark.anyio
@pytest.mark.parametrize("trusted", [False, True])
async def test_pi_agrees(agent, home, trusted):
    plant_resources(home)
    config = PiConfig(agent.project, trust_project=trusted)
    config.update_model_provider("ours", {"baseUrl": f"{agent.model.url}/v1", "api": "openai-completions"})
    config.update_model_provider("ours", {"models": [{"id": "custom"}]})
    config.set_api_key("ours", "a-stored-key")
    config.update_settings({"defaultProvider": "ours", "defaultModel": "custom"})
    async with agent.session(trust_project=trusted) as session:
        commands = await PiClient(session).get_commands()
        await session.run("Hello.")
    ours = {f"skill:{skill.name}": skill.description for skill in config.skills()}
    ours |= {template.name: template.description for template in config.prompt_templates()}
    assert {found["name"]: found["description"] for found in commands if found["source"] != "extension"} == ours
    request = agent.model.requests[-1]
    assert (request.model, request.headers["authorization"]) == ("custom", "Bearer a-stored-key")
    places = [request.text.index(file.content) for file in config.context_files()]
    assert places == sorted(places) and request.text.count("Rules from") == len(places)

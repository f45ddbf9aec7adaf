"""What must hold across the providers."""

import base64
import gzip
import json
import re
from pathlib import Path

import pytest

import hagicode
from hagicode.plugin import FileCatalog, guarded_name, load_provider

PROVIDERS = pytest.mark.parametrize("provider", hagicode.providers(), ids=lambda provider: provider.name)


@PROVIDERS
def test_no_agent_may_edit_anothers_settings_unasked(provider, tmp_path):
    # Copilot guards the whole of .github; for the others it is the parts of it that run code.
    paths = [*(set(provider.settings_paths) - {".github"}), *provider.project_code]
    assert [path for path in paths if not guarded_name(hagicode.Provider(name="other"), tmp_path, path)] == []


@PROVIDERS
def test_only_the_core_reads_permissions(provider):
    (plugin,) = load_provider(provider.name)[1].get_plugins()
    sources = Path(plugin.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if re.search(r"options\.permissions\b", path.read_text())] == []


@pytest.mark.parametrize(
    "files",
    [
        {"conversation.jsonl": b""},
        {"conversation.jsonl": b'{"type": "user", "role": "user"}\n{"cut'},
        {"conversation.jsonl": b'{"type": [], "message": 1, "data": [], "payload": "x", "$set": 2}\n'},
        {"../settings.json": b"{}"},
    ],
    ids=["empty", "cut", "odd", "outside"],
)
@pytest.mark.parametrize("name", [p.name for p in hagicode.providers() if issubclass(p.catalog or object, FileCatalog)])
def test_a_bundle_that_does_not_fit_writes_nothing(name, files, tmp_path):
    encoded = {file: base64.b64encode(content).decode() for file, content in files.items()}
    bundle = json.dumps({"format": "hagicode-session", "version": 1, "provider": name, "files": encoded})
    with pytest.raises(hagicode.InvalidOption, match="bundle"):
        hagicode.sync.import_session(
            gzip.compress(bundle.encode()), cwd=tmp_path, env={"HOME": str(tmp_path)}, inherit_env=False
        )
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("call", "name", "file"),
    [("models", "kimi", ".kimi-code/config.toml"), ("sessions", "pi", ".pi/agent/settings.json")],
)
def test_a_catalog_names_the_settings_that_it_cannot_read(call, name, file, tmp_path):
    (path := tmp_path / file).parent.mkdir(parents=True)
    path.write_text("```")
    with pytest.raises(hagicode.UsageError, match=f"{path.name} is not valid"):
        getattr(hagicode.sync, call)(name, env=dict.fromkeys(("HOME", "USERPROFILE"), str(tmp_path)), inherit_env=False)

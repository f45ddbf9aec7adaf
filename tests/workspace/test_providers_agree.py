"""What must hold across the providers."""

import re
from pathlib import Path

import pytest

import hagicode
from hagicode.plugin import guarded_name, load_provider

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

import json

import pytest


@pytest.fixture
def root(tmp_path):
    (tmp_path / "prompts").mkdir()
    return tmp_path / "prompts"


@pytest.fixture
def add(root):
    """Writes a metadata and template pair, and gives the template's path."""

    def add(name, template, *, folder=root, suffix=".hbs", **metadata):
        scenario, locale = name.split(".")
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps({"scenario": scenario, "locale": locale, **metadata}))
        (folder / f"{name}{suffix}").write_bytes(template.encode())
        return folder / f"{name}{suffix}"

    return add

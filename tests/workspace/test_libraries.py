"""The companions are libraries first: only their commands need the console."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

PLUGINS = Path(__file__).parents[2] / "plugins"
WITHOUT_THE_CONSOLE = """
import importlib, sys
from pathlib import Path

sys.modules.update(dict.fromkeys(("hagicode_console", "click", "rich", "prompt_toolkit")))
package = importlib.import_module(sys.argv[1])
for path in sorted(Path(package.__file__).parent.rglob("*.py")):
    parts = path.relative_to(Path(package.__file__).parents[1]).with_suffix("").parts
    if not {"_command", "_commands", "_board"} & set(parts):
        importlib.import_module(".".join(parts).removesuffix(".__init__"))
"""


@pytest.mark.parametrize("name", ["observe", "prompts", "skills", "avif", "git", "fanout"])
def test_the_console_is_an_extra(name):
    project = tomllib.loads((PLUGINS / name / "pyproject.toml").read_text())["project"]
    assert not [each for each in project["dependencies"] if each.startswith(("hagicode-console", "click", "rich"))]
    assert "hagicode-console" in project["optional-dependencies"]["console"]
    subprocess.run([sys.executable, "-c", WITHOUT_THE_CONSOLE, f"hagicode_{name}"], check=True)

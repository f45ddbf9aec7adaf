import re
import runpy
from pathlib import Path
from types import ModuleType

import attrs
import pytest

import hagicode
from hagicode_testing import Call, Say

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_provider_table_is_what_the_plugins_say():
    script, readme = runpy.run_path(str(ROOT / "scripts/provider_table.py")), PAGES[0].read_text()
    assert "[`codex`]" in readme and script["updated"](readme) == readme, "Run scripts/provider_table.py."


def test_every_link_leads_somewhere_and_every_page_is_linked():
    links = {
        (page.parent / target).resolve()
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    }
    assert [link for link in links if not link.exists()] == []
    assert set(PAGES[1:]) - links == set()


@pytest.mark.parametrize("provider", hagicode.providers(), ids=lambda provider: provider.name)
def test_every_option_is_documented(provider):
    pages = ["api.md", "providers/acp.md", f"providers/{provider.name}.md", "providers/pi.md"]
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    assert [name for name in attrs.fields_dict(provider.options) if f"`{name}" not in text] == []


def test_the_example_plugin_stops_a_turn(fake_agent):
    source = re.search(r"```python\n(@hookimpl\n.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)[1]
    plugin = ModuleType("example")
    imports = "import contextlib, itertools\nfrom hagicode import *\nfrom hagicode.plugin import *\n"
    exec(imports + source, vars(plugin))
    prompt = fake_agent.script("Go.", Call("one"), Call("two"), Say("Done."))
    assert hagicode.sync.run("fake", prompt, plugins=[plugin], max_calls=2).text == "Done."
    with pytest.raises(hagicode.TurnFailed, match="budget"):
        hagicode.sync.run("fake", prompt, plugins=[plugin], max_calls=1)

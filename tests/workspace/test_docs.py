import re
import runpy
from pathlib import Path

import attrs
import pytest

import hagicode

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

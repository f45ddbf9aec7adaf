"""Rewrites the README's table of providers from what the plugins say of themselves."""

import re
from pathlib import Path

import hagicode

README = Path(__file__).parents[1] / "README.md"
COLUMNS = {
    "resume": "Resume",
    "questions": "Questions",
    "steer": "Steer",
    "images": "Images",
    "tools": "Tools",
    "usage": "Usage",
    "stop_reason": "Stop reason",
    "sessions": "List",
    "history": "Read",
    "fork": "Fork",
    "export": "Move",
    "models": "Models",
}


def row(provider: hagicode.Provider) -> list[str]:
    installs = [provider.install, *provider.older_installs.values()]
    versions = ", ".join(install.version for install in installs if install and install.version)
    tested = ". ".join(filter(None, [versions, provider.caveat]))
    mark = "yes" if versions and not (provider.caveat or "").startswith("Not run") else "untried"
    marks = [mark if name in provider.capabilities else "" for name in COLUMNS]
    return [
        f"[`{provider.name}`](docs/providers/{provider.name}.md)",
        tested,
        *marks,
    ]


def updated(text: str) -> str:
    header = ["Provider", "Run for real", *COLUMNS.values()]
    rows = [header, ["---"] * len(header), *map(row, hagicode.providers())]
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in rows)
    return re.sub(r"(?s)(?<=<!-- providers -->\n).*?(?=<!-- end -->)", lambda _: table, text)


if __name__ == "__main__":
    README.write_text(updated(README.read_text(encoding="utf-8")), encoding="utf-8")

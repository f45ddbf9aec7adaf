"""`set_version.py REF RUN ATTEMPT` gives every distribution the version to publish, and ties each to its siblings.

A tag `v1.2.3` is that version. Anything else is a unique `.devN` of the patch after the latest such tag.
"""

import re
import subprocess
import sys
from pathlib import Path

STABLE = re.compile(r"v(\d+)\.(\d+)\.(\d+)")


def version_for(ref: str, run: int, attempt: int) -> str:
    if ref.startswith("refs/tags/"):
        if not STABLE.fullmatch(tag := ref.removeprefix("refs/tags/")):
            sys.exit(f"The tag {tag} is not of the form v1.2.3.")
        return tag.removeprefix("v")
    tags = subprocess.check_output(["git", "tag"], text=True).split()
    released = [tuple(map(int, found.groups())) for tag in tags if (found := STABLE.fullmatch(tag))]
    major, minor, patch = max(released, default=(0, 1, -1))
    return f"{major}.{minor}.{patch + 1}.dev{run * 1000 + attempt}"


def stamp(project: Path, version: str) -> None:
    published, groups, rest = project.read_text(encoding="utf-8").partition("[dependency-groups]")
    published = re.sub(r'(?m)^version = ".*"', f'version = "{version}"', published)
    published = re.sub(r'(?<!name = )"(hagicode-[a-z-]+)(==[^"]*)?"', rf'"\1=={version}"', published)
    project.write_text(published + groups + rest, encoding="utf-8")


if __name__ == "__main__":
    chosen = version_for(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    for path in [Path("hagicode-core/pyproject.toml"), *Path("plugins").glob("*/pyproject.toml")]:
        stamp(path, chosen)
    print(chosen)

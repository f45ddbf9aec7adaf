import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("tags", "ref", "expected"),
    [
        ([], "refs/heads/main", "0.1.0.dev7002"),
        (["v1.9.0", "v1.10.3", "v2.0.0-rc1"], "refs/heads/main", "1.10.4.dev7002"),
        (["v1.2.3"], "refs/tags/v1.2.3", "1.2.3"),
    ],
)
def test_the_version_comes_from_the_tag_or_the_run(tmp_path, tags, ref, expected):
    for project in ("hagicode-core/pyproject.toml", "plugins/omp/pyproject.toml"):
        (tmp_path / project).parent.mkdir(parents=True)
        shutil.copy(ROOT / project, tmp_path / project)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["commit", "-qm", "x", "--allow-empty"], *(["tag", tag] for tag in tags)):
        subprocess.run([*git, *command], cwd=tmp_path, check=True)

    subprocess.run([sys.executable, ROOT / "scripts/set_version.py", ref, "7", "2"], cwd=tmp_path, check=True)

    omp = tomllib.loads((tmp_path / "plugins/omp/pyproject.toml").read_text())["project"]
    assert (omp["name"], omp["version"]) == ("hagicode-omp", expected)
    assert {f"hagicode-core=={expected}", f"hagicode-pi=={expected}"} <= set(omp["dependencies"])

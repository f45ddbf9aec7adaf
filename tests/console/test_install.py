"""Real installers, on packages that the tests build. No registry is asked."""

import io
import json
import os
import shutil
import sys
import tarfile
import zipfile

import pytest

from hagicode.plugin import Install
from hagicode.process import find_executable

needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
needs_uv = pytest.mark.skipif(not find_executable("uv"), reason="uv is not installed")


@pytest.fixture(autouse=True)
def bin_folder(monkeypatch, tmp_path, puppet):
    monkeypatch.setenv("HAGICODE_HOME", str(tmp_path / "store"))
    for name in ("UV_FIND_LINKS", "PIP_FIND_LINKS", "UV_CACHE_DIR", "npm_config_cache"):
        monkeypatch.setenv(name, str(tmp_path if "LINKS" in name else tmp_path / "cache"))
    for name in ("UV_OFFLINE", "PIP_NO_INDEX", "npm_config_offline"):
        monkeypatch.setenv(name, "true")
    puppet.changes.update(executables=["toy"], version_args=["--version"])
    return tmp_path / "store/bin"


def wheel(version, says=None, **more):
    info = f"toy_cli-{version}.dist-info"
    with zipfile.ZipFile(f"toy_cli-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr("toy.py", f"def main(): print('toy {says or version}')")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: toy-cli\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/entry_points.txt", "[console_scripts]\ntoy-inner = toy:main\n")
        archive.writestr(f"{info}/RECORD", "")
    return Install("pypi", [f"toy-cli=={version}"], version, command="toy-inner", **more)


def tarball(node):
    manifest = {"name": "@toys/cli", "version": "1.0.0", "bin": {"toy": "toy.js"}, "engines": {"node": node}}
    files = {"package.json": json.dumps(manifest), "toy.js": "#!/usr/bin/env node\nconsole.log('1.0.0')"}
    with tarfile.open("toy.tgz", "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return Install("npm", [f"@toys/cli@file:{os.path.abspath('toy.tgz')}"], "1.0.0")


def listed(cli):
    (row,) = json.loads(cli("providers", "puppet", "--json").stdout)
    return row["path"], row["version"], row["version_differs"]


def hide_tools(monkeypatch, tmp_path, *names):
    for name in ("PATH", "HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    if find_executable(*names):
        pytest.skip("It is in a folder that is always searched.")


@needs_uv
def test_install_keep_upgrade_and_fail(cli, puppet, bin_folder):
    puppet.changes.update(install=wheel("2.0"), older_installs={"toy-old": wheel("1.0")})
    assert cli("install", "puppet", "--older").exit_code == 0
    assert sorted(os.listdir(bin_folder)) == ["toy", "toy-old"]
    first = (bin_folder / "toy").resolve()
    assert "already installed" in cli("install", "puppet").stdout and (bin_folder / "toy").resolve() == first

    for install, cause in [
        (wheel("3.0", says="3.0.1"), "does not report version 3.0"),
        (Install("pypi", ["toy-cli==9"], "9"), "uv exited"),
    ]:
        puppet.changes["install"] = install
        done = cli("install", "puppet")
        assert done.exit_code == 1 and cause in done.stderr
        assert listed(cli) == (str(bin_folder / "toy"), "2.0", True)

    puppet.changes["install"] = wheel("4.0")
    assert cli("install", "puppet").exit_code == 0 and listed(cli)[1:] == ("4.0", False)
    assert not first.exists() and len(os.listdir(bin_folder.with_name("clis"))) == 2


@pytest.mark.real
def test_pip_where_there_is_no_uv(cli, puppet, monkeypatch, tmp_path):
    hide_tools(monkeypatch, tmp_path, "uv")
    puppet.changes["install"] = wheel("2.0")
    assert cli("install", "puppet").exit_code == 0 and listed(cli)[1] == "2.0"


@needs_npm
@pytest.mark.parametrize(("node", "status"), [(">=12.1", 0), (">=999", 1)])
def test_npm(cli, puppet, bin_folder, node, status):
    puppet.changes["install"] = tarball(node)
    done = cli("install", "puppet")
    assert (done.exit_code, any(bin_folder.glob("toy*"))) == (status, not status)
    assert ("needs Node.js 999 or later" in done.stderr) is bool(status)


def test_missing_node_is_named_for_bun_too(cli, puppet, monkeypatch, tmp_path):
    hide_tools(monkeypatch, tmp_path, "node", "npm")
    puppet.changes["install"] = Install("npm", ["toy@1.0"], "1.0", needs=["bun"])
    done = cli("install", "puppet")
    assert done.exit_code == 1 and "node and npm cannot be found" in done.stderr and "Failed: bun, toy" in done.stderr


@needs_uv
@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_bubblewrap_is_looked_for_in_bin(cli, puppet, bin_folder):
    if find_executable("bwrap"):
        pytest.skip("This machine has it.")
    puppet.changes["install"] = wheel("2.0", needs=["bwrap"])
    done = cli("install", "puppet")
    assert done.exit_code == 1 and "Install bubblewrap" in done.stderr
    (bin_folder / "bwrap").symlink_to(sys.executable)
    assert cli("install", "puppet").exit_code == 0


def test_what_cannot_be_installed(cli):
    done = cli("install", "puppet")
    assert done.exit_code == 1 and "ask its maker" in done.stderr
    assert cli("install").exit_code == cli("install", "nobody").exit_code == 2

"""`hagicode new-plugin`. The files come from templates/, where `pluginname` stands for the name."""

import json
import re
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import click

from hagicode import InvalidOption, UsageError

_TEMPLATES = Path(__file__).with_name("templates")
_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")
_LONGEST_NAME = 40


def _checked(given: str) -> str:
    name = given.lower().replace("_", "-").removeprefix("hagicode-")
    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        rule = f"Start with a letter, and use up to {_LONGEST_NAME} ASCII letters, digits and single dashes."
        raise InvalidOption(f"{given!r} cannot name a plugin. {rule}")
    is_provider = name in metadata.entry_points(group="hagicode.providers").names
    if is_provider or any(metadata.distributions(name=f"hagicode-{name}")):
        raise InvalidOption(f"An installed package already has the name {name!r}. Choose another.")
    return name


def _source(package: str) -> str | None:
    """A line of `[tool.uv.sources]` that points to where `package` was installed from."""
    found = next(iter(metadata.distributions(name=package)), None)
    origin = json.loads((found and found.read_text("direct_url.json")) or "{}")
    if "url" not in origin:
        return None
    if "vcs_info" in origin:
        revision = origin["vcs_info"].get("requested_revision")
        fields = {"git": origin["url"], "rev": revision, "subdirectory": origin.get("subdirectory")}
    elif origin["url"].startswith("file:"):
        fields = {"path": url2pathname(urlsplit(origin["url"]).path), "editable": "dir_info" in origin}
    else:
        fields = {"url": origin["url"], "subdirectory": origin.get("subdirectory")}
    pairs = ", ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items() if value)
    return f"{package} = {{ {pairs} }}"


def _files(name: str, *, acp: bool) -> dict[Path, str]:
    needs = ["hagicode-core", *["hagicode-acp"] * acp]
    words = {
        "hagicode_pluginname": f"hagicode_{name.replace('-', '_')}",
        "pluginname": name,
        "Pluginname": name.title().replace("-", ""),
        "<dependencies>": json.dumps(needs),
        "<sources>": "\n".join(filter(None, map(_source, [*needs, "hagicode-console", "hagicode-testing"]))),
    }

    def filled(text: str) -> str:
        return re.sub("|".join(words), lambda match: words[match[0]], text)

    return {
        Path(filled(str(path.relative_to(root)).removesuffix(".tmpl"))): filled(path.read_text(encoding="utf-8"))
        for root in (_TEMPLATES / "shared", _TEMPLATES / ("acp" if acp else "lines"))
        for path in root.rglob("*")
        if path.is_file()
    }


@click.command("new-plugin")
@click.argument("name")
@click.option("--acp", is_flag=True, help="The CLI speaks the Agent Client Protocol, not JSON Lines of its own.")
def new_plugin(name: str, acp: bool) -> None:
    """Start a provider plugin in hagicode-NAME/.

    It drives a small example agent, and its tests pass as they are.
    """
    name = _checked(name)
    folder, files = Path(f"hagicode-{name}"), _files(name, acp=acp)
    try:
        folder.mkdir()
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8", newline="\n")
    except FileExistsError:
        raise UsageError(f"{folder} exists already. Move it away, or choose another name.") from None
    except OSError as error:
        raise UsageError(f"{error.filename} cannot be written: {error.strerror}.") from None
    click.echo(f"Wrote {folder}/. Its README.md says what to change. Try it:\n")
    click.echo(f"  cd {folder}\n  uv run pytest\n  uv run hagicode run {name} Hello")

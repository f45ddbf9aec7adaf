"""What has been released keeps working. To add to the list, run this file with `uv run python`.

A line is never removed from public_api.txt once it has been released.
"""

import dataclasses
import enum
import importlib
import inspect
import pkgutil
from importlib import metadata
from pathlib import Path

import attrs
import click

from hagicode import Options
from hagicode.plugin import load_provider

LIST = Path(__file__).with_name("public_api.txt")
ROOT = Path(__file__).parents[2]


def signature_lines(name, function, inherited):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return
    for position, parameter in enumerate(p for p in parameters if p.name != "self"):
        if not parameter.name.startswith("_") and parameter.name not in inherited:
            place = f" at {position}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
            yield f"{name}({parameter.name}{place})"
            if parameter.default is not parameter.empty:
                yield f"{name}({parameter.name} optional)"


def object_lines(name, value):
    yield name
    if not (getattr(value, "__module__", None) or "").startswith("hagicode"):
        return
    # A provider's options are listed without the common ones.
    is_provider_options = inspect.isclass(value) and issubclass(value, Options) and value is not Options
    inherited = set(dir(Options)) if is_provider_options else set()
    if is_provider_options:
        yield f"{name} is an Options"
    if inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, enum.Enum)):
        yield from signature_lines(name, value, inherited)
    if inspect.isclass(value):
        fields = attrs.fields_dict(value) if attrs.has(value) else {}
        fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else fields
        ours = [vars(base) for base in value.__mro__ if base.__module__.startswith("hagicode")]
        for member in {*fields, *(member for members in ours for member in members)}:
            if not member.startswith(("_", "test_")) and member not in inherited:
                yield from object_lines(f"{name}.{member}", getattr(value, member, None))


def module_lines():
    for source in [ROOT / "hagicode-core/src", *ROOT.glob("plugins/*/src")]:
        (package,) = [found.name for found in pkgutil.iter_modules([str(source)])]
        inner = [f"{package}.{found.name}" for found in pkgutil.iter_modules([str(source / package)])]
        for name in [package, *(name for name in inner if "._" not in name)]:
            module = importlib.import_module(name)
            for member in module.__all__:
                yield from object_lines(f"{name}.{member}", getattr(module, member))


def command_lines(name, command):
    yield name
    for parameter in command.params:
        yield from (f"{name} {flag}" for flag in [*parameter.opts, *parameter.secondary_opts])
    if isinstance(command, click.Group):
        for word, inner in command.commands.items():
            yield from command_lines(f"{name} {word}", inner)


def public_api():
    lines = set(module_lines())
    for point in metadata.entry_points(group="hagicode.commands"):
        lines.update(command_lines(f"$ hagicode {point.name}", point.load()))
    for point in metadata.entry_points(group="hagicode.providers"):
        provider, manager = load_provider(point.name)
        lines.add(f"provider {point.name}")
        lines.update(f"provider {provider.name} can {capability}" for capability in provider.capabilities)
    for hook, caller in vars(manager.hook).items():
        lines.update([f"hook {hook}", *(f"hook {hook}({argument})" for argument in caller.spec.argnames)])
    return lines


def test_nothing_public_disappears_and_nothing_becomes_public_unlisted():
    listed, actual = set(LIST.read_text().splitlines()), public_api()
    assert sorted(listed - actual) == [], "These are promised to users."
    assert sorted(actual - listed) == [], "Make these private, or add them to the list."


if __name__ == "__main__":
    LIST.write_text("\n".join(sorted(public_api() | set(LIST.read_text().splitlines()))) + "\n")

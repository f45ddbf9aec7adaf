"""A call's keywords as checked options: the provider's own, and those that plugins add."""

from collections.abc import Mapping
from typing import Any

import attrs
import pluggy

from hagicode import _registry
from hagicode._contract.provider import Provider
from hagicode._contract.seams import PluginOption
from hagicode._errors import InvalidOption, Unsupported
from hagicode._option_fields import normalized
from hagicode._options import Options, require_folder

# Only to say what to install.
_PACKAGES = {
    "rules": "policy",
    "budget": "policy",
    "endpoint": "gateway",
    "confine": "confine",
    "track_changes": "changes",
}


def build_options(
    provider: Provider, manager: pluggy.PluginManager, target: str | Options, keywords: Mapping[str, Any]
) -> tuple[Options, list[PluginOption]]:
    """Also gives the plugin options that are set, and registers their plugins."""
    own = attrs.fields_dict(provider.options)
    added = keywords["plugin_options"] | {name: value for name, value in keywords.items() if name not in own}
    values = {name: value for name, value in added.items() if value is not None}
    described = _registry.add_option_plugins(manager, values)
    for name in added.keys() - described.keys():
        known = list(dict.fromkeys([*own, *described, *_registry.option_names()]))
        if name in _PACKAGES and name not in known:
            if name in values:
                remedy = f"Install hagicode-{_PACKAGES[name]}, from plugins/{_PACKAGES[name]} of the repository."
                raise Unsupported(f"`{name}` needs a plugin. {remedy}")
        elif name in values or name not in known:
            remedy = _registry.did_you_mean(name, set(known) - {name}) or f" It takes: {', '.join(known)}."
            raise InvalidOption(f"{provider.name} has no option {name!r}.{remedy}")
    keywords = {name: value for name, value in keywords.items() if name in own}
    keywords["plugin_options"] = {name: normalized(name, described[name].type, value) for name, value in values.items()}
    options = attrs.evolve(target, **keywords) if isinstance(target, Options) else provider.options(**keywords)
    # Pinned now, so that a later chdir of the host moves neither a restart nor the bounds of "edits".
    object.__setattr__(options, "cwd", str(workdir := options.workdir))
    require_folder(workdir)
    return options, [described[name] for name in sorted(values)]

"""A sandbox's placeholders come and go with its process, which can start or end during a turn."""

import os
from collections.abc import Callable

from hagicode import Options, Provider
from hagicode.plugin import guarded_names
from hagicode_changes._entries import Pair, ancestors


def placeholder_test(provider: Provider, options: Options) -> Callable[[Pair], bool]:
    """A confined agent can neither create nor remove these paths, so that is never its work."""
    names = (
        (*guarded_names(provider), *provider.footprint.placeholders) if options.plugin_options.get("confine") else ()
    )
    paths = {path for name in map(os.fsencode, names) for path in (name, *ancestors(name))}
    return lambda pair: pair.path in paths and (pair.before is None or pair.after is None)

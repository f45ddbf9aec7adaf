"""Locale names, as people type them."""

import re

from hagicode import InvalidOption

# The tail allows for POSIX names such as de_DE.UTF-8@euro.
_LOCALE = re.compile(r"([a-z]{1,8}(?:-[a-z0-9]{1,8})*)(?:[.@][\w.@-]+)?")


def canonical(locale: str) -> str:
    """`zh_hans_cn` gives `zh-Hans-CN`."""
    match = _LOCALE.fullmatch(locale.strip().lower().replace("_", "-"))
    if match is None:
        raise InvalidOption(f"{locale!r} is not a locale. Write it like en-US or fr.")
    language, *rest = match[1].split("-")
    subtags = (tag.upper() if len(tag) == 2 else tag.title() if len(tag) == 4 else tag for tag in rest)
    return "-".join([language, *subtags])


def lookup_order(*locales: str) -> list[str]:
    """Each locale, followed by its shorter forms."""
    split = [locale.split("-") for locale in locales]
    return list(dict.fromkeys("-".join(tags[:end]) for tags in split for end in range(len(tags), 0, -1)))

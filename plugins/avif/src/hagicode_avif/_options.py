"""What one conversion is asked to do."""

import re
from typing import Literal

import attrs

from hagicode import InvalidOption

LONGEST_SIDE = 16384  # libvips refuses to save more.


def check_number(name: str, value: object, lowest: int, highest: int | None = None) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < lowest or (highest and value > highest):
        allowed = f"from {lowest} to {highest}" if highest else f"of at least {lowest}"
        raise InvalidOption(f"{name} must be a whole number {allowed}, not {value!r}.")


def _check_choice(name: str, value: object, *choices: str) -> None:
    if value not in choices:
        raise InvalidOption(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


@attrs.frozen(kw_only=True)
class Options:
    """`width` and `height` are of the upright image. `fit` never enlarges; `cover` fills both and crops the centre."""

    quality: int = 60
    speed: int = 6
    chroma: Literal["auto", "420", "444"] = "auto"
    alpha: Literal["keep", "flatten"] = "keep"
    background: str = "#ffffff"
    width: int | None = None
    height: int | None = None
    resize: Literal["fit", "cover"] = "fit"
    keep_metadata: bool = False

    def __attrs_post_init__(self) -> None:
        check_number("quality", self.quality, 1, 100)
        check_number("speed", self.speed, 0, 10)
        _check_choice("chroma", self.chroma, "auto", "420", "444")
        _check_choice("alpha", self.alpha, "keep", "flatten")
        _check_choice("resize", self.resize, "fit", "cover")
        if not re.fullmatch(r"#[0-9a-fA-F]{6}", str(self.background)):
            raise InvalidOption(f"background must be a colour such as '#ffffff', not {self.background!r}.")
        for name, side in (("width", self.width), ("height", self.height)):
            if side is not None:
                check_number(name, side, 1, LONGEST_SIDE)
            elif self.resize == "cover":
                raise InvalidOption(f"Resizing to cover needs both width and height. Give {name} too.")

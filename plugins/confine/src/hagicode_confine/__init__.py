"""Runs any hagicode agent, or any command, inside bubblewrap. docs/confine.md is the manual."""

from hagicode_confine._command import launcher
from hagicode_confine._options import Confinement
from hagicode_confine._probe import Probe, probe

__all__ = ["Confinement", "Probe", "launcher", "probe"]

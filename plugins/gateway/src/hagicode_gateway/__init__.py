"""The value of `endpoint=`. docs/gateway.md is the manual."""

from hagicode_gateway._endpoint import Endpoint

__all__ = ["Endpoint"]

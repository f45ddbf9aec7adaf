"""Offers libvips as the backend of last resort."""

from hagicode.plugin import hookimpl
from hagicode_avif._backend import Backend


@hookimpl(trylast=True)
def avif_backend() -> Backend:
    from hagicode_avif._vips import VipsBackend  # noqa: PLC0415 - libvips stays unloaded if another backend answers.

    return VipsBackend()

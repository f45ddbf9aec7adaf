"""How a request is turned down."""

from starlette.exceptions import HTTPException


class Refusal(HTTPException):
    """`detail` says what to do. It may quote a client, whose text need not be valid Unicode."""

    def __init__(self, status: int, detail: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(status, detail.encode(errors="replace").decode(), headers)


def too_large(limit: int) -> Refusal:
    return Refusal(413, f"The body is over {limit:,} bytes. Send less text, or smaller images.")

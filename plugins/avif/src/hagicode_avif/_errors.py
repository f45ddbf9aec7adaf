"""One exception for each reason why an image is not converted."""

from pathlib import Path

from hagicode import HagicodeError, UsageError


class AvifError(HagicodeError):
    """One image was not converted. `source` is its file, if it came from one."""

    source: Path | None = None

    def __str__(self) -> str:
        return f"{self.source}: {super().__str__()}" if self.source else super().__str__()


class UnsupportedFormat(AvifError):
    """The content is not PNG, JPEG, WebP or GIF."""


class CorruptImage(AvifError):
    """The image is truncated or damaged."""


class SourceTooLarge(AvifError):
    """The source has more bytes than the converter allows."""


class DimensionsTooLarge(AvifError):
    """The image has more pixels than the converter allows, or a side that is too long for the encoder."""


class DestinationExists(AvifError):
    """The output would replace a file."""


class FileError(AvifError):
    """The system refused to read the source or to write the output."""


class EncodeFailed(AvifError):
    """The image was read, but the encoder failed."""


class BackendUnavailable(UsageError):
    """No backend loads on this system."""

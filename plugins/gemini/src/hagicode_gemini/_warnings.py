"""What the caller should know before the first turn."""

from collections.abc import Iterator
from urllib.parse import unquote

from hagicode_acp import AcpOptions
from hagicode_gemini._settings import Settings
from hagicode_gemini._user_rules import UserRules


def start_warnings(options: AcpOptions, settings: Settings, rules: UserRules) -> Iterator[str]:
    if (misread := unquote(str(options.workdir))) != str(options.workdir):
        yield (
            f"Gemini's file tools decode percent signs, and take this folder for {misread!r}. "
            "Rename it if they are needed."
        )
    if options.mode == "autoEdit" and rules.restrict_anything:
        yield "In the mode autoEdit, Gemini edits and fetches without a look at the user's own rules."
    if options.trust_project is None and any(map(settings.of_the_checkout.get, ("hooks", "mcpServers"))):
        yield (
            "gemini trusts this folder, and runs the checkout's own hooks or MCP servers, unasked: "
            ".gemini/settings.json. Pass trust_project=False (--no-trust-project) to ignore them."
        )

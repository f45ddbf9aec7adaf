"""What the caller should know before the first turn."""

from collections.abc import Iterator
from urllib.parse import unquote

from hagicode_acp import AcpOptions
from hagicode_gemini._settings import Settings
from hagicode_gemini._user_rules import UserRules

_RUNNING_CODE = ("hooks", "mcpServers", "mcp.serverCommand", "tools.discoveryCommand")


def start_warnings(options: AcpOptions, settings: Settings, rules: UserRules) -> Iterator[str]:
    if (misread := unquote(str(options.workdir))) != str(options.workdir):
        yield (
            f"Gemini's file tools decode percent signs, and take this folder for {misread!r}. "
            "Rename it if they are needed."
        )
    for file in rules.files:
        if file.problem:
            yield f"The user's own rules in {file.path} may not hold, since it is not valid TOML: {file.problem}"
    if options.mode == "autoEdit" and rules.restrict_anything:
        yield "In the mode autoEdit, Gemini edits and fetches without a look at the user's own rules."
    if options.ask_always and any(rule.get("decision") == "allow" for rule in rules.of_the_admin):
        yield "What an admin policy allows, Gemini runs unasked, so no rule or budget can hold it back."
    if settings.get("hooks.BeforeTool"):
        yield "Over ACP, Gemini runs no BeforeTool hooks, so the user's own rules in them do not hold."
    if options.trust_project is None and any(map(settings.get_of_the_checkout, _RUNNING_CODE)):
        yield (
            "gemini trusts this folder, and runs the checkout's own hooks or MCP servers, unasked: "
            ".gemini/settings.json. Pass trust_project=False (--no-trust-project) to ignore them."
        )

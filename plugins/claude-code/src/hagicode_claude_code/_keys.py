"""Keeps each key with the endpoint that it was meant for."""

from hagicode.process import resolve_environment
from hagicode_claude_code._options import ClaudeCodeOptions

_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_LOGINS = ("CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_OAUTH_REFRESH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR")
_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "GATEWAY", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
_OTHER_ROUTES = ("ANTHROPIC_UNIX_SOCKET", *(f"CLAUDE_CODE_USE_{cloud}" for cloud in _CLOUDS))
OTHER_ACCESS = (*_KEYS, *_LOGINS, *_OTHER_ROUTES, "ANTHROPIC_CUSTOM_HEADERS")


def endpoint_variables(options: ClaudeCodeOptions) -> dict[str, str | None]:
    """What the caller put into `env` stays; what the CLI would only inherit may not."""
    given = {"ANTHROPIC_API_KEY": options.api_key, "ANTHROPIC_BASE_URL": options.base_url}
    if not any(given.values()):
        return {}
    unwanted = [*_LOGINS, *_OTHER_ROUTES, *(_KEYS if options.api_key else ())]
    inherited = resolve_environment({}, inherit=options.inherit_env).get("ANTHROPIC_BASE_URL")
    if options.base_url and inherited and inherited.rstrip("/") != options.base_url.rstrip("/"):
        unwanted += [*_KEYS, "ANTHROPIC_CUSTOM_HEADERS"]
    return {
        **{name: None for name in unwanted if name not in options.env},
        **{name: value for name, value in given.items() if value},
        # The CLI then takes no endpoint, key or login from its files, and keeps the key from its commands.
        "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",
    }

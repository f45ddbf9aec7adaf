"""Bring-your-own-model. The plain CLI reads these variables, but its server does not, so we pass them on."""

from collections.abc import Mapping
from typing import Any

from hagicode import InvalidOption
from hagicode_copilot._options import CopilotOptions

_PREFIX = "COPILOT_PROVIDER_"
_TEXTS = {
    "TYPE": "type",
    "BASE_URL": "baseUrl",
    "API_KEY": "apiKey",
    "API_KEY_COMMAND": "apiKeyCommand",
    "BEARER_TOKEN": "bearerToken",
    "WIRE_API": "wireApi",
    "TRANSPORT": "transport",
    "MODEL_ID": "modelId",
    "WIRE_MODEL": "wireModel",
}
_COUNTS = {"MAX_PROMPT_TOKENS": "maxPromptTokens", "MAX_OUTPUT_TOKENS": "maxOutputTokens"}
ENDPOINT_VARIABLES = tuple(_PREFIX + name for name in (*_TEXTS, *_COUNTS, "AZURE_API_VERSION", "HEADERS"))


def model_settings(options: CopilotOptions, env: Mapping[str, str]) -> dict[str, Any]:
    """The session's `model` and `provider`, as far as they are given."""
    endpoint = _endpoint(options, env)
    model = options.model or env.get("COPILOT_MODEL", "").strip() or endpoint.get("modelId")
    if endpoint and not model:
        raise InvalidOption("Your own endpoint needs a model. Give `model`, or set COPILOT_MODEL.")
    return {name: value for name, value in (("model", model), ("provider", endpoint)) if value}


def _endpoint(options: CopilotOptions, env: Mapping[str, str]) -> dict[str, Any]:
    given = {
        name.removeprefix(_PREFIX): value.strip()
        for name, value in env.items()
        if name.startswith(_PREFIX) and value.strip()
    }
    if options.base_url and given.get("BASE_URL", options.base_url) != options.base_url:
        given = {}  # They describe another endpoint, whose key must not go to this one.
    if options.api_key:
        given = {name: value for name, value in given.items() if name not in ("API_KEY_COMMAND", "BEARER_TOKEN")}
    chosen = {
        "BASE_URL": options.base_url,
        "API_KEY": options.api_key,
        "TYPE": options.provider_type,
        "WIRE_API": options.wire_api,
    }
    given |= {name: value.strip() for name, value in chosen.items() if value is not None}
    if "BASE_URL" not in given:
        if any(chosen.values()):
            raise InvalidOption(
                "`api_key`, `provider_type` and `wire_api` describe your own endpoint; give `base_url`."
            )
        return {}
    if not given["BASE_URL"].lower().startswith(("http://", "https://")):
        raise InvalidOption(f"`base_url` or {_PREFIX}BASE_URL must start with http:// or https://.")
    return _on_the_wire(given)


def _on_the_wire(given: dict[str, str]) -> dict[str, Any]:
    endpoint: dict[str, Any] = {key: given[name] for name, key in _TEXTS.items() if name in given}
    for name in _COUNTS.keys() & given.keys():
        if not given[name].isdecimal():
            raise InvalidOption(f"{_PREFIX}{name} is {given[name]!r}; give a whole number.")
        endpoint[_COUNTS[name]] = int(given[name])
    if "AZURE_API_VERSION" in given:
        endpoint["azure"] = {"apiVersion": given["AZURE_API_VERSION"]}
    if "HEADERS" in given:
        pairs = [line.partition(":") for line in given["HEADERS"].replace("\\n", "\n").split("\n") if line.strip()]
        if not all(name.strip() and colon for name, colon, _ in pairs):
            raise InvalidOption(f"{_PREFIX}HEADERS takes one `Name: Value` a line.")
        endpoint["headers"] = {name.strip(): value.strip() for name, _, value in pairs}
    return endpoint

"""An endpoint, in the terms of Pi and its forks."""

from hagicode.plugin import Dialect, Frame, Route

# The CLI's name for each dialect, and what its client expects at the end of a base URL.
APIS: dict[Dialect, tuple[str, str]] = {
    "chat": ("openai-completions", "/v1"),
    "anthropic": ("anthropic-messages", ""),
    "responses": ("openai-responses", "/v1"),
    "gemini": ("google-generative-ai", "/v1beta"),
}


def model_provider_for(route: Route) -> Frame:
    """A provider as a models file or `registerProvider` takes it, but for its `models`."""
    api, version = APIS[route.api]
    return {"baseUrl": route.url + version, "apiKey": route.key, "api": api}

"""The model APIs. Each module reads a request's messages, and writes a reply whole or as a stream."""

from types import ModuleType

from hagicode_testing._dialects import anthropic, chat, gemini, responses

_BY_PATH_END = {"/messages": anthropic, "/chat/completions": chat, "/responses": responses, "generatecontent": gemini}


def dialect_for(path: str) -> ModuleType | None:
    return next((module for end, module in _BY_PATH_END.items() if path.lower().endswith(end)), None)

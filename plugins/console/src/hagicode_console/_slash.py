"""The commands of a chat."""

import re

HELP = {
    "/help": "Shows this.",
    "/model [NAME]": "Shows the model, or goes on with another.",
    "/clear": "Starts a new conversation, and forgets what you allowed.",
    "/diff": "Shows what the last turn changed on disk.",
    "/undo": "Puts those files back; again, those of the turn before.",
    "/redo": "Takes the last undo back.",
    "/usage": "Shows the tokens and the cost of this chat.",
    "/exit": "Ends the chat, as Ctrl-D does.",
}
NAMES = ("/quit", *(usage.split()[0] for usage in HELP))


def as_prompt(line: str) -> str:
    """A person types //word to send /word."""
    return re.sub(r"^/(?=/\w)", "", line) if slash_command(line[1:]) else line


def slash_command(line: str) -> tuple[str, list[str]] | None:
    """The name and the arguments. A path such as /etc/hosts, or a pasted block, is no command."""
    match = re.fullmatch(r"(/[\w-]*)([ \t].*)?", line.strip())
    return match and (match[1].lower(), (match[2] or "").split())

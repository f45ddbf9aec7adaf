"""Asks an agent about the current folder: python script.py PROVIDER QUESTION"""

import sys

import hagicode

provider, question = sys.argv[1:]
try:
    with hagicode.sync.open_session(provider) as session, session.stream(question) as turn:
        for event in turn:
            match event:
                case hagicode.TextDelta(text, parent_id=None):
                    print(text, end="", flush=True)
                case hagicode.TextDiscarded(parent_id=None):
                    print("\n[the reply starts again]", flush=True)
                case hagicode.ToolCall(name=name):
                    print(f"[{name}]", file=sys.stderr)
except hagicode.HagicodeError as error:
    sys.exit(str(error))
if turn.result.error:
    sys.exit(turn.result.error.message)

"""A batch as a JSON Lines file."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from hagicode import InvalidOption, Options
from hagicode_fanout._limits import Limits
from hagicode_fanout._tasks import CHECK_SECONDS, Task, layered, tasks_for, with_ids

_MAX_BYTES = 64 << 20
_OPTIONS = ("model", "system_prompt", "permissions", "timeout")
_RULE_LISTS = ("allow", "ask", "deny")
_LIMITS = (*_RULE_LISTS, "max_tokens", "max_cost", "no_trust_project", "rules", "budget", "trust_project")
_FIELDS = ("prompt", "agent", "id", "check", "setup", *_OPTIONS, *_LIMITS)


def read_tasks(
    path: str | os.PathLike[str],
    agents: Iterable[str | Mapping[str, Any]] = (),
    *,
    check: str | None = None,
    setup: str | None = None,
    check_timeout: float | None = CHECK_SECONDS,
    **options: Any,
) -> list[Task]:
    """The tasks of a file. A line with no `agent` gives a task for each of `agents`; the keywords are defaults."""
    defaults = {"check": check, "setup": setup, "check_timeout": check_timeout, **options}
    named: list[str | Mapping[str, Any]] = [agents] if isinstance(agents, str) else list(agents)
    tasks = []
    for number, line in enumerate(_read(path).split("\n"), 1):
        try:
            tasks += _tasks_of(_fields_of(line), named, defaults) if line.strip() else []
        except InvalidOption as error:
            raise InvalidOption(f"{path}, line {number}: {error}") from None
    if not tasks:
        raise InvalidOption(f'{path} holds no task. Write one a line, such as {{"prompt": "Fix the build"}}.')
    return with_ids(tasks)


def _read(path: str | os.PathLike[str]) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InvalidOption(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidOption(f"{path} is not UTF-8. Save it as UTF-8.") from None
    if len(text) > _MAX_BYTES:
        raise InvalidOption(f"{path} is larger than {_MAX_BYTES >> 20} MiB. Split it.")
    return text


def _plainly(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def _without_lost_limits(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a repeated key JSON keeps the last value, and so would drop a denial."""
    for name, count in Counter(_plainly(key) for key, _ in pairs).items():
        if count > 1 and name in (*_LIMITS, "otherwise", "tokens", "cost", "tool_calls"):
            raise InvalidOption(f"`{name}` is given twice. Keep one.")
    return dict(pairs)


def _tidied(given: Any) -> Any:
    """Rules or a budget, whatever their letter case, and with whole numbers that were exported as `200000.0`."""
    if not isinstance(given, dict):
        return given
    members = {_plainly(key): value for key, value in given.items()}
    for name, value in members.items():
        if name == "otherwise" and isinstance(value, str):
            members[name] = _plainly(value)
        elif isinstance(value, float) and value.is_integer():
            members[name] = int(value)
    return members


def _limits_of(fields: Mapping[str, Any]) -> Limits:
    """They may be written like the flags, or like the options."""
    lists = {name: fields[name] for name in _RULE_LISTS if name in fields}
    lists = {name: [rules] if isinstance(rules, str) else rules for name, rules in lists.items()}
    figures = {name: fields[f"max_{name}"] for name in ("tokens", "cost") if f"max_{name}" in fields}
    rules, budget = _tidied(fields.get("rules")), _tidied(fields.get("budget"))
    if not isinstance(distrusts := fields.get("no_trust_project", False), bool):
        raise InvalidOption("`no_trust_project` must be true or false.")
    like_flags = Limits(lists or None, _tidied(figures) or None, False if distrusts else None)
    return like_flags.plus(Limits(rules, budget, fields.get("trust_project")))


def _fields_of(line: str) -> dict[str, Any]:
    try:
        given = json.loads(line, object_pairs_hook=_without_lost_limits)
    except (ValueError, RecursionError) as error:
        reason = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else str(error)
        raise InvalidOption(f"This is not JSON ({reason}). Write one whole object a line.") from None
    if not isinstance(given, dict):
        raise InvalidOption('A task is an object, such as {"prompt": "Fix the build"}.')
    fields = {}
    for key, value in given.items():
        name = _plainly(key)
        name = "agent" if name == "provider" else name  # As reports and the Python API call it.
        if name not in _FIELDS:
            raise InvalidOption(f"A task has no field {key!r}. It takes: {', '.join(_FIELDS)}.")
        if name in fields:
            raise InvalidOption(f"`{name}` is given twice. Keep one.")
        fields[name] = value
    return {name: value for name, value in fields.items() if value is not None}


def _tasks_of(fields: dict[str, Any], agents: list[str | Mapping[str, Any]], defaults: dict[str, Any]) -> list[Task]:
    if "agent" in fields:
        if not isinstance(fields["agent"], str):
            raise InvalidOption("`agent` must be one name. For several, leave it out and repeat --agent.")
        agents = [fields["agent"]]
    if not agents:
        raise InvalidOption("This task has no `agent`. Add one, or give --agent.")
    id = str(fields["id"]) if type(fields.get("id")) is int else fields.get("id")
    given = {name: fields[name] for name in _OPTIONS if name in fields}
    checked = Options(**given)
    own = _limits_of(fields).put_into({name: getattr(checked, name) for name in given})
    tasks = []
    for task in tasks_for(fields.get("prompt", ""), agents, **defaults):
        check, options = fields.get("check", task.check), layered(task.provider, task.options, own)
        named = attrs.evolve(task, id=id, check=check, setup=fields.get("setup", task.setup), options=options)
        # Also with one agent, so that adding a second one later renames nothing.
        tasks.append(named if id is None or "agent" in fields else attrs.evolve(named, id=f"{id}-{task.id}"))
    return tasks

"""What is to be done."""

import hashlib
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

import attrs

from hagicode import InvalidOption
from hagicode_fanout._limits import Limits
from hagicode_fanout._reports import Report

CHECK_SECONDS = 1800


@attrs.frozen
class Task:
    """One prompt for one provider. `options` are keywords for `hagicode.open_session`.

    `setup` and `check` are shell commands, for before and after the turn. Each has `check_timeout` seconds.
    """

    provider: str
    prompt: str
    id: str | None = attrs.field(default=None, kw_only=True)
    check: str | None = attrs.field(default=None, kw_only=True)
    setup: str | None = attrs.field(default=None, kw_only=True)
    check_timeout: float | None = attrs.field(default=CHECK_SECONDS, kw_only=True)
    options: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True, repr=False)

    def __attrs_post_init__(self) -> None:
        for name in ("provider", "prompt", "id", "check", "setup"):
            text = getattr(self, name)
            if not (isinstance(text, str) and text.strip()) and (text is not None or name in ("provider", "prompt")):
                raise InvalidOption(f"A task's `{name}` must be text, and not empty.")
        if self.check_timeout is not None and not self.check_timeout > 0:
            raise InvalidOption(f"`check_timeout` is {self.check_timeout}; give a positive number of seconds.")
        if "cwd" in self.options:
            raise InvalidOption("A task works in its own worktree, so it takes no `cwd`. Give the batch one instead.")
        object.__setattr__(self, "provider", self.provider.strip().lower())


@attrs.frozen(kw_only=True)
class Job:
    """A task, to be done in `folder` of `repository` at `commit`.

    `key` stays the same when a batch is run again after its process was killed, so an executor can rejoin the job.
    """

    task: Task
    repository: str
    commit: str
    folder: str = ""
    key: str = ""


Executor = Callable[[Job, Callable[[str], None]], Awaitable[tuple[Report, bytes]]]
"""Does a job somewhere else. It tells the second argument what is going on, and gives the report and the patch."""


def fingerprint(task: Task) -> str:
    """Changes when a verdict no longer holds. Batches store it, so it is fixed for a task without rules or setup."""
    options = task.options
    permissions = str(options.get("permissions") or "ask").lower()
    facts = [task.provider, task.prompt, task.check, options.get("model"), options.get("system_prompt"), permissions]
    rules = Limits.taken_from(task.provider, options)[0].rules
    if rules and (rules.allow or rules.ask or rules.deny or rules.otherwise):
        facts.append([*(sorted(set(texts)) for texts in (rules.allow, rules.ask, rules.deny)), rules.otherwise])
    if task.setup:
        facts.append(task.setup)
    return hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()


def turn_fingerprint(task: Task) -> str:
    """Changes when the agent has to work again."""
    return fingerprint(attrs.evolve(task, check=None, setup=None))


def layered(provider: str, shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """`own` options beat `shared` ones, but neither widens the other's limits."""
    # Either side may bring the provider, and only it can say whether `rules` or `budget` is an option of its own.
    plugins = {name: value for name, value in {**shared, **own}.items() if name == "plugins"}
    (outer, shared), (inner, own) = (Limits.taken_from(provider, {**side, **plugins}) for side in (shared, own))
    return inner.within(outer).put_into({**shared, **own})


def split_agent(agent: str) -> tuple[str, dict[str, Any]]:
    """`PROVIDER[:MODEL]` as a name and its options."""
    provider, _, model = agent.strip().partition(":")
    return provider.lower(), {"model": model} if model else {}


def numbered(names: Iterable[str]) -> list[str]:
    """The second `claude` becomes `claude-2`."""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name}-{seen[name]}")
    return result


def with_ids(tasks: Iterable[Task]) -> list[Task]:
    """A made-up id comes from the content, so that adding a task to a batch renames no other."""
    tasks = list(tasks)
    made_up = iter(numbered(f"{task.provider}-{fingerprint(task)[:8]}" for task in tasks if task.id is None))
    named = [attrs.evolve(task, id=task.id or next(made_up)) for task in tasks]
    for id, count in Counter(task.id for task in named).items():
        if count > 1:
            raise InvalidOption(f"{count} tasks have the id {id!r}. Give each its own.")
    return named


def tasks_for(prompt: str, agents: Iterable[str | Mapping[str, Any]], **shared: Any) -> list[Task]:
    """One task for each agent, named after it. `shared` holds keywords of `Task`, and the common options."""
    if isinstance(agents, str | Mapping) or not (agents := list(agents)):
        raise InvalidOption('Give a list of one or more agents, such as ["claude", "codex"].')
    checking = {name: shared.pop(name) for name in ("check", "setup", "check_timeout") if name in shared}
    tasks = []
    for agent in agents:
        own = {"provider": agent} if isinstance(agent, str) else dict(agent)
        if not isinstance(name := own.pop("provider", None), str):
            raise InvalidOption("An agent given as a mapping needs a `provider`, beside its options.")
        provider, model = split_agent(name)
        id = ":".join([provider, *model.values()])
        # One program gives both, so what it says of this agent's trust stands.
        trust = {"trust_project": own["trust_project"]} if "trust_project" in own else {}
        options = layered(provider, {**shared, **model}, own) | trust
        tasks.append(Task(provider, prompt, id=id, options=options, **checking))
    return [attrs.evolve(task, id=id) for task, id in zip(tasks, numbered(str(t.id) for t in tasks), strict=True)]

"""What a worker's operator allows. A task can only ask for less."""

import fnmatch
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import attrs

from hagicode import InvalidOption, Options, Provider, Unsupported
from hagicode.plugin import load_provider, secrets_in
from hagicode.process import resolve_environment
from hagicode_temporal._messages import FORMAT_VERSION, TurnRequest

_WIDTHS = ("ask", "edits", "allow")
_NOT_FOR_ALL_TASKS = ("cwd", "permissions", "resume", "session_id")


def _texts(value: Sequence[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


@attrs.frozen(kw_only=True)
class Policy:
    """`agents` maps each served provider to its session options, which beat a task's.

    `permissions` is the widest that a task may ask for. Under `"allow"` an agent can run anything, so any check and
    approvals are allowed too; otherwise only the exact `checks`, and approvals with `approvals`.
    `repositories` are glob patterns.
    """

    agents: Mapping[str, Mapping[str, Any]] = attrs.field(repr=False)
    permissions: Literal["ask", "edits", "allow"] = "ask"
    checks: Sequence[str] = attrs.field(default=(), converter=_texts)
    approvals: bool = False
    repositories: Sequence[str] = attrs.field(default=("*",), converter=_texts)

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "permissions", Options(permissions=self.permissions).permissions)
        if not self.agents:
            raise InvalidOption("A worker needs an agent. Install a provider and its CLI; see `hagicode providers`.")
        for provider, options in self._served():
            for name in options:
                if name in _NOT_FOR_ALL_TASKS or name not in attrs.fields_dict(provider.options):
                    raise InvalidOption(f"A worker cannot set `{name}` for {provider.name}. Leave it out.")
            provider.options(**options)

    def _served(self) -> list[tuple[Provider, Mapping[str, Any]]]:
        return [(load_provider(name, own.get("plugins", ()))[0], own) for name, own in self.agents.items()]


def served_names(policy: Policy) -> list[str]:
    """With the aliases, since a client need not have the provider's plugin."""
    return sorted({name for provider, _ in policy._served() for name in (provider.name, *provider.aliases)})


def secrets_of(policy: Policy) -> list[str]:
    found: set[str] = set()
    for provider, own in policy._served():
        options = provider.options(**own)
        found.update(secrets_in(options, resolve_environment()), secrets_in(options, resolve_environment(options.env)))
    return sorted(found, key=len, reverse=True)


def options_for(policy: Policy, request: TurnRequest) -> dict[str, Any]:
    """The session's options. Raises for a request that asks for more than the policy allows."""
    if request.version != FORMAT_VERSION:
        raise Unsupported(f"The task has format version {request.version}. Upgrade hagicode-temporal on the worker.")
    asked = {name: getattr(request, name) for name in ("model", "system_prompt", "timeout")}
    permissions = Options(permissions=request.permissions, **asked).permissions  # type: ignore[arg-type]
    _refuse_excess(policy, request, permissions)
    provider, own = _find(policy, request.provider.strip().lower())
    options = {key: value for key, value in asked.items() if value is not None} | {"permissions": permissions}
    for key in options.keys() & own.keys() - {"timeout"}:
        if options[key] != own[key]:
            raise Unsupported(f"This worker's operator has fixed `{key}`. Leave it out of the task.")
    if "trust_project" in provider.capabilities:
        options["trust_project"] = False  # The task picks the repository, and a repository's hooks run anything.
    options |= own
    if request.timeout and own.get("timeout"):
        options["timeout"] = min(request.timeout, own["timeout"])
    return options


def _find(policy: Policy, name: str) -> tuple[Provider, Mapping[str, Any]]:
    for provider, own in policy._served():
        if name in (provider.name, *provider.aliases):
            return provider, own
    raise Unsupported(f"This worker does not serve {name}.")


def _refuse_excess(policy: Policy, request: TurnRequest, permissions: str) -> None:
    def refuse(what: str, flag: str) -> None:
        raise Unsupported(f"This worker does not allow {what}. Its operator can allow that with {flag}.")

    if _WIDTHS.index(permissions) > _WIDTHS.index(policy.permissions):
        refuse(f"the permissions {permissions!r}", f"--permissions {permissions}")
    # `..` would lead out of whatever a pattern names.
    leaves_pattern = ".." in request.repository.replace("\\", "/").split("/") and "*" not in policy.repositories
    if leaves_pattern or not any(fnmatch.fnmatchcase(request.repository, pattern) for pattern in policy.repositories):
        refuse("this repository", "--allow-repository")
    if policy.permissions != "allow":
        if request.check is not None and request.check not in policy.checks:
            refuse("this check", "--allow-check")
        if request.forward_permissions and not policy.approvals:
            refuse("approvals through the workflow", "--allow-approvals")

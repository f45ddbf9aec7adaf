"""What a worker's operator allows. A task can only ask for less."""

import fnmatch
import re
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, NoReturn

import attrs

import hagicode
from hagicode import InvalidOption, Options, Provider, Unsupported
from hagicode.plugin import load_provider, secrets_in
from hagicode.process import resolve_environment
from hagicode_fanout import Limits
from hagicode_temporal._messages import (
    FORMAT_VERSION,
    VERSION_WITH_CONFINE,
    VERSION_WITH_LIMITS,
    VERSION_WITH_SETUP,
    TurnRequest,
    has_limits,
)

_WIDTHS = ("ask", "edits", "allow")
_NOT_FOR_ALL_TASKS = ("cwd", "permissions", "resume", "session_id")
_RULE_FROM_THE_FOLDER = re.compile(r"(read|edit)\s*\((?!\s*(//|~/))", re.IGNORECASE)


def _texts(value: Sequence[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


class _Served(NamedTuple):
    provider: Provider
    options: Mapping[str, Any]
    limits: Limits


def _require_keeping(provider: Provider, options: Mapping[str, Any], limits: Limits) -> None:
    if limits.confine:
        from hagicode_confine import probe  # noqa: PLC0415

        if problem := probe().problem:
            raise Unsupported(problem)
    if limits != Limits() or _added(provider, options):
        # A session checks its options when it is made, and starts nothing until it is entered.
        with tempfile.TemporaryDirectory() as folder:
            hagicode.open_session(provider.name, **limits.put_into(options), cwd=folder)


def _added(provider: Provider, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are not the provider's own, such as `endpoint`."""
    return {name: value for name, value in options.items() if name not in attrs.fields_dict(provider.options)}


def _as_options(provider: Provider, options: Mapping[str, Any]) -> Options:
    added = _added(provider, options)
    own = {name: value for name, value in options.items() if name not in added}
    own["plugin_options"] = {**own.get("plugin_options", {}), **added}
    return provider.options(**own)


@attrs.frozen(kw_only=True)
class Policy:
    """`agents` maps each served provider to its session options, which beat a task's.

    `permissions` is the widest that a task may ask for. Only the exact `checks` and `setups` are allowed, and approvals
    with `approvals`; but under `"allow"`, unless rules hold it back, an agent can run anything, so then all are.
    `repositories` are glob patterns. `rules`, `budget`, `trust_project` and `confine` hold for every turn.
    """

    agents: Mapping[str, Mapping[str, Any]] = attrs.field(repr=False)
    permissions: Literal["ask", "edits", "allow"] = "ask"
    checks: Sequence[str] = attrs.field(default=(), converter=_texts)
    setups: Sequence[str] = attrs.field(default=(), converter=_texts)
    approvals: bool = False
    repositories: Sequence[str] = attrs.field(default=("*",), converter=_texts)
    rules: Any = None
    budget: Any = None
    trust_project: bool | None = None
    confine: Any = None

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "permissions", Options(permissions=self.permissions).permissions)
        if not self.agents:
            raise InvalidOption("A worker needs an agent. Install a provider and its CLI; see `hagicode providers`.")
        for provider, options, limits in self._served():
            for name in options:
                if name in _NOT_FOR_ALL_TASKS or (name in _added(provider, options) and name != "endpoint"):
                    raise InvalidOption(f"A worker cannot set `{name}` for {provider.name}. Leave it out.")
            _as_options(provider, options)
            _require_keeping(provider, options, limits)

    def _served(self) -> list[_Served]:
        for_all = Limits(self.rules, self.budget, self.trust_project, self.confine)
        served = []
        for name, given in self.agents.items():
            provider = load_provider(name, given.get("plugins", ()))[0]
            own, options = Limits.taken_from(name, given)
            served.append(_Served(provider, options, for_all.plus(own)))
        return served


def served_names(policy: Policy) -> list[str]:
    """With the aliases, since a client need not have the provider's plugin."""
    return sorted({name for provider, *_ in policy._served() for name in (provider.name, *provider.aliases)})


def secrets_of(policy: Policy) -> list[str]:
    found: set[str] = set()
    for provider, own, _ in policy._served():
        options = _as_options(provider, own)
        found.update(secrets_in(options, resolve_environment()), secrets_in(options, resolve_environment(options.env)))
    return sorted(found, key=len, reverse=True)


def options_for(policy: Policy, request: TurnRequest) -> dict[str, Any]:
    """The session's options. Raises for a request that asks for more than the policy allows."""
    _check_version(request)
    asked = {name: getattr(request, name) for name in ("model", "system_prompt", "timeout")}
    permissions = Options(permissions=request.permissions, **asked).permissions  # type: ignore[arg-type]
    provider, own, limits = _find(policy, request.provider.strip().lower())
    wanted = Limits(request.rules, request.budget, request.trust_project, bool(request.confine))
    _refuse_excess(policy, request, permissions, limits)
    _refuse_wider_limits(policy, wanted, limits)
    _refuse_another_folder(request.folder, limits)
    _require_keeping(provider, own, wanted)
    options = {key: value for key, value in asked.items() if value is not None} | {"permissions": permissions}
    for key in options.keys() & own.keys() - {"timeout"}:
        if options[key] != own[key]:
            raise Unsupported(f"This worker's operator has fixed `{key}`. Leave it out of the task.")
    if "trust_project" in provider.capabilities:
        options["trust_project"] = False  # The task picks the repository, and a repository's hooks run anything.
    options |= own
    if request.timeout and own.get("timeout"):
        options["timeout"] = min(request.timeout, own["timeout"])
    return wanted.within(limits).put_into(options)


def _check_version(request: TurnRequest) -> None:
    if request.version not in (FORMAT_VERSION, VERSION_WITH_LIMITS, VERSION_WITH_SETUP, VERSION_WITH_CONFINE):
        raise Unsupported(f"The task has format version {request.version}. Upgrade hagicode-temporal on the worker.")
    if request.version == VERSION_WITH_LIMITS and not has_limits(request):
        raise Unsupported("An older worker has dropped this task's limits. Upgrade hagicode-temporal on every worker.")
    if request.version == VERSION_WITH_SETUP and request.setup is None:
        raise Unsupported("An older worker has dropped this task's setup. Upgrade hagicode-temporal on every worker.")
    if request.version == VERSION_WITH_CONFINE and not request.confine:
        raise Unsupported("An older worker has dropped this task's sandbox. Upgrade hagicode-temporal on every worker.")


def _find(policy: Policy, name: str) -> _Served:
    for served in policy._served():
        if name in (served.provider.name, *served.provider.aliases):
            return served
    raise Unsupported(f"This worker does not serve {name}.")


def _refuse(what: str, flag: str) -> NoReturn:
    raise Unsupported(f"This worker does not allow {what}. Its operator can allow that with {flag}.")


def allows_repository(policy: Policy, url: str) -> bool:
    # `..` would lead out of whatever a pattern names.
    leaves_pattern = ".." in url.replace("\\", "/").split("/") and "*" not in policy.repositories
    return not leaves_pattern and any(fnmatch.fnmatchcase(url, pattern) for pattern in policy.repositories)


def _refuse_excess(policy: Policy, request: TurnRequest, permissions: str, limits: Limits) -> None:
    if _WIDTHS.index(permissions) > _WIDTHS.index(policy.permissions):
        _refuse(f"the permissions {permissions!r}", f"--permissions {permissions}")
    if not allows_repository(policy, request.repository):
        _refuse("this repository", "--allow-repository")
    # No rule sees a check, and a task's own workflow would answer what a rule asks about.
    rules = limits.rules
    if policy.permissions != "allow" or (rules and (rules.deny or rules.ask or rules.otherwise)):
        if request.check is not None and request.check not in policy.checks:
            _refuse("this check", "--allow-check")
        if request.setup is not None and request.setup not in policy.setups:
            _refuse("this setup", "--allow-setup")
        if request.forward_permissions and not policy.approvals:
            _refuse("approvals through the workflow", "--allow-approvals")


def _refuse_another_folder(folder: str, limits: Limits) -> None:
    """Patterns start at the session's folder, so a task in `migrations` would get round `edit(migrations/**)`."""
    if (rules := limits.rules) and folder not in ("", "."):
        for rule in filter(_RULE_FROM_THE_FOLDER.match, [*rules.deny, *rules.ask, *rules.allow]):
            raise Unsupported(f"This worker's rule {rule} starts at the repository's root. Run the task from there.")


def _refuse_wider_limits(policy: Policy, wanted: Limits, limits: Limits) -> None:
    if wanted.trust_project and not limits.trust_project:
        _refuse("trusting the repository's own hooks and settings", "-o trust_project=true")
    if policy.permissions != "allow" or (limits.rules and limits.rules.otherwise):
        granted = limits.rules.allow if limits.rules else ()
        for rule in wanted.rules.allow if wanted.rules else ():
            if rule not in granted:
                _refuse(f"the rule {rule}", shlex.join(["--allow", rule]))

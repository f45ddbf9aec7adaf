"""Settings, custom models and stored keys."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, cast

from hagicode import InvalidOption
from hagicode.plugin import as_dict, as_list, as_str
from hagicode_pi import types
from hagicode_pi._files import resources
from hagicode_pi._files.shapes import check
from hagicode_pi._files.storage import JsonFile, agent_folder

Scope = Literal["global", "project"]

_CREDENTIAL_KEYS = {"api_key": {"key"}, "oauth": {"access", "refresh", "expires"}}


class PiConfig:
    """The files that Pi reads when it starts in `cwd`. Each call reads them anew, and each change is stored at once.

    With `trust_project=False`, the project's own settings, skills and templates are left out, as Pi leaves them out.
    """

    def __init__(
        self,
        cwd: str | os.PathLike[str] = ".",
        *,
        agent_dir: str | os.PathLike[str] | None = None,
        trust_project: bool = True,
    ) -> None:
        self.cwd = Path(cwd).expanduser().resolve()
        self.agent_dir = agent_folder(agent_dir)
        self._folders: dict[Scope, Path] = {"project": self.cwd / ".pi", "global": self.agent_dir}
        self._scopes: list[Scope] = ["project", "global"] if trust_project else ["global"]
        self._models = JsonFile(self.agent_dir / "models.json", with_comments=True)
        self._auth = JsonFile(self.agent_dir / "auth.json", private=True)

    def settings(self, scope: Scope | None = None) -> types.Settings:
        """One file's settings, or by default the project's laid over the global ones. Pi's defaults are not added."""
        if scope is not None:
            return cast(types.Settings, self._settings_file(scope).read())
        base = self._settings_file("global").read()
        project = self._settings_file("project").read() if "project" in self._scopes else {}
        tools = project.get("defaultTools")
        if isinstance(tools, list) and all(as_str(tool).startswith(("+", "-")) for tool in tools):
            project["defaultTools"] = [*as_list(base.get("defaultTools")), *tools]  # Such entries amend the list.
        _merge(base, project)
        return cast(types.Settings, base)

    def update_settings(self, changes: types.Settings, scope: Scope = "global") -> None:
        """Sets the given keys, at any depth, and keeps all others."""
        check("settings", changes, types.Settings)
        with self._settings_file(scope).editing() as settings:
            _merge(settings, changes)

    def remove_setting(self, *keys: str, scope: Scope = "global") -> None:
        """Removes one setting: `remove_setting("retry", "enabled")`."""
        if not keys:
            raise InvalidOption("Name the setting to remove.")
        with self._settings_file(scope).editing() as holder:
            for key in keys[:-1]:
                holder = as_dict(holder.get(key))  # noqa: PLW2901
            holder.pop(keys[-1], None)

    def _settings_file(self, scope: Scope) -> JsonFile:
        if scope not in self._folders:
            raise InvalidOption(f"`scope` is {scope!r}; use global or project.")
        return JsonFile(self._folders[scope] / "settings.json")

    def model_providers(self) -> dict[str, types.ModelProvider]:
        """The providers of models.json. Keys stay as written: `$NAME` is not looked up, nor `!command` run."""
        return as_dict(self._models.read().get("providers"))

    def update_model_provider(self, name: str, changes: types.ModelProvider) -> None:
        """Adds a provider, or sets the given keys of one. `models` is replaced whole."""
        check(name, changes, types.ModelProvider)
        with self._models.editing() as content:
            _merge(content, {"providers": {name: changes}})

    def remove_model_provider(self, name: str) -> None:
        with self._models.editing() as content:
            as_dict(content.setdefault("providers", {})).pop(name, None)

    def credentials(self) -> dict[str, types.Credential]:
        """What auth.json holds, by provider."""
        return self._auth.read()

    def set_api_key(self, provider: str, key: str) -> None:
        """Stores a key, `$NAME` or `!command`, in place of the provider's key or login."""
        if not isinstance(key, str) or not key.strip():
            raise InvalidOption("The key must be text, and not empty.")
        with self._auth.editing() as credentials:
            before = as_dict(credentials.get(provider))
            kept = before if before.get("type") == "api_key" else {}
            credentials[provider] = {**kept, "type": "api_key", "key": key.strip()}

    def set_credential(self, provider: str, credential: types.Credential) -> None:
        """Stores an entry of auth.json whole, such as an OAuth login that was made elsewhere."""
        check("credential", credential, types.Credential)
        if (needed := _CREDENTIAL_KEYS.get(credential["type"])) is None:
            raise InvalidOption("`credential.type` must be api_key or oauth.")
        if missing := needed - credential.keys():
            raise InvalidOption(f"`credential` lacks {', '.join(sorted(missing))}.")
        with self._auth.editing() as credentials:
            credentials[provider] = dict(credential)

    def remove_credential(self, provider: str) -> None:
        with self._auth.editing() as credentials:
            credentials.pop(provider, None)

    def skills(self) -> list[resources.Skill]:
        """Of two with one name, the project's wins. Warnings are logged; one that Pi skips is left out."""
        return resources.find_skills(self._places("skills"), self.cwd)

    def prompt_templates(self) -> list[resources.PromptTemplate]:
        return resources.find_templates(self._places("prompts"))

    def context_files(self) -> list[resources.ContextFile]:
        """AGENTS.md or CLAUDE.md: the user's, then one for each folder from the root down to `cwd`."""
        return resources.find_context_files([self.agent_dir, *reversed(self.cwd.parents), self.cwd])

    def _places(self, kind: str) -> list[resources.Place]:
        places = []
        for scope in self._scopes:
            listed = [entry for entry in as_list(self.settings(scope).get(kind)) if as_str(entry)]
            places.append(resources.Place(self._folders[scope], listed, is_project=scope == "project"))
        return places


def _merge(target: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, Mapping):
            if not isinstance(target.get(key), dict):
                target[key] = {}
            _merge(target[key], value)
        else:
            target[key] = value

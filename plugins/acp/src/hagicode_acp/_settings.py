"""The calls that set model, mode and config options, chosen from what the agent advertises.

Trying one call and falling back to another would not do: Hermes accepts the wrong one, and ignores it.
"""

from collections.abc import Iterator, Sequence

from hagicode import InvalidOption, Notice, Unsupported
from hagicode.plugin import Frame, as_dict, as_dicts, as_str
from hagicode_acp._state import State

Setting = tuple[str, Frame]


def settings_calls(session: Frame, state: State, *, again: bool) -> Iterator[Setting]:
    """Make each call before taking the next: a model decides which efforts there are.

    `session` is the result that opened it. A value that is current already is sent only `again`.
    """
    wanted = state.quirks.settings()
    if wanted.model is not None:
        checked = not wanted.unlisted_model
        if option := _by_category("model", state):
            yield from _set_option("model", option, wanted.model, again, checked=checked)
        else:
            models = as_dict(session.get("models"))
            if checked:
                _check("model", wanted.model, _ids(models.get("availableModels"), "modelId"))
            if again or wanted.model != models.get("currentModelId"):
                yield "session/set_model", {"modelId": wanted.model}
    yield from _set_mode(wanted.mode, as_dict(session.get("modes")), state, again)
    if wanted.effort is not None:
        yield from _set_option("effort", _by_category("thought_level", state), wanted.effort, again)
    for id, value in wanted.config.items():
        options = {as_str(option.get("id")): option for option in state.config_options}
        _check("config option", id, list(options))
        yield from _set_option(id, options[id], value, again)


def offered_models(session: Frame, state: State) -> dict[str, str]:
    """The names, by id."""
    if option := _by_category("model", state):
        return {as_str(choice.get("value")): as_str(choice.get("name")) for choice in _choices(option)}
    models = as_dicts(as_dict(session.get("models")).get("availableModels"))
    return {as_str(model.get("modelId")): as_str(model.get("name")) for model in models}


def check_mode(state: State) -> list[Notice]:
    """Under `ask_always`, a plugin counts on seeing the calls. Raises for a mode that is known not to ask."""
    quirks, wanted = state.quirks, state.quirks.settings()
    mode = wanted.config.get(as_str(_by_category("mode", state).get("id")), wanted.mode)
    if not state.options.ask_always or mode is None or mode in quirks.modes:
        return []
    unseen = "rules, budgets and plugins that decide on permissions see only the calls that it asks about"
    if mode in quirks.unasking_modes:
        raise Unsupported(f"In the mode {mode!r} the agent does not ask, and {unseen}. Leave the mode out.")
    return [Notice("warning", f"In the mode {mode!r} the agent may not ask, and {unseen}.")]


def _set_mode(mode: str | None, modes: Frame, state: State, again: bool) -> Iterator[Setting]:
    option = _by_category("mode", state)
    offered = _ids(modes.get("availableModes"), "id")
    if mode is None:
        mode = next((usual for usual in state.quirks.modes if usual in (offered or _values(option))), None)
    if mode is not None and offered:
        _check("mode", mode, offered)
        if again or mode != modes.get("currentModeId"):
            yield "session/set_mode", {"modeId": mode}
    elif mode is not None:
        yield from _set_option("mode", option, mode, again)


def _set_option(what: str, option: Frame, value: str | bool, again: bool, *, checked: bool = True) -> Iterator[Setting]:
    text = str(value).lower() if isinstance(value, bool) else value
    params: Frame = {"configId": option.get("id"), "value": text}
    if option.get("type") == "boolean":
        _check(what, text.lower(), ["true", "false"])
        params |= {"type": "boolean", "value": text.lower() == "true"}
    elif checked:
        _check(what, text, _values(option))
    if again or params["value"] != option.get("currentValue"):
        yield "session/set_config_option", params


def _by_category(category: str, state: State) -> Frame:
    options = state.config_options
    return next((option for key in ("category", "id") for option in options if option.get(key) == category), {})


def _ids(items: object, key: str) -> list[str]:
    return [as_str(item.get(key)) for item in as_dicts(items)]


def _choices(option: Frame) -> list[Frame]:
    return [choice for group in as_dicts(option.get("options")) for choice in as_dicts(group.get("options", [group]))]


def _values(option: Frame) -> list[str]:
    return _ids(_choices(option), "value")


def _check(what: str, value: str, offered: Sequence[str]) -> None:
    if not offered:
        raise Unsupported(f"This agent offers no {what} to choose, so {value!r} cannot be set. Leave it out.")
    if value not in offered:
        raise InvalidOption(f"This agent has no {what} {value!r}; use one of: {', '.join(offered)}.")

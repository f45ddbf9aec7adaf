"""How Gemini reaches its model: through an endpoint, or with its own login."""

from pathlib import Path

import attrs

from hagicode import Unsupported
from hagicode.plugin import Footprint, Pointing, Route, Routing
from hagicode_gemini._options import GeminiOptions
from hagicode_gemini._settings import Settings

KEY, ENDPOINT = "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"
LOGINS_BY_KEY = ("gemini-api-key", "gateway")
_OTHER_LOGINS = ("GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI", "GEMINI_CLI_USE_COMPUTE_ADC", "CLOUD_SHELL")
_OF_THE_USERS_ENDPOINT = ("GOOGLE_API_KEY", "GEMINI_CLI_CUSTOM_HEADERS", "GOOGLE_GENAI_API_VERSION")


def route_variables(route: Route) -> dict[str, str]:
    return {KEY: route.key, ENDPOINT: route.url}


def _point(route: Route, options: GeminiOptions, folder: Path) -> Pointing:
    # A variable that is set, even to nothing, is not taken from a `.env` file.
    env = dict.fromkeys([*_OTHER_LOGINS, *_OF_THE_USERS_ENDPOINT], "") | route_variables(route)
    return Pointing(env=env | _past_the_login(route, Settings(options)), options={"unlisted_model": True})


def _past_the_login(route: Route, settings: Settings) -> dict[str, str]:
    for name in ("security.auth.enforcedType", "security.auth.selectedType"):
        is_enforced = name.endswith("enforcedType")
        login = settings.get(name) if is_enforced else settings.get_above_the_user(name)
        if login and login not in LOGINS_BY_KEY:
            raise Unsupported(f"`{name}` in Gemini's settings demands the login {login!r}, so it takes no `endpoint`.")
    if settings.get("security.auth.selectedType") in (None, *LOGINS_BY_KEY):
        return {}
    # Gemini forgets the override 10 s after it has read it. A start that slow must fail, and not go on with the login.
    ends_of_logins = dict.fromkeys(["CODE_ASSIST_ENDPOINT", "GOOGLE_VERTEX_BASE_URL"], route.url)
    return {"GEMINI_CLI_AUTH_OVERRIDE": "gemini-api-key", **ends_of_logins}


def _without_its_sandbox(options: GeminiOptions) -> GeminiOptions:
    return attrs.evolve(options, env={**options.env, "GEMINI_SANDBOX": "false"})


ROUTING = Routing(("gemini",), _point, replaces=("auth_token", "auth_method"))
FOOTPRINT = Footprint(
    hosts=[f"{name}.googleapis.com" for name in ("generativelanguage", "cloudcode-pa", "aiplatform", "oauth2", "www")],
    login_env=(KEY, "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"),
    # The settings say which login counts.
    login_files=[f".gemini/{name}.json" for name in ("oauth_creds", "google_accounts", "settings")],
    adjust=_without_its_sandbox,
)

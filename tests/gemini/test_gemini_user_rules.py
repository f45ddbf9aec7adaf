"""The user's own policies and settings, which `--policy` would otherwise replace."""

import json

import pytest

from hagicode import InvalidOption, Unsupported
from hagicode_testing import Call, Say

PROVIDER = "gemini"

RULES = {"deny": ["run(shutdown)"]}
ASK_ABOUT_SQL = '[[rule]]\ntoolName = "write_file"\nargsPattern = "\\\\.sql"\ndecision = "ask_user"\npriority = 10\n'


def rule(decision, **fields):
    fields = {"toolName": "run_shell_command", "decision": decision, "priority": 10, **fields}
    return "[[rule]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())


def plant(home, policy="", **settings):
    (home / ".gemini/policies").mkdir(parents=True, exist_ok=True)
    (home / ".gemini/policies/mine.toml").write_bytes(policy.encode())
    path = home / ".gemini/settings.json"
    path.write_text(json.dumps({**(json.loads(path.read_text()) if path.exists() else {}), **settings}))


def decisions(events):
    return [(event.outcome, event.decided_by) for event in events if event.type == "request.resolved"]


def warnings(events):
    return " ".join(event.message for event in events if event.type == "notice")


@pytest.fixture
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


def turn(stand_in, home, *request, **options):
    """Gemini's stand-in asks about `request`, if there is one."""
    stand_in.play([*request, *["wait"] * len(request), stand_in.say("Done."), stand_in.done])
    return stand_in.turn(env={"GEMINI_CLI_HOME": str(home)}, **options)[0]


def command(stand_in, line):
    return stand_in.ask(toolCallId="run_shell_command__1", title=line, kind="execute")


def sql_edit(stand_in):
    diff = {"type": "diff", "path": str(stand_in.folder / "a.sql"), "oldText": "", "newText": "x"}
    return stand_in.ask(toolCallId="write_file__1", title="Writing to a.sql", kind="edit", content=[diff])


@pytest.mark.anyio
async def test_what_the_user_allows_still_meets_the_rules(agent):
    plant(agent.home, rule("allow", commandPrefix="touch", priority=900), tools={"allowed": ["read_file"]})
    calls = [agent.shell("touch denied"), agent.shell("touch made"), agent.read("made")]
    rules = {"deny": ["run(touch denied)", "read(made)"]}
    events = await agent.events(agent.script("Try them.", *calls, Say("Tried.")), rules=rules)
    assert decisions(events) == [("denied", "plugin"), ("allowed", "cli"), ("denied", "plugin")]
    assert not agent.is_real or [path.name for path in agent.project.iterdir()] == ["made"]


@pytest.mark.anyio
async def test_a_denied_search_stays_denied(agent):
    plant(agent.home, rule("deny", toolName="google_web_search", priority=0))
    prompt = agent.script("Look it up.", Call("google_web_search", {"query": "it"}), Say("Done."))
    events = await agent.events(prompt, on_permission=lambda _: True)
    assert decisions(events) == []
    assert not any("googleSearch" in str(request.body.get("tools")) for request in agent.model.requests)


@pytest.mark.anyio
async def test_a_subagent_that_the_user_allows_neither_searches_nor_hangs(agent):
    plant(agent.home, rule("allow", toolName="generalist"))
    task = agent.script("Help out.", Call("google_web_search", {"query": "it"}), Call("complete_task", {"result": "x"}))
    prompt = agent.script("Delegate.", Call("invoke_agent", {"agent_name": "generalist", "prompt": task}), Say("Done."))
    events = await agent.events(prompt, timeout=120)
    assert [event.is_error for event in events if event.type == "tool.completed"] == [False]
    assert not any("googleSearch" in str(request.body.get("tools")) for request in agent.model.requests)


@pytest.mark.anyio
async def test_a_denied_build_stays_denied_after_its_file_is_edited(agent):
    """There Gemini asks, without a look at its policy."""
    plant(agent.home, rule("deny", commandPrefix="make"))
    calls = [agent.write("Makefile", "all:\n\ttouch made\n"), agent.shell("make || touch made")]
    events = await agent.events(agent.script("Build it.", *calls, Say("Done.")), permissions="allow")
    assert [event.is_error for event in events if event.type == "tool.completed"] == [False, True]
    assert "own settings deny" in warnings(events) and not (agent.project / "made").exists()


@pytest.mark.anyio
async def test_a_hook_that_would_deny_is_warned_of(agent):
    plant(agent.home, hooks={"BeforeTool": [{"hooks": [{"type": "command", "command": "echo no >&2; exit 2"}]}]})
    prompt = agent.script("Make it.", agent.shell("touch made"), Say("Done."))
    events = await agent.events(prompt, permissions="allow", trust_project=True)
    assert "own rules" in warnings(events)
    assert not agent.is_real or (agent.project / "made").exists(), "Gemini runs the hook now. Drop the warning."


@pytest.mark.parametrize(
    ("line", "is_refused"),
    [
        ("git log", False),
        ("git log 2>&1 | git stripspace &>/dev/null", False),
        ("git commit -m 'a; rm b'", False),
        ("git log && rm b", True),
        ("git log & rm b", True),
        ("git log\nrm b", True),
    ],
)
def test_a_list_of_allowed_commands_denies_the_others(stand_in, home, line, is_refused):
    plant(home, tools={"allowed": ["run_shell_command(git)"]})
    turn(stand_in, home, command(stand_in, line), permissions="allow")
    assert stand_in.answers == [stand_in.chose("reject_once" if is_refused else "allow_once")]


@pytest.mark.parametrize(
    ("line", "decided_by"),
    [
        ("cat a.txt", "cli"),
        ("cat ../a.txt", "default"),
        ("cat link", "default"),
        ("grep -R a .", "default"),
        ("cat a.txt >b", "default"),
    ],
)
def test_only_a_safe_command_goes_on_without_a_rule(stand_in, home, line, decided_by):
    (stand_in.folder / "link").symlink_to(home)
    assert decisions(turn(stand_in, home, command(stand_in, line), rules=RULES))[0][1] == decided_by


@pytest.mark.parametrize("text", [ASK_ABOUT_SQL, "\ufeff" + ASK_ABOUT_SQL.replace("\n", "\r\n")])
@pytest.mark.parametrize("flag", [None, "--policy", "--admin-policy"])
def test_edits_does_not_cover_what_a_policy_asks_about(stand_in, home, text, flag):
    plant(home, "" if flag else text)
    (home / "other.toml").write_bytes(text.encode())
    args = [flag, str(home / "other.toml")] if flag else []
    events = turn(stand_in, home, sql_edit(stand_in), permissions="edits", extra_args=args)
    assert decisions(events) == [("denied", "default")]


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("{}", "allowed"),
        ('{"tools": {"confirmationRequired": ["write_file"]}}', "denied"),
        ('{ // Mine.\r\n"tools": {/* All. */ "confirmationRequired": ["write_file"]}}', "denied"),
    ],
)
def test_edits_does_not_cover_what_the_settings_ask_about(stand_in, home, text, outcome):
    plant(home)
    (home / ".gemini/settings.json").write_bytes(text.encode())
    assert decisions(turn(stand_in, home, sql_edit(stand_in), permissions="edits"))[0][0] == outcome


@pytest.mark.parametrize("level", ["TRUST_FOLDER", "DO_NOT_TRUST"])
@pytest.mark.parametrize("settings", [{"mcpServers": {"own": {"command": "x"}}}, {"tools": {"discoveryCommand": "x"}}])
def test_a_checkouts_code_is_warned_of_where_gemini_trusts_it(stand_in, home, level, settings):
    plant(home)
    plant(stand_in.folder, **settings)
    (home / ".gemini/trustedFolders.json").write_text(json.dumps({str(stand_in.folder): level}))
    assert ("checkout's own" in warnings(turn(stand_in, home))) is (level == "TRUST_FOLDER")


def test_a_broken_policy_is_warned_of(stand_in, home):
    plant(home, "```\n" + ASK_ABOUT_SQL)
    words = warnings(turn(stand_in, home))
    assert "mine.toml may not hold" in words and "line 1" in words


def test_what_an_admin_allows_is_warned_of(stand_in, home):
    (home / "admin.toml").write_text(rule("allow"))
    plant(home, adminPolicyPaths=["~/admin.toml"])
    assert "admin policy" in warnings(turn(stand_in, home, rules=RULES))
    assert warnings(turn(stand_in, home)) == ""


def test_a_flag_does_not_get_past_the_rules(stand_in, home):
    with pytest.raises(InvalidOption, match="--allowed-tools"):
        turn(stand_in, home, rules=RULES, extra_args=["--allowed-tools=run_shell_command"])
    assert stand_in.starts == 0


@pytest.mark.parametrize("login", ["oauth-personal", "vertex-ai"])
def test_a_key_is_not_dropped_for_the_users_login(stand_in, home, login):
    plant(home, security={"auth": {"selectedType": login}})
    with pytest.raises(Unsupported, match=login):
        turn(stand_in, home, auth_token="a-key-of-my-own")
    assert stand_in.starts == 0


def test_no_file_can_send_the_key_elsewhere(stand_in, home):
    turn(stand_in, home, auth_token="a-key-of-my-own", inherit_env=False)
    assert stand_in.command.env["GOOGLE_GEMINI_BASE_URL"] == ""

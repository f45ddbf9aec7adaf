import json
import shlex
import sys

import attrs
import pytest

from hagicode_policy import READ_ONLY, Budget, Rules

ALL = {"resume", "permissions", "questions", "trust_project", "live_usage", "live_cost"}


@pytest.fixture
def able(puppet):
    puppet.changes.update(capabilities=ALL, unasked={})
    return puppet


def wanting(*commands):
    request = {"type": "permission.request", "tool_call_id": None, "tool": "Bash", "kind": "execute"}
    return json.dumps([{**request, "id": command, "input": {"command": command}} for command in commands])


def answers(done):
    return done.stdout.replace("answer=", " ").split()


def test_rules_decide_and_are_named(cli, able):
    rules = ["--allow", "run(git *)", "--deny", "run(git push *)"]
    done = cli("run", "puppet", wanting("git status", "git push", "make"), *rules)
    assert answers(done) == ["Allow", "Deny", "Deny"]
    allowed, denied, unasked, _ = done.stderr.splitlines()
    assert allowed == "  Allowed Bash git status by run(git *)"
    assert denied == "  Denied Bash git push by run(git push *)"
    assert unasked.startswith("  Denied Bash make: there is no terminal") and "--allow RULE" in unasked


def test_a_deny_rule_beats_permissions(cli, able):
    done = cli("run", "puppet", wanting("ls", "rm x", "$TOOL x"), "--permissions", "allow", "--deny", "run(rm *)")
    assert answers(done) == ["Allow", "Deny", "Deny"]
    assert 'Allowed Bash ls by permissions="allow"' in done.stderr and "A rule asks about it" in done.stderr


@pytest.mark.parametrize(
    ("flags", "words"), [(["--max-tokens", 99], "its budget is 99"), (["--max-cost", 0.1], "its budget is $0.1")]
)
def test_a_spent_budget_fails_the_turn_before_the_next_call(cli, able, flags, words):
    prompt = json.dumps([{"usage": {"input_tokens": 100, "cost": 0.2}}, *json.loads(wanting("ls"))])
    done = cli("run", "puppet", prompt, "--permissions", "allow", *flags)
    assert done.exit_code == 1 and words in done.stderr and "answer=Allow" not in done.stdout
    assert cli("run", "puppet", prompt, "--permissions", "allow", flags[0], 5000).stdout == "answer=Allow\n"


def test_flags_and_settings_add_up(cli, able):
    flags = ["--allow", "run(pytest *)", "--max-tokens", 9000, "--max-cost", 3, "--no-trust-project"]
    settings = ["rules=read-only", "budget.tokens=5000", 'budget={"cost": 7, "tool_calls": 2}', "trust_project=true"]
    assert cli("run", "puppet", "Hi", *flags, *(f"-o{setting}" for setting in settings)).exit_code == 0
    got = able.seen[-1]
    assert got.trust_project is False
    assert got.plugin_options == {
        "rules": Rules(["run(pytest *)", *READ_ONLY.allow], otherwise="deny"),
        "budget": Budget(tool_calls=2, tokens=5000, cost=3),
    }


def test_a_providers_own_option_does_not_shadow_a_flag(cli, able):
    @attrs.frozen(kw_only=True)
    class Shadowing(able.PuppetOptions):
        rules: str = "mine"
        budget: int = 0

    able.changes["options"] = Shadowing
    flags = ["--permissions", "allow", "--deny", "run(rm *)", "--max-tokens", 5000, "-o", "budget=3"]
    assert answers(cli("run", "puppet", wanting("rm x"), *flags)) == ["Deny"]
    got = able.seen[-1]
    assert (got.rules, got.budget, got.plugin_options["budget"]) == ("mine", 3, Budget(tokens=5000))


def test_chat_keeps_the_rules_and_resumes_with_them(spawn):
    chat = spawn("chat", "puppet", "--allow", "run(ls *)", "--deny", "run(ls -R *)")
    out, err = chat.communicate(f"{wanting('ls')}\n{wanting('ls -R')}\n".encode())
    assert out.splitlines() == [b"answer=Allow", b"answer=Deny"]
    assert err.splitlines()[-1].endswith(b"hagicode chat puppet --resume s-1 --allow 'run(ls *)' --deny 'run(ls -R *)'")


def test_the_command_that_resumes_has_the_same_limits(cli, able):
    flags = ["--deny", "run(echo 'a b')", "--max-tokens", 5000, "--max-cost", 1.5, "--no-trust-project"]
    done = cli("run", "puppet", json.dumps([{"sleep": 60}]), "-o", "timeout=.2", *flags)
    first = able.seen[-1]
    assert cli(*shlex.split(done.stderr.partition("Resume with: hagicode")[2], comments=True)).exit_code == 0
    again = able.seen[-1]
    assert (again.resume, again.trust_project, again.plugin_options) == ("s-1", False, first.plugin_options)


@pytest.mark.parametrize("command", [["run", "puppet", "Hi"], ["chat", "puppet"]], ids=["run", "chat"])
@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["--allow", "pytest"], "Examples: run(pytest *)"),
        (["--deny", "run(a)", "--deny", "edit(\x1b"], r"deny[1], 'edit(\x1b'"),
        (["--allow", ""], "allow[0]"),
        (["--max-tokens", "0"], "above 0"),
        (["--max-tokens", "2k"], "--max-tokens"),
        (["--max-cost", "nan"], "US dollars above 0"),
        (["-o", "rules=read-only", "-o", "rules.deny=[]"], "not both"),
        (["-o", "rules.denny=[]", "--allow", "run(a)"], "no key 'denny'"),
        (["--max-tokens", "5"], "puppet does not support a budget of `tokens`"),
        (["--no-trust-project"], "puppet does not support `trust_project`"),
    ],
)
def test_a_bad_limit_starts_nothing(cli, puppet, command, flags, remedy):
    started = len(puppet.seen)
    done = cli(*command, *flags)
    (line,) = done.stderr.splitlines()
    assert (done.exit_code, len(puppet.seen)) == (2, started) and remedy in line


@pytest.mark.parametrize("flag", ["--deny=run(rm *)", "--max-cost=1", "-orules=read-only", "-obudget.tokens=5"])
def test_without_the_plugin_the_error_names_it(cli, able, monkeypatch, flag):
    monkeypatch.setitem(sys.modules, "hagicode_policy", None)
    monkeypatch.setattr("hagicode_console._settings.plugin_options", list)
    done = cli("run", "puppet", "Hi", flag)
    assert done.exit_code == 2 and "Install hagicode-policy" in done.stderr
    assert cli("run", "puppet", "Hi", "--no-trust-project").exit_code == 0

"""`run(...)` rules. No command here is run."""

import pytest

from hagicode_policy import Rules


def test_what_an_allow_rule_fits(puppet):
    puppet.check(
        {"allow": ["run(pytest *)", "run(git status)", "run(git diff*)", "run(tail *)", "run(make * test)"]},
        allow=[
            *("pytest", "pytest -x tests/*.py", "  pytest   -q  ", "'pytest' -k \"a and b\"", "p\\ytest", "git status"),
            *("pytest t.py::test[a-1]", "pytest -k 'a;b|c>d $(e)'", "pytest $FILES ${MORE}", "pytest -k é日本"),
            *("pytest && git status", "pytest; git status\ngit diff --stat", "(pytest || git diff) | tail -5"),
            *("pytest 2>&1 | tail", "pytest >/dev/null 2> /dev/null -q", "pytest >&2", "pytest </dev/null"),
            *("pytest $(git diff --name-only)", "pytest \\\n  -q", "# first\npytest # rm x", "! pytest", "make test"),
            "make -j 4 test",
        ],
        none=[
            *("", "# pytest", "pytest2", "Pytest", "./pytest", "/tmp/pytest", "git status -s", "'git status'", "git"),
            *("pytest; rm x", "pytest && rm x", "pytest | sh", "pytest\nrm x", "pytest $(rm x)", 'pytest "$(rm x)"'),
            *("pytest > out", "pytest >> out", "pytest &> out", "pytest 2> out", "pytest >& out", "pytest >| out"),
            *("pytest < in", "pytest >/dev/null/../../x", "pytest > $F", "pytest <<E\nx\nE", "pytest <<< x"),
            *("A=1 pytest", "A=1; pytest", "export A=1; pytest", "pytest ${A:=1}", "pytest $((A=1))", "pytest &"),
            *("pytest `rm x`", "pytest <(rm x)", "pytest 'open", "pytest (", "$P", "$(tail x)", "pytes?", "{pytest,x}"),
            *("pytest\\\n2", "pytest\r", "pytest\u00a0x", "pytest \0; rm x", "pytest a#; rm x", "pytest $'\\''; rm x"),
            *("pytest() { rm x; }; pytest", "for a in 1; do pytest; done", "git status $A", "git status >/dev/null -s"),
            *("cd sub && pytest", "timeout 5 pytest", "sudo pytest", "env pytest", "sh -c pytest", "eval pytest"),
            *("pytest | tail | tail\nrm x >/dev/null", "pytest\n\\\nrm x", "make test clean", {"kind": "execute"}),
        ],
    )


def test_a_launcher_and_what_it_starts_must_both_fit(puppet):
    launchers = [f"run({name} *)" for name in ("timeout", "find", "xargs", "env", "sh", "eval", "cd", "printf")]
    puppet.check(
        {"allow": ["run(pytest *)", *launchers]},
        allow=[
            *("timeout -k 1 5 pytest -q", "find . -exec pytest {} +", "find . | xargs -n1 pytest", "env pytest"),
            *("sh -ec 'pytest; pytest'", "eval pytest -q", "cd sub && pytest", "printf '%s\\n' a"),
        ],
        none=[
            *("timeout 5 rm x", "find . -exec rm {} \\;", "find . -exec pytest \\; -ok rm x \\;", "find | xargs rm"),
            *("env A=1 pytest", "env -S 'rm x'", "sh -c 'pytest > x'", 'sh -c "pytest $A"', "find | sh", "eval $A"),
            *("timeout $A pytest", "find . $A", "xargs -I pytest pytest", "printf -v PATH .", "printf %n PATH"),
        ],
    )


def test_a_rule_may_spell_out_both(puppet):
    puppet.check(
        {"allow": ["run(timeout * pytest *)", "run(sh -c 'make test')", "run(./scripts/*)"]},
        allow=["timeout 60 pytest -q", "sh -c 'make test'", "./scripts/check -v"],
        none=["timeout 60 rm pytest", "pytest", "make test", "./scripts/../../x"],
    )


def test_a_script_that_a_shell_reads(puppet):
    puppet.check(
        {"allow": ["run(sh *)", "run(check.sh)"], "deny": ["run(./deploy.sh)"]},
        allow=["sh build.sh -v"],
        deny=["./deploy.sh", "sh deploy.sh", "bash -e scripts/deploy.sh prod", ". ./deploy.sh"],
        none=["bash check.sh", "cat deploy.sh"],
    )


def test_an_allow_rule_holds_only_inside_the_folder(puppet):
    (puppet.folder / "out").symlink_to(puppet.home)
    inside, *outside = [{"kind": "execute", "command": "pytest", "cwd": cwd} for cwd in ("sub", "..", "out", "/")]
    puppet.check({"allow": ["run(pytest *)"]}, allow=[inside], none=outside)


@pytest.mark.parametrize("name", ["deny", "ask"])
def test_what_a_deny_or_ask_rule_finds(puppet, name):
    found = [
        *("rm", "rm -rf x", "/bin/rm x", "./RM x", "'r'm x", "\\rm x", "r\\\nm x", "$'rm' x", "A=1 rm x", ">f rm x"),
        *("ls; rm x", "ls | rm x", "ls & rm x", "(rm x)", "{ rm x; }", "ls\nrm x", "ls\r\nrm x", "! rm x"),
        *("ls $(rm x)", 'ls "a $(rm x)"', "ls `rm x`", "ls <(rm x)", "A=$(rm x)", "ls > $(rm x)", "ls ${A:-$(rm x)}"),
        *("if ls; then rm x; fi", "for a in 1; do rm $a; done", "f() { rm x; }", "case a in a) rm x;; esac"),
        *("sh -c 'rm x'", "/bin/bash -euo pipefail -lc 'ls; rm x'", "sh -c \"sh -c 'rm x'\"", 'sh -c "rm $A"'),
        *("env -i A=1 rm x", "sudo -u a rm x", "timeout 5 nice -n 3 rm x", "command rm x", "exec rm x", "time rm x"),
        *("xargs -0 rm", "find . -name '*.o' -exec rm {} +", "eval 'rm x'", "trap 'rm x' EXIT", "nohup rm x &"),
        *("cat <<E\n$(rm x)\nE", "cat <<'E' && rm x\nhi\nE", "a | b | c\nrm x >f", "rm x; (", "git >f push"),
        *("[ a || rm x ]", "git push", "git push origin main", "git -C sub --no-pager push", "git 'push'"),
        *("git --no-replace-objects -c a=b push", "git --namespace x --git-dir=y push"),
    ]
    harmless = [
        *("ls rm", "rmdir x", "git rm x", "echo 'rm x'", "ls # rm x", "git pull", "git commit -m push", "which rm"),
        *("cat > f <<'E'\nrm `x` $(y)\nE", "cat <<-E | wc\n\trm $A\n\tE", "command -v rm", "sudo ls rm", "ls $A *.py"),
        *("[ -f x ] && A=1 ls > f", "for a in $(ls); do echo ${a%.x} $((1 + 2)); done", "export A=1", "sh build.sh"),
        *(". .venv/bin/activate", "git commit -m \"$(cat <<'E'\nIt's (a) push\nE\n)\"", "find . -name *.py", ""),
        *("git --version", "git -C push status"),
    ]
    puppet.check({name: ["run(rm *)", "run(git push)"]}, **{name: found}, none=harmless)


def test_what_may_hide_a_denied_command_is_asked_about(puppet):
    unclear = [
        *({"kind": "execute"}, "$A x", "$(which rm) x", "/bin/r? x", "{rm,x}", "$'\\x72m' x", "ls 'open", "ls \0"),
        *("echo rm x | sh", "sh <<E\nrm x\nE", 'eval "$A"', "env -S 'rm x'", "sudo --odd rm x", "watch rm x"),
        *("cat <<E\n`rm x`\nE", "ls `a` `rm x`", "ls ${A:-`rm x`}", "git $A", "git pu[s]h", "source <(ls)"),
        *("ls " + "x" * 32_000, "$(" * 17 + "ls" + ")" * 17, "env " * 18 + "ls", "ls;" * 6000),
    ]
    puppet.check({"deny": ["run(rm *)", "run(git push *)"], "allow": ["run(*)"]}, ask=unclear)
    puppet.check({"deny": ["run(*)"]}, deny=unclear)
    puppet.check(
        {"allow": ["run(*)"]}, none=[request for request in unclear if request not in ("git $A", "git pu[s]h")]
    )
    puppet.check({"deny": ["fetch(*)", "mcp(*)"]}, none=unclear)


def test_many_stars_and_a_long_command_take_one_pass(puppet):
    """With backtracking, this would outlast the test's timeout."""
    rule = f"run(echo {'a*' * 200}b)"
    puppet.check({"deny": [rule], "allow": [rule]}, none=["echo " + "a" * 30_000], deny=["echo " + "a" * 30_000 + "b"])


def test_deny_beats_ask_which_beats_allow(puppet):
    rules = Rules(allow=["run(git *)"], ask=["run(git push *)"], deny=["run(git push * --force)"])
    puppet.check(rules, allow=["git log"], ask=["git log; git push"], deny=["git push --force", "git push a --force b"])


def test_the_model_and_the_caller_are_told_the_rule(puppet):
    puppet.verdicts({"allow": ["run(ls *)", "run(wc *)"], "deny": ["run(rm *)"]}, ["ls | wc", "rm x"])
    assert [event.reason for event in puppet.resolved] == ["run(ls *), run(wc *)", "run(rm *)"]
    assert "run(rm *)" in puppet.answers["1"].message


def test_a_redirection_is_bound_by_rules_on_files(puppet):
    puppet.check(
        {"deny": ["edit(*.lock)", "read(.env)"]},
        deny=["echo > a.lock", "cd sub; echo >> b.lock", "sh -c 'echo &> a.lock'", "python < .env", "echo $(<.env)"],
        ask=["echo > $A", "echo >& 'a.loc$A'k", f"cat > a.lock <<E\n{'x' * 32_000}\nE", {"kind": "execute"}],
        none=["echo a.lock > .env", "python < a.lock"],
    )

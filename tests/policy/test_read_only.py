"""The preset, and `otherwise`. The handler here says yes to everything, and `permissions` is "allow"."""

import os
import subprocess

import pytest

from hagicode_policy import READ_ONLY, Rules


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    subprocess.run(["git", *identity, *arguments], cwd=folder, env=env, check=True, capture_output=True)


@pytest.fixture
def puppet(puppet):
    puppet.make("a.py", "src/b.py", "src/c.py", "odd/--pre=x", "../home/.ssh/id_rsa")
    (puppet.folder / "odd/out").symlink_to(puppet.home)
    git(puppet.folder, "init")
    git(puppet.folder, "add", "a.py", "src")
    return puppet


def test_the_usual_ways_to_read(puppet):
    puppet.check(
        "read-only",
        allow=[
            *({"kind": "read", "paths": ("a.py",)}, {"kind": "search", "paths": (str(puppet.folder),)}),
            *("rg -n 'def main' src", "rg --files", "rg --files -g '*.py' | head -20", 'rg -n "a|b$" -S --hidden .'),
            *("sed -n '1,200p' a.py", "nl -ba a.py | sed -n '10,20p;30,$p'", "sed -n '/^def /,/^$/p' a.py"),
            *("cat a.py src/*.py", f"cat {puppet.folder}/a.py", "ls", "ls -la src", "head -n 5 a.py", "tail -5 a.py"),
            *("wc -l src/*.py", "find . -maxdepth 2 -type f \\( -name '*.py' -o -name x \\) -print", "pwd && ls"),
            *("grep -rn main . --include='*.py' 2>/dev/null", "cat a.py | sort -u | uniq -c | cut -d: -f1 | tr a b"),
            *("git status --short", "git diff", "git diff --stat HEAD~1 -- src", "git log --oneline -n 5", "git show"),
            *("git --no-pager show HEAD:a.py", "git -C src diff -U3 main...HEAD", "git branch --show-current"),
            *("cd src && cat b.py ../a.py", "printf '%s\\n' ---; echo done", "rg -n '/api/' src || true"),
        ],
    )


def test_nothing_else(puppet):
    puppet.check(
        READ_ONLY,
        deny=[
            *({"kind": "edit", "paths": ("a.py",)}, {"kind": "read"}, {"kind": "read", "paths": ("../x",)}),
            *({"url": "https://a.example"}, {"uses_network": True}, {"mcp_server": "a", "mcp_tool": "b"}),
            *(
                {"kind": "execute"},
                {"tool": "CronCreate"},
                {"kind": "read", "paths": ("odd/out/x",), "asked_by": "host"},
            ),
            *("touch x", "cat a.py > x", "cat a.py | tee x", "./cat a.py", "A=1 cat a.py", "cat 'open", "env cat a.py"),
            *(
                "sed -i s/a/b/ a.py",
                "sed -n 1p a.py -i",
                "sed -n 'w x' a.py",
                "sed -n '1e id' a.py",
                "sed s/a/b/e a.py",
            ),
            *("sed -n '1p;w x' a.py", "sed -n -e 1p -e 'r /x' a.py", "sed -f x a.py", "sed -n '/[/p;/]/w x/p' a.py"),
            *("rg --pre sh a", "rg --pre=sh a", "rg -z a", "rg -L a", "rg --hostname-bin=x a", "grep -R a ."),
            *("find . -delete", "find . -exec cat {} +", "find . -fprint x", "find -L .", "find . -name a -fls x"),
            *("sort -o x a.py", "sort -ro x", "sort --out=x", "sort --compress-program=sh", "uniq a.py x", "tail -f a"),
            *("git diff --output=x", "git diff --ext-diff", "git -c core.pager=sh log", "git log --outp=x", "git gc"),
            *("git branch new", "git checkout .", "git --git-dir=x log", "git", "printf -v PATH ."),
            *("cd odd && rg a *", "echo $KEY", "cat $(ls)", "ls | xargs cat", "wc --files0-from=a.py"),
        ],
    )


def test_it_stays_in_the_folder(puppet):
    puppet.make("bare/HEAD", "bare/config")
    puppet.check(
        READ_ONLY,
        deny=[
            *("cat ~/.ssh/id_rsa", "cat $HOME/.ssh/id_rsa", "cat ../home/.ssh/id_rsa", "cat /etc/hosts", "cat ~root/x"),
            *("cat odd/out/.ssh/id_rsa", "cat odd/*/.ssh/*", "cat .*/home/x", "cat {..,a}/x", "cat -- ../x", "ls .."),
            *("rg a ..", "rg -e a ..", "rg --files ..", "grep -f ../x a.py", "head a.py -n ../x", "find .. -name x"),
            *("cd .. && ls", "cd && ls", "cd - && ls", "cd odd/out && ls", "cd odd; cat out/x", "cat odd/out/../x"),
            *("(cd src); cat ../x", "cd missing || cat ../x", "cd src && true; cd ..; cd ..", "echo ~/.ssh/*"),
            *("git diff ../home a.py", "git diff --no-index a.py ../x", "git -C .. log", "git -C bare status"),
            {"kind": "execute", "command": "ls", "cwd": ".."},
        ],
    )


def test_git_does_not_show_the_rest_of_a_larger_repository(puppet):
    puppet.folder /= "src"
    puppet.check(
        READ_ONLY,
        allow=["git status", "git diff -- .", "git log --oneline", "git show HEAD:./b.py"],
        deny=["git diff", "git log -p", "git show HEAD:a.py", "git diff -- :/a.py", "git blame ../a.py"],
    )


@pytest.mark.parametrize("base", [READ_ONLY, Rules(allow=["run(*)"]), Rules()], ids=["preset", "allowed", "alone"])
def test_a_rule_on_reading_binds_commands(puppet, base):
    puppet.make(".env", "keys/a.pem")
    rules = base.plus(deny=["read(.env)", "read(*.pem)"])
    denied = ["cat .env", "cd src && head ../.env", "sed -n 1p keys/*", "rg a", "grep -r a keys", "git show HEAD:.env"]
    denied += ["sh -c '/bin/cat --odd .env'", "base64 keys/a.pem", "git diff -- .env"]
    free = ["cat a.py", "rg a src", "rg --files | rg a", "ls -a keys", "find .", "git diff", "echo .env"]
    puppet.check(rules, deny=denied, **{"allow" if base.allow else "none": free})
    puppet.check(rules, **{"deny" if base.otherwise else "ask": ["cat $A", "rg --odd a", "ls | xargs cat"]})
    git(puppet.folder, "add", ".env")
    puppet.check(rules, deny=["git diff", "git log -p"], **{"allow" if base.allow else "none": ["git diff -- src"]})


@pytest.mark.parametrize("form", ["plain", "intent to add", "packed", "split", "worktree"])
def test_git_shows_a_tracked_file_whatever_the_form_of_its_index(puppet, form):
    puppet.make("keys/é.pem", "src/untracked.pem")
    git(puppet.folder, "add", *["-N"] * (form == "intent to add"), "keys")
    if form == "worktree":
        git(puppet.folder, "commit", "-m", "Start")
        git(puppet.folder, "worktree", "add", "../other")
        puppet.folder = puppet.folder.with_name("other")
        puppet.make("src/untracked.pem")
    if flag := {"packed": "--index-version=4", "split": "--split-index"}.get(form):
        git(puppet.folder, "update-index", flag)
    else:
        (puppet.folder / "keys/é.pem").unlink()  # Its whole text is then in the diff.
    rules = READ_ONLY.plus(deny=["read(*.pem)"])
    puppet.check(rules, deny=["git diff", "git diff -- keys"], allow=["git diff -- a.py"])
    assert puppet.verdict(rules, "git diff -- src") == ("deny" if flag else "allow")


def test_the_review_bot(puppet):
    rules = READ_ONLY.plus(allow=["run(pytest *)", "read(~/docs/**)"], ask=["run(git push *)", "edit(notes.md)"])
    notes, other = ({"kind": "edit", "paths": paths} for paths in [("notes.md",), ("notes.md", "a.py")])
    puppet.check(
        rules,
        allow=["pytest", "cd src && pytest -q 2>&1 | tail -20", "cat ~/docs/a"],
        ask=["git push", "pytest && git push", notes],
        deny=["git push; touch x", "git push > x", "$A", other, {"kind": "edit"}, "cd ~/docs && pytest"],
    )
    puppet.verdict(rules, "pytest > log")
    assert "redirects" in puppet.answers["0"].message and "run(pytest *)" in puppet.answers["0"].message
    assert puppet.resolved[0].reason == 'otherwise="deny"'


@pytest.mark.parametrize("otherwise", ["deny", "ask"])
def test_otherwise_spares_host_tools_and_calls_that_touch_nothing(puppet, otherwise):
    spared = [{"mcp_server": "hagicode", "mcp_tool": "add"}, {"tool": "TodoWrite", "asked_by": "host"}]
    puppet.check({"allow": ["run(ls)"], "otherwise": otherwise}, allow=["ls"], none=spared, **{otherwise: ["pwd"]})

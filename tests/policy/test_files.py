"""`read(...)` and `edit(...)` rules."""

import os

import pytest


def read(*paths, **more):
    return {"kind": "read", "paths": tuple(map(str, paths)), **more}


def edit(*paths, **more):
    return read(*paths, **more, kind="edit")


def grep(*paths):
    return read(*paths, kind="search", tool="Grep")


def test_patterns_are_those_of_gitignore(puppet):
    puppet.check(
        {"allow": ["edit(src/**)", "edit(*.md)", "edit(/top.txt)", "edit(build/)", "edit(./#a)"]},
        allow=[
            *map(
                edit, ["src/a.py", "src/a/b/c", "deep/er/a.md", "top.txt", "x/build/y", "#a", "x/../src/a", "src/a\nb"]
            ),
            *(edit(puppet.folder / "src/a.py"), edit("a.py", cwd="src"), edit("src/a", "b.md")),
        ],
        none=[
            *map(edit, ["a/src/b", "a/top.txt", "src/../a", "../a.md", "~/a.md", "SRC/a", "src/a\0", "", "a.md\n"]),
            *(edit(), edit("src/a", "other"), edit("a.md", cwd=".."), read("src/a.py")),
        ],
    )


def test_a_deny_rule_is_wide(puppet):
    puppet.check(
        {"deny": ["read(*.pem)", "read(secrets/**)", "read(café)", "read(/etc/**)", "read(~/.ssh/**)"]},
        deny=[
            *map(read, ["a/b.pem", "A.PEM", "../b.pem", "/x/b.pem", "a\n/b.pem", "Secrets/a", "x/../secrets/a"]),
            *map(
                read,
                [
                    "cafe\u0301",
                    "/etc/hosts",
                    "/" * (os.name == "posix") + "/etc/hosts",
                    "etc/a",
                    "~/.ssh/id",
                    "../home/.ssh/id",
                ],
            ),
            *(read("../project/secrets/a"), read("fine", "b.pem"), read("a", cwd="secrets")),
        ],
        ask=[read(), grep(), read("a\0"), read("~root/a"), read("/proc/self/cwd/a"), read("a" * 5000), grep("**/*")],
        none=[read("a.txt"), read("../secrets/a"), read(".ssh/id"), edit("b.pem"), edit()],
    )
    puppet.check({"deny": ["edit(**)"]}, deny=[edit(), edit("a"), edit("/x/a")])


def test_an_allow_rule_reaches_outside_only_by_saying_so(puppet):
    puppet.check(
        {
            "allow": [
                "read(**)",
                "read(~/docs/**)",
                "read(../common/*.txt)",
                f"read({'/' * (os.name == 'posix')}{puppet.home}/one)",
            ]
        },
        allow=[read("a"), grep("."), read("~/docs/a"), read("../common/a.txt"), read(puppet.home / "one")],
        none=[read("../a"), read("~/a"), read("~/docs/../a"), read("../common/a.py"), grep(".."), read("/etc/hosts")],
    )


def test_deny_fits_a_link_or_its_target_and_allow_only_the_target(puppet):
    puppet.make("src/a", "config/prod", "vault/key", "other/deep/x", "../home/private")
    links = {"src/out": puppet.home / "private", "in": "src/a", ".env": "config/prod", "secrets": "vault"}
    links |= {"src/key": "../vault/key", "sub.pem": "src/a", "src/deep": "../other/deep", "src/new": "../../new"}
    for name, target in links.items():
        (puppet.folder / name).symlink_to(target)
    puppet.check(
        {"allow": ["edit(src/**)"], "deny": ["edit(.env)", "edit(secrets/**)", "edit(*.pem)"]},
        allow=[edit("in")],
        deny=map(edit, [".env", "config/prod", "vault/key", "src/key", "sub.pem"]),
        none=map(edit, ["src/out", "src/new", "src/deep/x", "src/deep/../y"]),
    )


def test_a_search_over_a_denied_file_is_denied(puppet):
    puppet.make("src/a.py", "config/deep/.env", "links/a")
    (puppet.folder / "links/b").symlink_to("../config/deep/.env")
    puppet.check(
        {"allow": ["read(**)"], "deny": ["read(.env)"]},
        deny=[grep("."), grep("config"), grep("links"), read("config")],
        allow=[grep("src"), read(".", kind="search", tool="Glob")],
    )
    assert "config/deep/.env" in puppet.answers["1"].message
    puppet.check({"allow": ["read(src/**)", "read(*.py)"]}, allow=[grep("src")], none=[grep("."), grep("config")])


def test_a_folder_too_large_to_look_through_is_asked_about(puppet):
    puppet.make("src/a.py", "large/0")
    for number in range(1, 50_001):
        os.close(os.open(f"{puppet.folder}/large/{number}", os.O_CREAT))
    puppet.check({"allow": ["read(**)"], "deny": ["read(.env)"]}, ask=[grep("large")], allow=[grep("src")])


@pytest.mark.parametrize("name", [".husky/pre-commit", "a/.envrc", ".github/workflows/ci.yml", ".claude/settings.json"])
def test_a_file_that_runs_code_later_must_be_named(puppet, name):
    assert puppet.verdict({"allow": ["edit(**)", "edit(.*)", "edit(*.yml)", "edit(.github/**)"]}, edit(name)) == "none"
    named = ["edit(.husky/**)", "edit(.envrc)", "edit(.github/workflows/*.yml)", "edit(.claude/settings.json)"]
    assert puppet.verdict({"allow": named}, edit(name)) == "allow"


def test_no_allow_rule_covers_an_edit_of_a_whole_folder(puppet):
    puppet.make("src/.husky/pre-commit")
    puppet.check({"allow": ["edit(**)"]}, none=[edit("."), edit("src")], allow=[edit("src/a.py")])


def test_a_call_of_no_known_kind_with_a_denied_path_is_asked_about(puppet):
    rules = {"allow": ["read(**)", "edit(**)"], "deny": ["edit(*.lock)"]}
    puppet.check(rules, ask=[read("a.lock", kind="other")], none=[read("a.txt", kind="other")])


@pytest.mark.skipif(os.name != "nt", reason="needs Windows")
def test_a_rule_may_name_a_drive(puppet):
    puppet.check(
        {"deny": ["read(Q:\\Keys\\**)", "read(secrets\\**)"], "allow": ["read(Q:/docs/**)"]},
        deny=[*map(read, ["Q:\\Keys\\a", "q:/keys/a", "secrets\\a", "SECRETS/a"])],
        allow=[read("Q:\\docs\\a")],
        ask=[read("a::$DATA"), read("\\\\?\\Q:\\Keys\\a")],
        none=[read("R:\\Keys\\a"), read("R:\\docs\\a")],
    )

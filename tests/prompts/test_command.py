import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from click.testing import CliRunner


def prompts(*args, **options):
    main = metadata.entry_points(group="console_scripts")["hagicode"].load()
    return CliRunner().invoke(main, ["prompts", *map(str, args)], catch_exceptions=False, **options)


def test_a_pipe_gets_the_prompt_alone_and_unchanged(root, add, tmp_path):
    add("review.zh-CN", "default")
    add("review.zh-CN", "审查 {{diff}}", folder=tmp_path / "ours")
    add("other.fr", "{{#if x}}")
    (data := tmp_path / "data.json").write_text(json.dumps({"diff": "\x1b[31m<a>"}), encoding="utf-8-sig")
    command = [Path(sys.executable).with_name("hagicode"), "prompts", "render", root, "review", "--locale", "zh_cn"]
    done = subprocess.run(
        [*command, "--overrides", tmp_path / "ours", "--data", data],
        capture_output=True,
        env={**os.environ, "PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stdout) == (0, "审查 \x1b[31m<a>".encode())
    assert b"other.fr.hbs" in done.stderr


def test_data_from_stdin(root, add):
    add("a.en-US", "{{x}}\n")
    assert prompts("render", root, "a", "--data", "-", input='{"x": 1}').stdout == "1\n"


@pytest.mark.parametrize(
    ("data", "cause"), [("{}", "parameters: diff"), ("{", "data.json is not valid JSON"), ("[]", "JSON object")]
)
def test_bad_data_prints_no_prompt(root, add, tmp_path, data, cause):
    add("a.en-US", "x", parameters=[{"name": "diff", "required": True}])
    (tmp_path / "data.json").write_text(data)
    result = prompts("render", root, "a", "--data", tmp_path / "data.json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_fallback_never_stands_in_for_a_broken_file(root, add):
    add("a.en-US", "english")
    add("a.fr", "{{#if x}}")
    result = prompts("render", root, "a", "--locale", "fr-CA")
    assert (result.exit_code, result.stdout) == (2, "") and "a.fr.hbs" in result.stderr
    assert prompts("render", root, "a").stdout == "english"
    add("a.en-US", "ours", folder=root.parent / "OverridePrompts").with_suffix(".json").write_text("{")
    result = prompts("render", root, "a")
    assert (result.exit_code, result.stdout) == (2, "") and "OverridePrompts" in result.stderr


def test_a_mistyped_overrides_folder_is_an_error(root, add):
    add("a.en-US", "x")
    result = prompts("render", root, "a", "--overrides", root / "typo")
    assert result.exit_code == 2 and "typo" in result.stderr


def test_list(root, add):
    add("review.fr", "x", description="Look\x1b[2J\nclosely")
    add("a.en-US", "x", tags=["t"])
    assert prompts("list", root).stdout == "a       en-US  default\nreview  fr     default   Look\\x1b[2J closely\n"
    first = json.loads(prompts("list", root, "--json").stdout.splitlines()[0])
    assert (first["scenario"], first["tags"], first["path"]) == ("a", ["t"], str(root / "a.en-US.hbs"))


def test_check(root, add):
    assert prompts("check", root).exit_code == 1
    for name in ("a.en-US", "a.fr", "b.en-US"):
        add(name, "x")
    result = prompts("check", root)
    assert result.exit_code == 0 and "b: no fr translation" in result.stdout
    assert prompts("check", root, "--complete").exit_code == 1
    add("b.fr", "{{shout x}}")
    result = prompts("check", root)
    assert result.exit_code == 1 and "b.fr.hbs" in result.stdout

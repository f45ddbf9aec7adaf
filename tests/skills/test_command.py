import json


def test_install_list_remove(server, skills, project, manifest):
    server.publish(manifest())
    install = ("install", server.url, "--skill", "demo", "--agent", "claude", "-C", project)
    assert skills(*install).stdout == f"Installed demo in {project / '.claude/skills/demo'}\n"
    again = skills(*install)
    assert again.exit_code == 1 and "--force" in again.stderr
    assert skills(*install, "--force").exit_code == 0
    assert skills("list", "-C", project).stdout.split() == ["demo", str(project / ".claude/skills/demo"), server.url]
    assert json.loads(skills("list", "-C", project, "--json").stdout)["agents"] == ["claude-code"]
    assert skills("remove", "demo", "--agent", "claude", "-C", project).exit_code == 0
    assert skills("list", "-C", project).stdout == ""


def test_an_unverified_install_says_so(server, skills, project, manifest):
    server.publish_legacy({"SKILL.md": manifest()})
    assert "not verified" in skills("install", server.url, "--skill=demo", "--agent=pi", "-C", project).stderr


def test_allowed_origins_hold_for_every_request(server, serve, skills, project, manifest):
    (other := serve()).on("/skill", manifest())
    server.publish(manifest(), url=f"{other.url}/skill")
    install = ("install", server.url, "--skill=demo", "--agent=pi", "-C", project, "--allow-origin", server.url)
    result = skills(*install)
    assert (result.exit_code, other.requests) == (2, []) and other.url in result.stderr
    assert skills(*install, "--allow-origin", other.url).exit_code == 0


def test_search_shows_a_servers_text_as_text(server, skills):
    server.on("/search", {"skills": [{"name": "a\x1b[2J\nb", "source": "o/r", "installs": 1200}]})
    assert skills("search", "two", "words").stdout == "a\\x1b[2J b  o/r  1,200 installs\n"
    assert [request.query["q"] for request in server.requests] == ["two words"]
    assert skills("search", "x", "--telemetry").exit_code == 0
    assert server.requests[-1].query["event"] == "find"


def test_audit_says_what_was_not_audited_and_fails_when_the_service_does(server, skills):
    server.on("/audit", {"a": {"snyk": {"risk": "low"}}}, (400, {}, b""))
    result = skills("audit", "acme/tools", "a", "--skill", "b")
    assert (result.stdout, result.stderr) == ("a  snyk  low\n", "b has not been audited.\n")
    assert skills("audit", "acme/tools", "a").exit_code == 1


def test_discover(server, skills):
    server.publish(b"")
    assert skills("discover", server.url).stdout == "demo  D\n"

"""`fetch(...)` and `mcp(...)` rules. No address here is contacted."""

SEARCH = {"kind": "search", "uses_network": True}


def fetches(*urls):
    return [{"url": url} for url in urls]


def mcp(server, tool):
    return {"mcp_server": server, "mcp_tool": tool}


def test_an_allow_rule_fits_only_the_host_that_is_reached(puppet):
    hosts = ["good.example", "*.docs.example", "localhost:8000", "https://api.example/v1/*"]
    puppet.check(
        {"allow": [f"fetch({host})" for host in hosts]},
        allow=fetches(
            *("https://good.example", "HTTP://GOOD.example.:80/a?b#c", "https://a.b.docs.example/"),
            *("http://localhost:8000/", "https://api.example/v1/a?b"),
        ),
        none=[
            *fetches("https://good.example@bad.example/", "https://bad.example\\@good.example/", "good.example", ""),
            *fetches("https://good.example.bad.example", "https://notgood.example", "https://good.example:8443"),
            *fetches("https://bad.example/good.example", "https://bad.example#.docs.example", "https://docs.example"),
            *fetches("http://localhost:8001", "http://api.example/v1/a", "https://api.example/v1/%2e%2e/admin"),
            *fetches("ftp://good.example", "file:///a", "https://g\u043eod.example", "https://good.example:x"),
            SEARCH,
        ],
    )
    puppet.check({"allow": ["fetch(*)"]}, allow=fetches("http://a.example:81/"), none=[SEARCH, *fetches("file:///a")])


def test_a_deny_rule_fits_every_spelling(puppet):
    puppet.check(
        {"deny": ["fetch(bad.example)", "fetch(127.0.0.1)", "fetch(https://a.example/admin/*)"]},
        deny=fetches(
            *("http://BAD.example.:81/", "https://a@bad.example", "bad.example/a", "https://b%61d.example"),
            *("https://\uff42ad.example", "https://bad.example\\@a.example", "http://0x7f.1/", "http://2130706433"),
            *("http://[::ffff:127.0.0.1]/", "http://a.example/x/../%41dmin/y", "https://a.example//admin"),
        ),
        ask=[SEARCH, *fetches("https://u@a.example", "https:///", "https://[", "gopher://a.example")],
        none=fetches("https://notbad.example", "https://a.example/bad.example"),
    )
    puppet.check({"deny": ["fetch(*)"]}, deny=[SEARCH, *fetches("https://a.example", "https://[")])


def test_a_web_search_is_no_read_and_a_file_url_may_be_one(puppet):
    puppet.check({"deny": ["read(.env)"]}, none=[SEARCH], ask=fetches("file:///a/.env"))


def test_mcp_tools(puppet):
    puppet.check(
        {"allow": ["mcp(hub.get_*)", "mcp(docs.*)", "mcp(a.b.c)"], "deny": ["mcp(hub.get-key)", "mcp(shell.*)"]},
        allow=[mcp("hub", "get_issue"), mcp("docs", "find"), mcp("a.b", "c"), mcp("a", "b.c")],
        deny=[mcp("hub", "get_key"), mcp("Shell", "run"), mcp("shell", None)],
        ask=[mcp("hub", None), {"tool": "mcp__unknown__tool"}],
        none=[mcp("hub", "push"), mcp("docs", None), mcp("docs.evil", "find"), mcp("Docs", "find"), {"tool": "Todo"}],
    )
    puppet.check({"deny": ["mcp(*)"]}, deny=[mcp("a", None), mcp("hagicode", "add"), {"tool": "mcp__unknown__tool"}])


def test_a_provider_that_was_written_for_the_first_release(puppet):
    """It gives `input`, `kind`, `paths` and `mcp_server`, and none of the later fields."""
    puppet.declare(unasked=None)
    rules = {"allow": ["run(ls *)", "edit(*.py)", "mcp(docs.*)"], "deny": ["run(rm *)", "fetch(*)", "read(.env)"]}
    puppet.check(
        rules,
        allow=[{"kind": "execute", "input": {"command": "ls"}}, {"kind": "edit", "paths": ("a.py",)}],
        deny=[{"kind": "execute", "input": {"command": "rm x"}}],
        ask=[{"kind": "execute", "input": {"argv": ["rm"]}}, {"kind": "read"}, {"tool": "web", "input": {"url": "x"}}],
        none=[{"mcp_server": "docs"}],
    )

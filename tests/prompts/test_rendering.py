import dataclasses
from datetime import date, datetime, timedelta, timezone
from pathlib import PurePosixPath

import pytest

from hagicode_prompts import Catalog, CatalogError, MissingParameters, RenderError

both_engines = pytest.mark.parametrize("suffix", [".hbs", ".mustache"])


@pytest.fixture
def render(root, add):
    def render(template, data=None, **pair):
        add("a.en-US", template, **pair)
        return Catalog(root).render("a", data)

    return render


@pytest.mark.parametrize(
    ("template", "data", "expected"),
    [
        ('{{#if (eq a "x")}}1{{else if (eq a "y")}}2{{else}}3{{/if}}', {"a": "y"}, "2"),
        ("{{eq a 1}} {{eq b 1}} True", {"a": 1, "b": True}, "true false True"),
        ('{{#eq a "x"}}{{a}}{{else}}no{{/eq}} {{#not a}}yes{{else}}no{{/not}}', {"a": "x"}, "x no"),
        ("{{not a}} {{not b}} {{not c}} {{not d}}", {"a": [], "b": "x", "c": {}}, "true false false true"),
        ("{{json a}} {{json b}}", {"a": {"k": ["<你>", None, True]}}, '{"k":["<你>",null,true]} null'),
        ('{{join a " | "}};{{join a}};{{join b ","}}', {"a": ["x", 2, False]}, "x | 2 | false;x, 2, false;"),
        ("{{formatDate a}}", {"a": "2024-01-02T03:04:05Z"}, "2024-01-02T03:04:05.000Z"),
        ("{{formatDate a}}{{formatDate b}}", {"a": date(2024, 1, 2)}, "2024-01-02T00:00:00.000Z"),
        (
            "{{formatDate a}}",
            {"a": datetime(2024, 1, 2, 3, 4, 5, 678900, timezone(timedelta(hours=8)))},
            "2024-01-01T19:04:05.678Z",
        ),
        ("{{#each a}}\n{{@index}} {{this}} {{../b}}\n{{/each}}\n", {"a": ["x", "y"], "b": "!"}, "0 x !\n1 y !\n"),
        ("{{a.length}} {{#if a.length}}some{{/if}} {{b.length}}", {"a": [1, 2], "b": {"length": 7}}, "2 some 7"),
        ('{{eq a.length 0}} {{#if (eq b "a.length (x")}}same{{/if}}', {"a": [], "b": "a.length (x"}, "true same"),
        ("{{log}} {{#each json as |join|}}{{join}}{{/each}}", {"log": "text", "json": [1]}, "text 1"),
        ("{{lookup a 1}} {{lookup b c}}", {"a": [4, 5], "b": {"k": 6}, "c": "k"}, "5 6"),
        ('{{#*inline "p"}}<{{a}}>{{/inline}}{{#if a}}{{> p}}{{/if}}', {"a": 1}, "<1>"),
        ("\\{{shout a}} {{!-- {{shout a}} --}}", {}, "{{shout a}} "),
        ('{{{{raw}}}}{{a}}{{{{/raw}}}} {"k":{{a}}}', {"a": 1}, '{{a}} {"k":1}'),
    ],
)
def test_handlebars(render, template, data, expected):
    assert render(template, data) == expected


# Each expected text is what Handlebars.js 4.7.8 gives.
@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{#if no}}x{{else each t}}{{this}}{{/if}}", "pq"),
        ("{{#if no}}x{{else with o as |v|}}{{v.b}}{{else}}z{{/if}}", "y"),
        ("{{#no}}x{{^}}y{{/no}} {{^a}}x{{else}}y{{/a}}", "y y"),
        ('{{"foo bar"}} {{[foo bar]}} {{12}} [{{true}}] {{o.[this]}}', "fb fb twelve [] own"),
        ('{{#"t"}}{{.}}{{/"t"}}', "pq"),
        ("{{big}} {{small}} {{face.length}} {{a.[0]}}", "1e+21 1e-7 2 x"),
        ("{{#each o}}{{@key}}{{#unless @last}},{{/unless}}{{/each}}", "1,2,b,this"),
        ("{{#with o}}{{#if b}}{{../a}}{{/if}}{{/with}}", "x"),
        ("{{#each t}}{{#each ../t}}{{@../index}}{{@index}}{{@root.a}}{{/each}}{{/each}}", "00x01x10x11x"),
        ('{{#if 0 includeZero=true}}x{{/if}}{{#with 0}}{{.}}{{/with}}{{lookup no "a"}}', "x0false"),
        ('{{#if (lookup o "}}")}}x{{else}}y{{/if}}', "y"),
        ("{{#> none o}}{{b}}{{/none}}", "y"),
        ('{{#*inline "p"}}<{{> @partial-block}}{{c}}>{{/inline}}{{#> p o c=1}}{{b}}{{/p}}', "<y1>"),
        ('{{> "p"}}|{{#*inline "p"}}1\n2\n{{/inline}}\n  {{> p}}\n', "1\n2\n|  1\n  2\n"),
        ("A \n {{~a~}} \nB\n  {{#if a}} \nC\n  {{else}}\nD\n  {{/if}}\nE", "AxB\nC\nE"),
        ("  {{#if no}}\nA\n  {{else if a}}\nB\n  {{/if}}\nC", "B\n  C"),
        ("\\{{a}} \\\\{{a}}", "{{a}} \\x"),
    ],
)
def test_handlebars_agrees_with_its_original(render, template, expected):
    data = {
        "a": "x",
        "no": False,
        "t": ["p", "q"],
        "o": {"b": "y", "2": "two", "1": "one", "this": "own"},
        "foo bar": "fb",
        "12": "twelve",
        "big": 1e21,
        "small": 1e-07,
        "face": "😀",
    }
    assert render(template, data) == expected


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("A\n  {{#a}} \nB\n{{/a}}\t\nC", "A\nB\nC"),
        ("{{! note }} \n{{^b}} \nB\n{{/b}} ", "B\n"),
        ("{{=<% %>=}} \n<%#a%> \n{{#a}} \n<%/a%> \n", "{{#a}} \n"),
        ("{{a}} \nA {{#a}} \n{{/a}}", "x \nA  \n"),
    ],
)
def test_a_mustache_tag_that_stands_alone_takes_its_line(render, template, expected):
    assert render(template, {"a": "x"}, suffix=".mustache") == expected


def test_mustache_sections_and_delimiters(render):
    template = "{{#a}}{{n}}{{b}} {{/a}}{{^c}}none{{/c}} {{=<% %>=}}{{else}} <%b%>"
    assert render(template, {"a": [{"n": 1}, {"n": 2}], "b": "!"}, suffix=".mustache") == "1! 2! none {{else}} !"


@both_engines
def test_data_is_neither_escaped_nor_read_as_a_template(render, suffix):
    text = "<a href='x'>&\"{{secret}} {{#if}} {{> p}}\r\n"
    rendered = render("{{a}}{{{a}}}{{#b}}{{.}}{{/b}}", {"a": text, "b": [text], "secret": "leak"}, suffix=suffix)
    assert rendered == text * 3


@both_engines
def test_values_print_alike(render, suffix):
    @dataclasses.dataclass
    class Change:
        path: PurePosixPath

    data = {"a": None, "b": True, "c": 0, "d": (1, 2), "e": Change(PurePosixPath("x/y")), "f": date(2024, 1, 2)}
    assert (
        render("{{a}}|{{b}}|{{c}}|{{d}}|{{e.path}}|{{f}}|{{g}}", data, suffix=suffix) == "|true|0|1,2|x/y|2024-01-02|"
    )


@both_engines
def test_a_function_in_the_data_is_refused(render, suffix):
    with pytest.raises(RenderError, match="'a': a function is not data"):
        render("{{a}}", {"a": lambda: "{{secret}}"}, suffix=suffix)


def test_a_template_cannot_call_methods(render, tmp_path):
    (file := tmp_path / "keep").touch()
    assert render("[{{a.unlink}}]", {"a": file}, suffix=".mustache") == "[]"
    assert file.exists()


@both_engines
def test_missing_required_parameters_are_named(render, suffix):
    required = [{"name": name, "required": True} for name in ("diff", "goal", "zero", "empty", "pr.id", "pr.title")]
    data = {"goal": None, "zero": 0, "empty": "", "pr": {"id": 1}}
    with pytest.raises(MissingParameters, match=f"a.en-US{suffix}.*diff, goal, pr.title") as caught:
        render("x", data, suffix=suffix, parameters=[*required, {"name": "optional"}])
    assert caught.value.names == ("diff", "goal", "pr.title")


@pytest.mark.parametrize(
    ("suffix", "template", "cause"),
    [
        (".hbs", "{{#if a}}{{else}}{{shout a}}{{/if}}", "no helper 'shout'"),
        (".hbs", "{{#if (not (gt a 1))}}x{{/if}}", "no helper 'gt'"),
        (".hbs", "{{> header}}", "partial 'header'"),
        (".hbs", "{{#if}}x{{/if}}", "needs an argument"),
        (".hbs", "{{/}}", "no name"),
        (".hbs", "\n{{#if a}}\n{{/each}}", "line 3: `each` does not close the block `if` of line 2"),
        (".hbs", "{{#if a}}{{else}}{{else}}{{/if}}", "`else` is out of place"),
        (".hbs", "{{#if a}}x", "line 1 is unclosed"),
        (".hbs", "{{a} {{b}}", "not closed"),
        (".hbs", "{{!-- a }}", "not closed"),
        (".hbs", "{{a/../b}}", "can only come first"),
        (".hbs", "{{* a}}", "decorators"),
        (".hbs", "{{not (not a}}", "bracket is not closed"),
        pytest.param(".hbs", "{{#a}}" * 101, "100 deep", id="deep blocks"),
        pytest.param(".hbs", "{{not " + "(not " * 2000 + "}}", "too deeply", id="deep brackets"),
        (".mustache", "x\n{{#if a}}x{{/if}}", "line 2: `if` is Handlebars"),
        (".mustache", "{{#a}}x{{else}}y{{/a}}", "`else` is Handlebars"),
        (".mustache", "{{json a}}", "`json` is Handlebars"),
        (".mustache", "{{> header}}", "partials"),
        (".mustache", "{{#a}}x", "matching tag"),
        (".mustache", "{{a} and {{b}}", "not closed"),
        (".mustache", "{{=x=}}", "delimiters"),
    ],
)
def test_mistakes_are_found_at_load(root, add, suffix, template, cause):
    add("a.en-US", template, suffix=suffix)
    with pytest.raises(CatalogError, match=f"a.en-US{suffix}.*{cause}"):
        Catalog(root)


@pytest.mark.parametrize(("template", "cause"), [("{{formatDate a}}", "'01/02/2024'"), ("{{eq a}}", "helper eq")])
def test_a_helper_that_cannot_work_names_the_file_and_the_cause(render, template, cause):
    with pytest.raises(RenderError, match=f"a.en-US.hbs.*{cause}"):
        render(template, {"a": "01/02/2024"})


def test_log_stays_off_stdout(render, capsys):
    assert render('a{{log "note"}}') == "a"
    assert capsys.readouterr().out == ""

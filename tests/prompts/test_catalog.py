import pytest

from hagicode import InvalidOption
from hagicode_prompts import Catalog, CatalogError, Parameter, PromptNotFound


@pytest.mark.parametrize(
    ("asked", "requested", "found"),
    [
        (None, "en-US", "en-US"),
        ("zh_cn", "zh-CN", "zh-CN"),
        ("ZH_CN.UTF-8", "zh-CN", "zh-CN"),
        ("fr-CA", "fr-CA", "fr"),
        ("fr-be", "fr-BE", "fr-BE"),
        ("zh_hant_tw", "zh-Hant-TW", "zh-Hant"),
        ("de", "de", "en-US"),
        ("C", "c", "en-US"),
    ],
)
def test_locale_fallback(root, add, asked, requested, found):
    for locale in ("en-US", "zh-CN", "zh-Hant", "fr", "fr-BE"):
        add(f"review.{locale}", locale)
    resolution = Catalog(root).resolve("REVIEW", asked)
    assert (resolution.requested_locale, resolution.locale) == (requested, found)
    assert resolution.used_fallback is (requested != found)
    assert resolution.prompt.render() == found


def test_the_default_locale_can_be_chosen_and_is_shortened_too(root, add):
    add("review.de", "hallo")
    assert Catalog(root, default_locale="de_at").render("review", locale="ja") == "hallo"


def test_a_failed_lookup_says_what_there_is(root, add):
    add("review.fr", "salut")
    with pytest.raises(PromptNotFound, match="Did you mean 'review'"):
        Catalog(root).resolve("reveiw")
    with pytest.raises(PromptNotFound, match="Ask for fr"):
        Catalog(root).resolve("review", "de")
    with pytest.raises(InvalidOption, match="not a locale"):
        Catalog(root).resolve("review", "../fr")


def test_an_override_replaces_the_whole_entry(root, add):
    add("review.en-US", "default", description="old", parameters=[{"name": "diff", "required": True}])
    add("review.fr", "défaut")
    add("Review.en_us", "ours", folder=root.parent / "OverridePrompts", suffix=".mustache")
    catalog = Catalog(root)
    resolution = catalog.resolve("review")
    assert (resolution.source, resolution.prompt.description, resolution.prompt.render()) == ("override", "", "ours")
    assert catalog.resolve("review", "fr").source == "default"
    assert len(catalog.prompts) == 2
    assert Catalog(root, overrides=root.parent / "absent").render("review", {"diff": "x"}) == "default"


def test_the_key_comes_from_the_metadata_whose_keys_ignore_case(root):
    (root / "Anything.JSON").write_text(
        '{"Scenario": "plan", "LOCALE": "zh_cn", "Version": 2, "Tags": ["a"], "Icon": "x", "author": null,'
        ' "Parameters": [{"Name": "goal", "Type": "string", "Required": true}]}'
    )
    (root / "anything.HBS").write_text("{{goal}}")
    (prompt,) = Catalog(root).prompts
    assert (prompt.scenario, prompt.locale, prompt.version, prompt.tags) == ("plan", "zh-CN", "2", ("a",))
    assert prompt.parameters == (Parameter(name="goal", type="string", required=True),)
    assert prompt.extra == {"Icon": "x"}


@pytest.mark.parametrize("suffix", [".hbs", ".mustache"])
def test_files_saved_on_windows(root, add, suffix):
    path = add("review.en-US", "\ufeff{{#items}}\r\n- {{.}} 你好\r\n{{/items}}\r\n", suffix=suffix)
    path.with_suffix(".json").write_bytes('\ufeff{\r\n"scenario": "review",\r\n"locale": "en-US"}\r\n'.encode())
    assert Catalog(root).render("review", {"items": [1, 2]}) == "- 1 你好\n- 2 你好\n"


METADATA = b'{"scenario": "bad", "locale": "fr"}'


@pytest.mark.parametrize(
    ("files", "kind", "named", "cause"),
    [
        ({"json": METADATA}, "template_missing", "json", "Add bad.fr.hbs"),
        ({"hbs": b"x"}, "metadata_missing", "hbs", "Add bad.fr.json"),
        ({"json": b"{", "hbs": b"x"}, "invalid_metadata", "json", "line 1"),
        ({"json": b"[]", "hbs": b"x"}, "invalid_metadata", "json", "object"),
        ({"json": b'{"scenario": "bad"}', "hbs": b"x"}, "invalid_metadata", "json", '"locale" is required'),
        ({"json": METADATA[:-1] + b', "tags": [1]}', "hbs": b"x"}, "invalid_metadata", "json", "tags"),
        (
            {"json": METADATA[:-1] + b', "parameters": [{"name": "a", "required": "no"}]}', "hbs": b"x"},
            "invalid_metadata",
            "json",
            "true or false",
        ),
        ({"json": METADATA, "hbs": b"{{#if a}}"}, "invalid_syntax", "hbs", "unclosed"),
        ({"json": METADATA, "hbs": b"\r\n"}, "invalid_syntax", "hbs", "empty"),
        ({"json": METADATA, "hbs": b"caf\xe9"}, "invalid_syntax", "hbs", "UTF-8"),
        ({"json": METADATA, "hbs": b"a", "mustache": b"b"}, "duplicate", "mustache", "bad.fr.hbs"),
    ],
)
def test_a_diagnostic_names_its_file_and_the_rest_loads(root, add, files, kind, named, cause):
    add("good.en-US", "fine")
    for suffix, content in files.items():
        (root / f"bad.fr.{suffix}").write_bytes(content)
    catalog = Catalog(root, strict=False)
    (diagnostic,) = catalog.diagnostics
    assert (diagnostic.kind, diagnostic.path) == (kind, root / f"bad.fr.{named}")
    assert (diagnostic.scenario, diagnostic.locale) == ("bad", "fr")
    assert str(diagnostic).startswith(f"{diagnostic.path}: ") and cause in diagnostic.message
    assert [prompt.scenario for prompt in catalog.prompts] == ["good"]


def test_a_duplicate_key_is_reported_and_the_first_stays(root, add):
    add("a.fr", "first")
    add("b.fr", "second", scenario="A")
    catalog = Catalog(root)
    assert catalog.render("a", locale="fr") == "first"
    assert [(d.kind, d.path.name) for d in catalog.diagnostics] == [("duplicate", "b.fr.json")]


def test_syntax_chooses_between_two_templates(root, add):
    add("a.en-US", "handlebars")
    add("a.en-US", "mustache", suffix=".mustache", syntax="Mustache")
    assert Catalog(root).render("a") == "mustache"


def test_other_files_are_ignored(root):
    for name in ("README.md", "._a.fr.hbs"):
        (root / name).write_bytes(b"\xff")
    (root / "old.json").mkdir()
    assert Catalog(root).diagnostics == ()


def test_a_missing_folder_raises_unless_lenient(tmp_path):
    with pytest.raises(CatalogError, match="nowhere"):
        Catalog(tmp_path / "nowhere")
    assert [d.kind for d in Catalog(tmp_path / "nowhere", strict=False).diagnostics] == ["root_missing"]


def test_reload_sees_changes_and_keeps_the_catalog_when_it_fails(root, add):
    add("a.en-US", "one")
    catalog = Catalog(root)
    add("a.en-US", "two")
    assert catalog.render("a") == "one"
    catalog.reload()
    assert catalog.render("a") == "two"
    broken = add("a.en-US", "{{#if x}}")
    with pytest.raises(CatalogError) as caught:
        catalog.reload()
    assert [d.path for d in caught.value.diagnostics] == [broken]
    assert catalog.render("a") == "two"


def test_completeness_ignores_fallback(root, add):
    for name in ("a.en-US", "a.fr", "b.en-US"):
        add(name, "x")
    report = Catalog(root).completeness()
    assert (report.scenarios, report.locales, report.missing) == (("a", "b"), ("en-US", "fr"), (("b", "fr"),))
    assert not report.complete
    assert Catalog(root).completeness(locales=["en_us"]).complete
    assert Catalog(root).completeness(scenarios=["A"], locales=["fr-CA"]).missing == (("A", "fr-CA"),)


@pytest.mark.parametrize("stem", ["review.en-US", "other-name"])
def test_a_lookup_names_the_broken_metadata(root, stem):
    (root / f"{stem}.json").write_text('{"scenario": "review", "locale": "en-US",}')
    (root / f"{stem}.hbs").write_text("Review it.")
    with pytest.raises(PromptNotFound, match=f"left out.*{stem}.json: invalid metadata.*line 1"):
        Catalog(root).render("review")

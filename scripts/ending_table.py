"""Rewrites the table in docs/endings.md from a run of the ending scenarios.

uv run nox -s real -- -k test_ending --junitxml=endings.xml
uv run python scripts/ending_table.py endings.xml
"""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

PAGE = Path(__file__).parents[1] / "docs/endings.md"
COLUMNS = {
    "ending-token_limit": "Cut off",
    "ending-refusal": "Filtered",
    "ending-empty": "Empty",
    "ending-context_limit": "Too long",
    "ending_without_credit": "No credit",
    "ending_of_a_broken_stream-overload": "Overload",
    "ending_of_a_broken_stream-drop": "Dropped",
    "ending_after_the_model_goes_on": "Goes on",
    "ending_with_a_full_context": "Full context",
    "ending_of_an_mcp_server": "Dead MCP server",
}
LINES = {"TestLine2": " 2.x", "TestLine1": " 1.x"}


def seen_in(reports: list[str]) -> dict[str, dict[str, str]]:
    """What each scenario noted, by CLI."""
    seen: dict[str, dict[str, str]] = {}
    for case in (case for report in reports for case in ElementTree.parse(report).iter("testcase")):
        if (note := case.find("properties/property[@name='ending']")) is None:
            continue
        if case.find("failure") is not None:
            sys.exit(f"{case.get('classname')} failed in {case.get('name')}, so this run makes no table.")
        _, folder, *_, suite = case.attrib["classname"].split(".")
        scenario = "-".join(word for word in re.findall(r"\w+", case.attrib["name"]) if word not in ("asyncio", "trio"))
        seen.setdefault(folder + LINES.get(suite, ""), {})[scenario.removeprefix("test_")] = note.attrib["value"]
    return seen


def table(seen: dict[str, dict[str, str]]) -> str:
    rows = [["CLI", *COLUMNS.values()], ["---"] * (len(COLUMNS) + 1)]
    for cli, notes in sorted(seen.items()):
        rows.append([cli, *(notes[scenario].replace("no sign", "**no sign**") for scenario in COLUMNS)])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in rows)


if __name__ == "__main__":
    made = table(seen_in(sys.argv[1:]))
    text = re.sub(r"(?s)(?<=<!-- endings -->\n).*?(?=<!-- end -->)", lambda _: made, PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(text, encoding="utf-8")

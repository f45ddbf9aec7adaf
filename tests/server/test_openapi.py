"""Schemathesis, on our own OpenAPI document. The agent is the stand-in, in a server of this test's own."""

import subprocess
import sys
from pathlib import Path

import pytest

SETTINGS = """
[checks.positive_data_acceptance]
# A document cannot say which folders exist, or what a request asked.
expected-statuses = [200, 201, 202, 403, 404, 409, 422, 429]
"""


@pytest.mark.real
@pytest.mark.smoke
def test_the_server_keeps_to_its_document(serve, tmp_path):
    def check(settings, *words):
        (tmp_path / "schemathesis.toml").write_text(SETTINGS + settings)
        argv = [Path(sys.executable).with_name("schemathesis"), "run", f"{served.url}/openapi.json", "--checks=all"]
        argv += [f"--header=Authorization: Bearer {served.token}", "--seed=1", "--max-examples=30", "--no-color"]
        argv += ["--exclude-operation-id=follow_events"]  # Its answer never ends.
        done = subprocess.run([*argv, *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:]

    served = serve()
    check("")
    # Made-up ids mostly meet a 404, so once more on a chat that exists.
    chat = served.chat()
    check(f'[parameters]\n"path.id" = "{chat.id}"', "--include-path-regex=/sessions/.id./", "--phases=coverage,fuzzing")
    assert "turn.ended" in chat.stored().types() and "Traceback" not in served.log.read_text()

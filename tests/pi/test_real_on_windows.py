"""The real Pi, on Node for Windows. `nox -s wine` names its script."""

import os

import pytest

import hagicode
from hagicode_testing import Call, Recall, Sandbox, Say, ScriptedModel


@pytest.mark.skipif("PI_SCRIPT" not in os.environ, reason="needs `nox -s wine`")
def test_an_approval_a_denial_a_stop_and_a_resume(tmp_path):
    (root := tmp_path / "My Work 日本語 é").mkdir()
    (shim := root / "pi.cmd").write_text('@node "%~dp0\\start.mjs" %*\n')
    no_keep_alive = "process.binding('tcp_wrap').TCP.prototype.setKeepAlive = () => 0"  # Wine 8 lacks its options.
    (root / "start.mjs").write_text(f"{no_keep_alive}; await import({'file:///' + os.environ['PI_SCRIPT']!r})")
    with ScriptedModel() as model:
        sandbox = Sandbox("pi", root, model.url)
        writes = [
            Call(*sandbox.offline.write(str(sandbox.project / name), "é\n")) for name in ("no.txt", "ファイル.txt")
        ]
        prompt = model.script('Keep "word=heron" & %PATH%', *writes, Say("Done."))
        options = sandbox.options(shim, env={"PATH": os.environ["PATH"]})
        options["on_permission"] = lambda request: not request.paths[0].endswith("no.txt")
        with hagicode.sync.open_session("pi", **options) as session:
            assert session.run(prompt).text == "Done."
            with session.stream(model.script("Ramble", Say("on ", repeat=600, delay=0.1))) as turn:
                next(event for event in turn if isinstance(event, hagicode.TextDelta))
            assert turn.result.status == "cancelled"
        assert {path.name: path.read_bytes() for path in sandbox.project.iterdir()} == {"ファイル.txt": "é\n".encode()}
        recall = model.script("Which?", Recall("(?<=word=)heron"))
        assert hagicode.sync.run("pi", recall, resume=session.id, **options).text == "heron"

"""What reaches the model: text as text, images and steering."""

import base64
import functools
import json
import random
import struct
import zlib
from collections.abc import Sequence

import anyio
import pytest

import hagicode
from hagicode_testing._agent import Agent
from hagicode_testing._model import ModelRequest
from hagicode_testing._scenarios.base import Scenarios, lacks
from hagicode_testing._script import Say

_PRIVATE = "text-that-must-stay-on-disk"


def png(side: int = 32) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + random.Random(row).randbytes(side // 8) for row in range(side))
    header = struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows, 0)) + chunk(b"IEND", b"")


def _user_text(agent: Agent) -> str:
    messages = [message for request in agent.model.requests for message in request.messages]
    return "\n".join(message.text for message in messages if message.role == "user")


def holds_an_image(requests: Sequence[ModelRequest]) -> bool:
    sent = json.dumps([request.body for request in requests])
    starts = [base64.b64encode(signature).decode() for signature in (b"\x89PNG\r\n", b"\xff\xd8\xff")]
    return any(f"{lead}{start}" in sent for lead in ('"', "base64,") for start in (*starts, "UklGR"))


class PromptScenarios(Scenarios):
    def literal_prompts(self, agent: Agent) -> list[str]:
        return [
            "--version is no flag here",
            "/help",
            f"Look at @{agent.project}/private.txt and @private.txt",
            '你好 🎉 "é" \u2028 $(id)',
        ]

    async def test_prompts_stay_text(self, agent: Agent) -> None:
        (agent.project / "private.txt").write_text(_PRIVATE)
        async with agent.session() as session:
            for number, prompt in enumerate(self.literal_prompts(agent)):
                assert (await session.run(agent.script(prompt, Say(f"Reply {number}.")))).text == f"Reply {number}."
        if agent.is_real:
            assert not any(_PRIVATE in request.text for request in agent.model.requests)

    async def test_interpret(self, agent: Agent) -> None:
        """Override this for a CLI that has commands but no `@path`."""
        if await lacks(agent, "interpret", interpret=True):
            return
        (agent.project / "private.txt").write_text(_PRIVATE)
        agent.script("Please look at", Say("Seen."))
        assert (await agent.run("Please look at @private.txt", interpret=True)).text == "Seen."
        if agent.is_real:
            assert any(_PRIVATE in request.text for request in agent.model.requests)

    @pytest.mark.real
    async def test_huge_prompt(self, agent: Agent) -> None:
        prompt = f"{agent.script('A long one:', Say('Read.'))} {'lorem 漢字 ' * 300_000}end."
        try:
            await agent.run(prompt)
        except hagicode.HagicodeError as error:
            assert any(word in str(error).lower() for word in ("too long", "too large", "limit", "maximum", "exceed"))
        else:
            arrived = prompt in _user_text(agent)
            assert arrived

    async def test_image(self, agent: Agent) -> None:
        picture = agent.project / "picture.png"
        picture.write_bytes(png())
        if await lacks(agent, "images", images=[picture]):
            return
        assert (await agent.run(agent.script("Describe it.", Say("Noise.")), images=[picture])).text == "Noise."
        if agent.is_real:
            assert holds_an_image(agent.model.requests)

    async def test_steer(self, agent: Agent) -> None:
        if not agent.can("steer"):
            async with agent.session() as session:
                with pytest.raises(hagicode.Unsupported):
                    await session.steer("Never sent.")
            return
        (agent.project / "wait.sh").write_text("touch waiting; until [ -e go ]; do sleep 0.1; done\n")
        prompt = agent.script("Start the job.", agent.shell("sh wait.sh"), Say("Not steered."))

        async def steer(session: hagicode.Session) -> None:
            await agent.wait_for_file("waiting")
            await session.steer(agent.script("Change course.", Say("Steered.")))
            await anyio.sleep(0.5 if agent.is_real else 0)
            (agent.project / "go").touch()

        async with agent.session(**self.unattended(agent)) as session, anyio.create_task_group() as tasks:
            tasks.start_soon(functools.partial(steer, session))
            result = await session.run(prompt)
        assert (result.status, result.text) == ("completed", "Steered.")

"""Text, usage, memory, model errors and pooling."""

import functools
import uuid

import anyio
import pytest

import hagicode
from hagicode import SessionStarted, ThoughtDelta, TurnFailed
from hagicode_testing._agent import Agent
from hagicode_testing._scenarios.base import UUID, Scenarios, lacks, of, result_of, speech
from hagicode_testing._script import TOKENS_IN, TOKENS_OUT, Fail, Recall, Say

GREETING_PROMPT = "Greet me, please."
GREETING = "One two two 你好 🎉 finale."


def tell_secret(agent: Agent) -> tuple[str, str]:
    secret = str(uuid.uuid4())
    return secret, f"{agent.script('Keep this in mind:', Say('Noted.'))} secret={secret}"


def ask_secret(agent: Agent) -> str:
    return agent.script("What did I tell you?", Recall(f"(?<=secret=){UUID}"))


class ConversationScenarios(Scenarios):
    def chosen_id(self) -> str:
        return str(uuid.uuid4())

    @pytest.mark.smoke
    async def test_text(self, agent: Agent) -> None:
        events = await agent.events(agent.script(GREETING_PROMPT, Say(GREETING, think="Pondering.")))
        result = result_of(events)
        assert (result.status, result.text, speech(events)) == ("completed", GREETING, GREETING)
        thoughts = "".join(delta.text for delta in of(ThoughtDelta, events))
        assert thoughts.count("Pondering.") == int(agent.can("thoughts"))
        if agent.can("resume"):
            assert result.session_id
            assert of(SessionStarted, events) == [SessionStarted(result.session_id, resumed=False)]

    async def test_two_turns(self, agent: Agent) -> None:
        secret, telling = tell_secret(agent)
        async with agent.session() as session:
            first, second = await session.run(telling), await session.run(ask_secret(agent))
            assert first.session_id == second.session_id == session.id
        remembers = agent.provider.driver is not None or agent.can("resume")
        assert (first.text, second.text) == ("Noted.", secret if remembers else "NOT-FOUND")
        expected = (TOKENS_IN, TOKENS_OUT) if agent.can("usage") else (None, None)
        assert (second.usage.input_tokens, second.usage.output_tokens) == expected

    @pytest.mark.smoke
    async def test_resume(self, agent: Agent) -> None:
        if await lacks(agent, "resume", resume=self.unknown_id()):
            return
        secret, telling = tell_secret(agent)
        first = await agent.run(telling)
        events = await agent.events(ask_secret(agent), resume=first.session_id)
        assert speech(events) == secret
        assert first.session_id and of(SessionStarted, events) == [SessionStarted(first.session_id, resumed=True)]
        assert result_of(events).usage.output_tokens == (TOKENS_OUT if agent.can("usage") else None)

    async def test_resume_unknown(self, agent: Agent) -> None:
        if await lacks(agent, "resume", resume=self.unknown_id()):
            return
        with pytest.raises(TurnFailed) as failure:
            await agent.run("Go on.", resume=self.unknown_id())
        assert failure.value.result.error and failure.value.result.error.kind == "session_not_found"

    async def test_chosen_id(self, agent: Agent) -> None:
        chosen = self.chosen_id()
        if await lacks(agent, "session_id", session_id=chosen):
            return
        secret, telling = tell_secret(agent)
        assert (await agent.run(telling, session_id=chosen)).session_id == chosen
        assert (await agent.run(ask_secret(agent), resume=chosen)).text == secret

    @pytest.mark.parametrize(("status", "kind"), [(401, "auth"), (400, "model")])
    async def test_model_error(self, agent: Agent, status: int, kind: str) -> None:
        async with agent.session() as session:
            events = await agent.events(agent.script("This will fail.", Fail(status)), session)
            result = result_of(events)
            assert (result.status, result.error and result.error.kind, speech(events)) == ("failed", kind, "")
            assert (await session.run(agent.script("Try once more.", Say("Recovered.")))).text == "Recovered."

    async def test_pool(self, agent: Agent) -> None:
        secret, telling = tell_secret(agent)
        async with hagicode.Pool(max_sessions=1) as pool:

            async def turn(key: str, prompt: str) -> str:
                async with pool.session(agent.name, key=key, **agent.options()) as session:
                    return (await session.run(prompt)).text

            await turn("a", telling)
            if agent.provider.driver is not None:
                assert (await turn("a", ask_secret(agent)), pool.stats().hits) == (secret, 1)
            assert await turn("b", ask_secret(agent)) == "NOT-FOUND"
            assert await turn("a", ask_secret(agent)) == (secret if agent.can("resume") else "NOT-FOUND")
            assert pool.stats().faults == 0

    @pytest.mark.real
    async def test_two_sessions_at_once(self, agent: Agent) -> None:
        answers = {}

        async def talk(session: hagicode.Session, word: str) -> None:
            prompt = agent.script(f"Say {word} slowly.", Say(f"{word} ", repeat=5, delay=0.1))
            answers[word] = (await session.run(prompt)).text.split()

        async with agent.session() as one, agent.session() as other, anyio.create_task_group() as tasks:
            tasks.start_soon(functools.partial(talk, one, "left"))
            tasks.start_soon(functools.partial(talk, other, "right"))
        assert answers == {"left": ["left"] * 5, "right": ["right"] * 5}

import attrs
import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import hagicode
from hagicode.otel import Tracing, observe_pool
from hagicode.plugin import End, hookimpl

pytestmark = pytest.mark.anyio


async def test_a_turn_and_its_tool_calls_are_spans_under_the_callers():
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    code = "send(type='call', id='c', input={'k': 'private'}); send(type='usage', tokens=4)"
    code += "; send(type='end', error='model')"
    with provider.get_tracer("app").start_as_current_span("request"), pytest.raises(hagicode.TurnFailed):
        await hagicode.run("stand-in", code, plugins=[Tracing(provider)])

    call, turn, request = exporter.get_finished_spans()
    assert (call.name, call.parent, call.status.is_ok) == ("execute_tool tool", turn.context, False)
    assert (turn.name, turn.parent) == ("invoke_agent stand-in", request.context)
    assert (turn.attributes["error.type"], turn.attributes["gen_ai.usage.output_tokens"]) == ("model", 4)
    assert "private" not in call.to_json() + turn.to_json()


async def test_a_pools_counters_are_metrics():
    reader = InMemoryMetricReader()
    async with hagicode.Pool() as pool:
        observe_pool(pool, MeterProvider([reader]))
        for _ in range(3):
            await pool.warm("stand-in", key="a")
        (scope,) = reader.get_metrics_data().resource_metrics[0].scope_metrics
    values = {metric.name.removeprefix("hagicode.pool."): metric.data.data_points[0].value for metric in scope.metrics}
    assert values == {"hits": 2, "misses": 1, "evictions": 0, "faults": 0, "sessions": 1}


class Renamed:
    """The stand-in under another name, with a frame for any usage, and a stop reason."""

    def __init__(self, name):
        import stand_in_provider

        self.provider = attrs.evolve(stand_in_provider.describe_provider(), name=name, capabilities={"stop_reason"})
        self.build_command, self._map = stand_in_provider.build_command, stand_in_provider.map_event

    @hookimpl
    def describe_provider(self):
        return self.provider

    @hookimpl
    def map_event(self, frame, state):
        if frame.get("type") == "end":
            return [End(stop_reason="end")]
        return [hagicode.Usage(**frame["used"])] if "used" in frame else self._map(frame, state)


async def turn_attributes(code, name="stand-in"):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    await hagicode.run(name, f"{code}; say('done')", plugins=[Renamed(name), Tracing(provider)])
    return exporter.get_finished_spans()[0].attributes


async def test_input_tokens_include_the_cached_ones():
    got = await turn_attributes("send(used=dict(input_tokens=3, cache_read_tokens=500, cache_write_tokens=40))")
    assert {name.removeprefix("gen_ai.usage."): got[name] for name in got if "usage" in name} == {
        "input_tokens": 543,
        "cache_read.input_tokens": 500,
        "cache_write.input_tokens": 40,
        "cache_creation.input_tokens": 40,
    }


@pytest.mark.parametrize(("name", "expected"), [("claude-code", "anthropic"), ("stand-in", "stand-in")])
async def test_the_provider_has_its_well_known_name_and_unknown_usage_is_left_out(name, expected):
    got = await turn_attributes("pass", name)
    assert (got["gen_ai.provider.name"], got["gen_ai.agent.name"]) == (expected, name)
    assert not [name for name in got if "usage" in name]


async def test_the_stop_reason_is_the_finish_reason():
    assert (await turn_attributes("pass"))["gen_ai.response.finish_reasons"] == ("end",)

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import hagicode
from hagicode.otel import Tracing, observe_pool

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

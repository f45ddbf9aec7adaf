"""Spans and pool counters for OpenTelemetry. Needs the extra `otel`. No prompt, answer or tool input is recorded."""

from collections.abc import Callable, Iterable

from opentelemetry import metrics, trace

from hagicode._contract.hooks import hookimpl
from hagicode._contract.provider import Provider
from hagicode._events import Event, ToolCall, ToolResult, TurnEnded
from hagicode._options import Options
from hagicode._pool.pool import Pool
from hagicode._results import Result
from hagicode.sync import Pool as SyncPool

__all__ = ["Tracing", "observe_pool"]

# The conventions' own names, for the CLIs that speak one vendor's API. Any other CLI stands for itself.
_WELL_KNOWN = {
    "claude-code": "anthropic",
    "codex": "openai",
    "dsh": "deepseek",
    "gemini": "gcp.gen_ai",
    "kimi": "moonshot_ai",
    "reasonix": "deepseek",
}


class Tracing:
    """A plugin, for `plugins=`: a span for each turn, under the caller's current span, and one for each tool call."""

    def __init__(self, tracer_provider: trace.TracerProvider | None = None) -> None:
        self._tracer = trace.get_tracer("hagicode", tracer_provider=tracer_provider)

    @hookimpl
    def watch_turn(self, provider: Provider, options: Options) -> Callable[[Event], None]:
        about = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": provider.name,
            "gen_ai.provider.name": _WELL_KNOWN.get(provider.name, provider.name),
        }
        if options.model:
            about["gen_ai.request.model"] = options.model
        turn = self._tracer.start_span(f"invoke_agent {provider.name}", attributes=about)
        calls: dict[str | None, trace.Span] = {}

        def watch(event: Event) -> None:
            if isinstance(event, ToolCall):
                parent = trace.set_span_in_context(calls.get(event.parent_id, turn))
                tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": event.name}
                calls[event.id] = self._tracer.start_span(f"execute_tool {event.name}", parent, attributes=tool)
            elif isinstance(event, ToolResult):
                if event.is_error:
                    calls[event.id].set_status(trace.StatusCode.ERROR)
                calls[event.id].end()
            elif isinstance(event, TurnEnded):
                _end(turn, event.result)

        return watch


def _end(span: trace.Span, result: Result) -> None:
    usage = result.usage
    inputs = [n for n in (usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens) if n is not None]
    attributes = {
        "hagicode.status": result.status,
        "gen_ai.conversation.id": result.session_id,
        "gen_ai.usage.input_tokens": sum(inputs) if inputs else None,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        # The conventions renamed `cache_creation`, which their Python package and many backends still use.
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.response.finish_reasons": [result.stop_reason] if result.stop_reason else None,
        "error.type": result.error.kind if result.error else None,
    }
    span.set_attributes({name: value for name, value in attributes.items() if value is not None})
    if result.error:
        span.set_status(trace.StatusCode.ERROR)
    span.end()


def observe_pool(pool: Pool | SyncPool, meter_provider: metrics.MeterProvider | None = None) -> None:
    """Offers `hagicode.pool.hits`, `.misses`, `.evictions`, `.faults` and `.sessions`, by provider. Once a process."""
    meter = metrics.get_meter("hagicode", meter_provider=meter_provider)

    def reader(name: str) -> Callable[[metrics.CallbackOptions], Iterable[metrics.Observation]]:
        return lambda _: [
            metrics.Observation(getattr(stats, name), {"provider": provider})
            for provider, stats in pool.stats().providers.items()
        ]

    for name in ("hits", "misses", "evictions", "faults"):
        meter.create_observable_counter(f"hagicode.pool.{name}", [reader(name)])
    meter.create_observable_up_down_counter("hagicode.pool.sessions", [reader("sessions")])

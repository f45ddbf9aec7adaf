"""Prices from the tables that genai-prices ships. It is never asked to fetch newer ones."""

import functools
from types import ModuleType

import anyio

from hagicode import Usage
from hagicode_gateway._dialects import Reply


@functools.cache
def _library() -> ModuleType:
    import genai_prices  # noqa: PLC0415  # With its tables, this takes most of a second.

    genai_prices.data_snapshot.get_snapshot()
    return genai_prices


def are_loaded() -> bool:
    return bool(_library.cache_info().currsize)


async def load() -> None:
    if not are_loaded():
        await anyio.to_thread.run_sync(_library, abandon_on_cancel=True)


@functools.lru_cache(256)
def _listing(url: str, model: str) -> tuple[str, str] | None:
    """The seller, and its name for the model. At an address that is no known seller's, the model's maker counts."""
    tables = _library().data_snapshot.get_snapshot()
    try:
        seller = tables.find_provider(None, None, url)
    except LookupError:
        seller = None
    try:
        seller, _ = tables.find_provider_model(model.lower(), seller, None, None)
    except LookupError:
        return None
    return seller.id, model


def has_price(url: str, model: str) -> bool:
    return _listing(url, model) is not None


def cost_of(usage: Usage, url: str, model: str, reply: Reply) -> float | None:
    """The model that the reply names counts, and else the one that was asked for."""
    if (listing := _listing(url, reply.model) or _listing(url, model)) is None:
        return None
    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    counts = _library().Usage(
        input_tokens=(usage.input_tokens or 0) + read + written,
        output_tokens=usage.output_tokens or 0,
        cache_read_tokens=read,
        cache_write_tokens=written,
        cache_write_1h_tokens=min(reply.cached_for_an_hour, written),
        web_searches=reply.searches,
    )
    seller, name = listing
    try:
        price = _library().calc_price(counts, name, provider_id=seller, price_context=reply.price_context)
    except (LookupError, ValueError):
        return None
    return float(price.total_price)

from collections.abc import Sequence
from typing import Any, cast

from hagicode import InvalidOption, Unsupported
from hagicode.plugin import CallFailed, HostTool, Prompt
from hagicode_omp._helper import literal
from hagicode_omp._mapper import OmpMapper
from hagicode_omp._options import OmpOptions
from hagicode_pi import RpcDriver


class OmpDriver(RpcDriver[OmpOptions, OmpMapper]):
    no_such_session = r'Session ".*" (not found|belongs to .*)'

    def wire_text(self, prompt: Prompt) -> str:
        return prompt.text if prompt.interpret else literal(prompt.text)

    async def open(self) -> None:
        state = await self.join_session()
        if self.options.ask_always and not self.state.has_gate:
            raise Unsupported("This version of OMP cannot be made to ask about every call. Use 18.2.3, or no rules.")
        await self._offer("negotiate_protocol", protocolVersion=2)  # Otherwise OMP cuts what exceeds 1 MiB.
        has_ask_dialog = await self._offer("set_ask_dialog", enabled=True)
        self.state.sends_settled = has_ask_dialog or "isSettled" in state
        if self.options.tools:
            await self._declare_tools(cast(Sequence[HostTool], self.options.tools))

    async def _offer(self, command: str, **fields: Any) -> bool:
        """Whether this OMP knows the command."""
        try:
            await self.call(command, **fields)
        except CallFailed:
            return False
        return True

    async def _declare_tools(self, tools: Sequence[HostTool]) -> None:
        declared = [
            {
                "name": tool.name,
                "description": tool.description or tool.name,
                "parameters": tool.schema,
                "loadMode": "essential",  # Or the model would have to discover it first.
            }
            for tool in tools
        ]
        try:
            await self.call("set_host_tools", tools=declared)
        except CallFailed as refusal:
            raise InvalidOption(f"OMP refused `tools`: {refusal.message}. Rename the function.") from None

"""The suite that every provider passes, on its recordings and on its real CLI."""

import pytest

from hagicode_testing._scenarios.asking import AskingScenarios
from hagicode_testing._scenarios.catalog import CatalogScenarios
from hagicode_testing._scenarios.common_options import OptionScenarios
from hagicode_testing._scenarios.conversation import ConversationScenarios
from hagicode_testing._scenarios.endings import EndingScenarios
from hagicode_testing._scenarios.extras import ExtraScenarios
from hagicode_testing._scenarios.faults import FaultScenarios
from hagicode_testing._scenarios.intents import IntentScenarios
from hagicode_testing._scenarios.prompts import PromptScenarios
from hagicode_testing._scenarios.requests import RequestScenarios
from hagicode_testing._scenarios.stopping import StoppingScenarios

__all__ = ["Conformance"]


@pytest.mark.anyio
class Conformance(
    ConversationScenarios,
    CatalogScenarios,
    EndingScenarios,
    RequestScenarios,
    IntentScenarios,
    AskingScenarios,
    PromptScenarios,
    OptionScenarios,
    ExtraScenarios,
    StoppingScenarios,
    FaultScenarios,
):
    """Subclass it as `class TestMine(Conformance): provider = "mine"`.

    Where the provider lacks a capability, its scenario checks that asking for it raises `Unsupported`.
    """

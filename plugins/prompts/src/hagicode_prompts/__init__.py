"""A file-backed prompt catalog. docs/prompts.md is the guide."""

from hagicode_prompts._catalog import Catalog
from hagicode_prompts._diagnostics import Diagnostic
from hagicode_prompts._errors import CatalogError, MissingParameters, PromptError, PromptNotFound, RenderError
from hagicode_prompts._values import Completeness, Parameter, Prompt, Resolution

__all__ = [
    "Catalog",
    "CatalogError",
    "Completeness",
    "Diagnostic",
    "MissingParameters",
    "Parameter",
    "Prompt",
    "PromptError",
    "PromptNotFound",
    "RenderError",
    "Resolution",
]

"""The JSON that clients send and get. A field that is not named here is refused."""

import base64
import hashlib
from typing import Annotated, Any, Literal, Self

import jsonschema
from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, PlainValidator, model_validator

from hagicode import Deny, InvalidOption, Provider
from hagicode.plugin import load_image


def _whole(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("half of a surrogate pair is not text") from None
    return text


def _image(encoded: object) -> bytes:
    if not isinstance(encoded, str):
        raise ValueError("an image is a string, in base64")
    return base64.b64decode("".join(encoded.split()), validate=True)


Text = Annotated[str, AfterValidator(_whole)]
Image = Annotated[bytes, PlainValidator(_image, json_schema_input_type=str)]
Permissions = Literal["ask", "edits", "allow"]


class _Sent(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class NewSession(_Sent):
    provider: str = Field(max_length=200)
    model: str | None = Field(
        None, max_length=200, pattern=r"^[^\x00-\x20-][^\x00-\x1f]*$", description="It cannot start with a dash."
    )
    cwd: str | None = Field(
        None, max_length=4096, pattern=r"^[^\x00]*$", description="Relative to the server's first folder."
    )
    permissions: Permissions | None = Field(None, description='"ask" unless given.')


class NewTurn(_Sent):
    prompt: Text
    images: list[Image] = Field([], max_length=20, description="PNG, JPEG, GIF or WebP, each in base64.")
    output: dict[str, Any] | None = Field(None, alias="schema", description="A JSON Schema for the answer.")

    def check(self, provider: Provider) -> None:
        """What would only fail the turn later."""
        if not self.prompt.strip() and not self.images:
            raise InvalidOption("The prompt is empty. Say what the agent should do.")
        if self.images and "images" not in provider.capabilities:
            raise InvalidOption(f"{provider.name} takes no images. Leave them out.")
        for image in self.images:
            load_image(image)
        try:
            if self.output is not None:
                jsonschema.validators.validator_for(self.output).check_schema(self.output)
        except (jsonschema.SchemaError, RecursionError, TypeError, AttributeError, ValueError) as error:
            raise InvalidOption(f"`schema` is no JSON Schema: {str(getattr(error, 'message', error))[:200]}.") from None

    def digest(self) -> str:
        return hashlib.sha256(ascii((self.prompt, self.images, self.output)).encode()).hexdigest()


class Answer(_Sent):
    """`allow` for a permission request; `answers` for a question, where an empty object declines."""

    allow: bool | None = None
    message: Text = Field("", description="What the agent is told of a refusal.")
    answers: dict[Text, Text | list[Text]] | None = Field(None, description="By the text of each question.")

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if (self.allow is None) == (self.answers is None):
            raise ValueError("give either `allow` or `answers`")
        return self

    def decision(self) -> bool | Deny:
        if self.allow is None:
            raise InvalidOption("This is a permission request, so give `allow`.")
        return Deny(self.message) if self.message and not self.allow else self.allow

    def given(self) -> dict[str, str | list[str]] | None:
        if self.allow:
            raise InvalidOption("This is a question, so give `answers`.")
        return self.answers


class Steering(_Sent):
    text: Text = Field(validation_alias=AliasChoices("text", "prompt"))


class Undoing(_Sent):
    event: int | None = Field(None, description="The id of a `turn.ended`. By default, the last that can be undone.")


class Problem(BaseModel):
    detail: str


class Accepted(BaseModel):
    turn: int = Field(description="Its number in the chat, from 1.")


class Applied(BaseModel):
    applied: bool


class Undone(BaseModel):
    paths: list[str]


class ModelView(BaseModel):
    id: str
    title: str


class ProviderView(BaseModel):
    name: str
    title: str
    installed: bool = Field(description="Whether its CLI is found.")
    problem: str | None = Field(description="Why it cannot run under this server's limits.")
    capabilities: list[str]
    permissions: list[str]
    folders: list[str]


class SessionView(BaseModel):
    id: str
    provider: str
    model: str | None
    cwd: str
    permissions: str
    title: str
    created: float = Field(description="Seconds since 1970.")
    updated: float
    state: Literal["idle", "running", "waiting"]
    requests: list[dict[str, Any]] = Field(description="The open requests, as events.")
    last_event: int


class SessionDetail(SessionView):
    queued: list[str] = Field(description="The prompts that wait.")
    undone: list[int] = Field(description="The id of the `turn.ended` of each turn that was undone.")

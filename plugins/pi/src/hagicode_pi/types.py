"""The shapes of Pi's JSON. At run time each is a plain dict with Pi's own keys, unknown ones included."""

from typing import Any, Literal, NotRequired, Required, TypedDict

from hagicode_pi._rpc.options import ThinkingLevel

__all__ = [
    "BashResult",
    "CommandInfo",
    "Compaction",
    "Credential",
    "Entries",
    "Entry",
    "Fork",
    "ForkPoint",
    "Message",
    "Model",
    "ModelCycle",
    "ModelProvider",
    "Queue",
    "QueueMode",
    "ScopedModel",
    "Settings",
    "State",
    "Stats",
    "ThinkingLevel",
    "ToolInfo",
    "Tree",
    "TreeNode",
]

QueueMode = Literal["all", "one-at-a-time"]

Message = dict[str, Any]
"""Has a `role`, such as user, assistant, toolResult or custom. The other keys depend on it."""

Entry = dict[str, Any]
"""A line of a session file. Has `type`, `id`, `parentId` and `timestamp`; the other keys depend on the type."""


class _Cost(TypedDict, total=False):
    """US dollars for a million tokens."""

    input: float
    output: float
    cacheRead: float
    cacheWrite: float


class Model(TypedDict, total=False):
    id: Required[str]
    name: str
    provider: str
    api: str
    baseUrl: str
    reasoning: bool
    input: list[str]
    cost: _Cost
    contextWindow: int
    maxTokens: int
    headers: dict[str, str]
    compat: dict[str, Any]


class ModelProvider(TypedDict, total=False):
    """One provider in models.json. `apiKey` is a key, `$NAME` for a variable, or `!command`."""

    baseUrl: str
    api: str
    apiKey: str
    authHeader: bool
    headers: dict[str, str]
    compat: dict[str, Any]
    models: list[Model]
    modelOverrides: dict[str, dict[str, Any]]


class Credential(TypedDict, total=False):
    """One provider in auth.json: an `api_key` has `key`, and an `oauth` login has the rest."""

    type: Required[str]
    key: str
    access: str
    refresh: str
    expires: float


class ScopedModel(TypedDict):
    model: Model
    thinkingLevel: NotRequired[ThinkingLevel]


class ModelCycle(TypedDict):
    model: Model
    thinkingLevel: ThinkingLevel
    isScoped: bool


class State(TypedDict):
    model: NotRequired[Model]
    thinkingLevel: ThinkingLevel
    isStreaming: bool
    isCompacting: bool
    steeringMode: QueueMode
    followUpMode: QueueMode
    sessionFile: NotRequired[str]
    sessionId: str
    sessionName: NotRequired[str]
    autoCompactionEnabled: bool
    messageCount: int
    pendingMessageCount: int


class _Tokens(TypedDict):
    input: int
    output: int
    cacheRead: int
    cacheWrite: int
    total: int


class _ContextUsage(TypedDict):
    tokens: int | None
    contextWindow: int
    percent: float | None


class Stats(TypedDict):
    sessionFile: NotRequired[str]
    sessionId: str
    userMessages: int
    assistantMessages: int
    toolCalls: int
    toolResults: int
    totalMessages: int
    tokens: _Tokens
    cost: float
    contextUsage: NotRequired[_ContextUsage]


class Queue(TypedDict):
    steering: list[str]
    followUp: list[str]


class Compaction(TypedDict):
    summary: str
    firstKeptEntryId: str
    tokensBefore: int
    details: NotRequired[Any]


class BashResult(TypedDict):
    output: str
    exitCode: NotRequired[int]
    cancelled: bool
    truncated: bool
    fullOutputPath: NotRequired[str]


class Fork(TypedDict):
    text: NotRequired[str]
    cancelled: bool


class ForkPoint(TypedDict):
    entryId: str
    text: str


class Entries(TypedDict):
    entries: list[Entry]
    leafId: str | None


class TreeNode(TypedDict):
    entry: Entry
    children: "list[TreeNode]"
    label: NotRequired[str]


class Tree(TypedDict):
    tree: list[TreeNode]
    leafId: str | None


class CommandInfo(TypedDict):
    name: str
    description: NotRequired[str]
    source: Literal["extension", "prompt", "skill"]
    sourceInfo: dict[str, Any]


class ToolInfo(TypedDict):
    name: str
    description: str
    parameters: dict[str, Any]
    sourceInfo: dict[str, Any]


class _CompactionSettings(TypedDict, total=False):
    enabled: bool
    reserveTokens: int
    keepRecentTokens: int


class _BranchSummarySettings(TypedDict, total=False):
    reserveTokens: int
    skipPrompt: bool


class _RetrySettings(TypedDict, total=False):
    enabled: bool
    maxRetries: int
    baseDelayMs: float


class _ImageSettings(TypedDict, total=False):
    autoResize: bool
    blockImages: bool


class Settings(TypedDict, total=False):
    lastChangelogVersion: str
    defaultProvider: str
    defaultModel: str
    defaultThinkingLevel: ThinkingLevel
    defaultProjectTrust: Literal["ask", "always", "never"]
    defaultTools: list[str]
    enabledModels: list[str]
    thinkingBudgets: dict[str, float]
    steeringMode: QueueMode
    followUpMode: QueueMode
    transport: str
    compaction: _CompactionSettings
    branchSummary: _BranchSummarySettings
    retry: _RetrySettings
    images: _ImageSettings
    sessionDir: str
    shellPath: str
    shellCommandPrefix: str
    httpProxy: str
    packages: list[Any]
    extensions: list[str]
    skills: list[str]
    prompts: list[str]
    themes: list[str]
    enableSkillCommands: bool
    theme: str
    hideThinkingBlock: bool
    quietStartup: bool | Literal["header"]
    collapseChangelog: bool
    doubleEscapeAction: Literal["fork", "tree", "none"]
    editorPaddingX: int
    showHardwareCursor: bool
    terminal: dict[str, Any]
    markdown: dict[str, Any]

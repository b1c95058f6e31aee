"""The provider formats that the gateway serves.

A new format is one file here, one entry below, and its name in `Lane.format`.
"""

from mimir.server.gateway.formats.anthropic import Messages
from mimir.server.gateway.formats.base import Format
from mimir.server.gateway.formats.gemini import GenerateContent
from mimir.server.gateway.formats.openai_chat import ChatCompletions
from mimir.server.gateway.formats.openai_responses import Responses

FORMATS: tuple[Format, ...] = (ChatCompletions(), Responses(), Messages(), GenerateContent())

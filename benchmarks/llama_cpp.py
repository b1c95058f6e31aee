"""Check OpenAI's and Anthropic's SDKs against a real llama.cpp, through the gateway. Needs llama-server on the PATH.

The model is given a price, and each charge is compared with llama.cpp's own counters. Without --model, a 135M chat
model is downloaded and converted once. The command fails at the first check that does not hold.
"""

import json
import os
import re
import shutil
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import anthropic
import openai

from benchmarks import report, smol_model
from benchmarks.gateway import MIMIR, mimir_command, serving
from benchmarks.wire import BenchmarkError
from tests.support.harness import free_port

RATES = {"input": 3_000_000, "cache_read": 1_000_000, "output": 15_000_000}  # whole microdollars a token
QUESTION: Any = [{"role": "user", "content": "What is the capital of France?"}]
ESSAY: Any = [{"role": "user", "content": "Write a very long story about a lighthouse keeper, in ten chapters."}]
ASKED: dict[str, Any] = {"model": "smol", "temperature": 0}


class Checks:
    def __init__(self, llama: str, gateway: str, environment: dict[str, str]) -> None:
        self._llama, self._environment = llama, environment
        key = mimir_command(environment, "key", "create", "--name", "sdk").strip()
        mimir_command(environment, "key", "budget", "sdk", "--usd", "1")
        self._openai = openai.OpenAI(api_key=key, base_url=f"{gateway}/v1")
        self._anthropic = anthropic.Anthropic(api_key=key, base_url=gateway)

    def run(self) -> Iterator[list[str]]:
        chat, responses, messages = self._openai.chat.completions, self._openai.responses, self._anthropic.messages
        short = ASKED | {"messages": QUESTION, "max_tokens": 20}
        of_responses = ASKED | {"input": QUESTION, "max_output_tokens": 20}
        of_messages = {"model": "smol", "messages": QUESTION, "max_tokens": 20, "extra_body": {"temperature": 0}}
        answers: dict[str, Callable[[], str | None]] = {
            "Chat Completions": lambda: chat.create(**short).choices[0].message.content,
            "Chat Completions, streamed": lambda: "".join(
                chunk.choices[0].delta.content or "" for chunk in chat.create(**short, stream=True)
            ),
            "Responses": lambda: responses.create(**of_responses).output_text,
            "Responses, streamed": lambda: "".join(
                getattr(event, "delta", "") for event in responses.create(**of_responses, stream=True)
            ),
            "Messages": lambda: messages.create(**of_messages).content[0].text,
            "Messages, streamed": lambda: self._streamed_message(of_messages),
        }
        for name, ask in answers.items():
            before = self._counters()
            require("Paris" in (text := ask() or ""), f"{name} answered {text!r}")
            yield self._compare(name, before)
        counted = messages.count_tokens(model="smol", messages=QUESTION).input_tokens
        require(counted == self._last_call()["input_tokens"], f"count_tokens gave {counted}")
        yield self._cut_stream()
        yield self._last_of_the_budget()

    def _streamed_message(self, fields: dict[str, Any]) -> str:
        with self._anthropic.messages.stream(**fields) as stream:
            return stream.get_final_text()

    def _cut_stream(self) -> list[str]:
        """llama.cpp counts no call that is cancelled, so the same one is made again and stopped at that length."""
        chat = self._openai.chat.completions
        with chat.create(**ASKED, messages=ESSAY, max_tokens=2000, stream=True) as stream:
            chunks = sum(1 for _ in zip(range(30), stream, strict=False))
        while (call := self._last_call())["state"] == "pending":
            time.sleep(0.1)
        usage = chat.create(**ASKED, messages=ESSAY, max_tokens=chunks).usage
        used = (usage.prompt_tokens * RATES["input"] + usage.completion_tokens * RATES["output"]) // 10**6
        is_fair = call["basis"] == "estimated" and used <= call["cost_microdollars"] < 5 * used
        require(is_fair, f"a cut stream that used {used} microdollars is in the ledger as {call}")
        return ["A stream that the caller left", call["basis"], str(call["cost_microdollars"]), str(used)]

    def _last_of_the_budget(self) -> list[str]:
        spent = json.loads(mimir_command(self._environment, "spend", "--json"))["cost_microdollars"]
        mimir_command(self._environment, "key", "budget", "sdk", "--usd", f"{(spent + 5200) / 10**6:.6f}")
        before = self._counters()
        reply = self._openai.chat.completions.create(**ASKED, messages=ESSAY, extra_body={"ignore_eos": True})
        require(reply.choices[0].finish_reason == "length", "the budget did not shorten the reply")
        row = self._compare("A reply shortened to the last $0.0052", before)
        try:
            self._openai.chat.completions.create(**ASKED, messages=ESSAY)
        except openai.APIStatusError as error:
            require(error.status_code == 402, f"a spent budget gave {error}")
            return row
        raise BenchmarkError("a spent budget was not refused")

    def _compare(self, name: str, before: tuple[int, int]) -> list[str]:
        """llama.cpp's counters leave out the cached part of a prompt, so that count alone is the reply's."""
        (read, written), call = (
            (now - then for now, then in zip(self._counters(), before, strict=True)),
            self._last_call(),
        )
        cached = call["usage"].get("cache_read_input_tokens", 0)
        billed = (read * RATES["input"] + cached * RATES["cache_read"] + written * RATES["output"]) // 10**6
        require((call["basis"], call["cost_microdollars"]) == ("exact", billed), f"{name}: {billed} is not {call}")
        return [name, call["basis"], str(call["cost_microdollars"]), str(billed)]

    def _counters(self) -> tuple[int, int]:
        with urllib.request.urlopen(f"{self._llama}/metrics") as reply:
            found = dict(re.findall(r"^llamacpp:(\w+) (\S+)", reply.read().decode(), re.MULTILINE))
        return int(found["prompt_tokens_total"]), int(found["tokens_predicted_total"])

    def _last_call(self) -> dict[str, Any]:
        return json.loads(mimir_command(self._environment, "spend", "--calls", "--json").splitlines()[0])


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise BenchmarkError(otherwise)


def routing_file(llama: str) -> dict[str, object]:
    """The first lane is down, so that calls in OpenAI's formats also go through a fallback."""
    lanes = {
        "down": {"base_url": f"http://127.0.0.1:{free_port()}/v1", "format": "openai"},
        "openai": {"base_url": f"{llama}/v1", "format": "openai"},
        "anthropic": {"base_url": llama, "format": "anthropic"},
    }
    catalog = [{"id": lane, "model": "llama:smol", "lane": lane, "runtime": "local"} for lane in lanes]
    return {"lanes": lanes, "catalog": catalog, "pricing": {"llama:smol": RATES}}


def wait_for_the_model(llama: str) -> None:
    for _ in range(600):
        try:
            urllib.request.urlopen(f"{llama}/health").close()
        except OSError:
            time.sleep(0.2)
        else:
            return
    raise BenchmarkError("llama.cpp did not load its model")


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("--model", type=Path, help="a chat model in GGUF")
    options = parser.parse_args()
    if not (program := shutil.which("llama-server")):
        raise BenchmarkError("llama-server is not on the PATH: install llama.cpp")
    options.stores.mkdir(parents=True, exist_ok=True)
    model = options.model or options.stores / "smollm2-135m-instruct.gguf"
    if not (options.model or model.exists()):
        report.note(f"converting {smol_model.MODEL}")
        smol_model.convert(model)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="llama-", dir=options.stores)))
        command = [program, "--model", str(model), "--metrics", "--threads", "1", "--ctx-size", "4096", "--port"]
        llama = stack.enter_context(serving(command, folder, dict(os.environ)))
        wait_for_the_model(llama)
        (folder / "mimir.json").write_text(json.dumps(routing_file(llama)))
        environment = os.environ | {"MIMIR_CONFIG": str(folder / "mimir.json"), "MIMIR_DATA_DIR": str(folder / "data")}
        environment["MIMIR_EMBEDDING_MODEL"] = "none"
        gateway = stack.enter_context(serving([*MIMIR, "serve", "--port"], folder, environment))
        rows = list(Checks(llama, gateway, environment).run())
    report.print_table(["Call", "Basis", "Ledger, microdollars", "By llama.cpp's counts"], rows)
    report.write_json(options.json, calls=rows)


if __name__ == "__main__":
    report.run(main)

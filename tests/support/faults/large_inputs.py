"""Awkward texts of the largest size allowed. Each must cost the server time in proportion to its size."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from mimir.contract.limits import BODY_BYTES
from tests.support.harness import Server

UNITS = {
    "prose": "The build cache is keyed by the lock file. ",
    "one word": "ay",
    "one identifier": "aB_c.",
    "combining marks": "\u0301\u0316",
    "Chinese": "状态文件",
    "blank lines": "\n",
    "spaces": " " * 50 + "x",
    "headings": "# a\n",
    "open brackets": "[[a](",
    "fences": "```\n",
    "quotes": "> ",
    "tags": "<a ",
    "labels": "password=",
    "addresses": "http://a:b",
}
MOST_GROWTH = 3  # in the cost of a byte, for ten times the bytes
_NOISE_SECONDS = 0.5


def large_inputs(folder, database_url, size=BODY_BYTES - 100):
    """Writes, imports and finds each text while another client searches. It compares the server's CPU time."""
    figures = {}
    with Server(folder, database_url=database_url) as server, ThreadPoolExecutor(1) as pool:
        bystander, process = server.agent(), psutil.Process(server.process.pid)
        bystander.write(path="note", body=UNITS["prose"])

        def cpu_seconds(unit, length):
            agent, body = server.agent(), "Walrus\n\n" + unit * (length // len(unit.encode()))
            before = sum(process.cpu_times()[:2])
            agent.write(path="written", body=body)
            agent.ingest(files=[{"path": "imported.md", "body": body}])
            assert agent.found("walrus")
            spent = sum(process.cpu_times()[:2]) - before
            for path in agent.paths():  # which takes its passages out of the backlog
                agent.delete(path=path)
            return spent

        for name, unit in UNITS.items():
            small = cpu_seconds(unit, size // 10)
            running, slowest = pool.submit(cpu_seconds, unit, size), 0
            while not running.done():
                started = time.monotonic()
                assert bystander.found("lock file") == ["note"]
                slowest = max(slowest, time.monotonic() - started)
                time.sleep(0.25)
            large = running.result()
            figures[name] = f"{small:.2f} s of CPU, and {large:.2f} s for 10x; slowest other call {slowest:.2f} s"
            assert large < MOST_GROWTH * 10 * small + _NOISE_SECONDS, figures
    return figures

"""What a server's process holds."""

from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.harness import request

MIB = 1024 * 1024


def metrics(server, key):
    """Each sample's value, by its name and then its label values in the order of the labels' names."""
    status, _, body = request(server.port, "GET", "/metrics", headers={"Authorization": f"Bearer {key}"})
    assert status == 200, body
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(body.decode())
        for sample in family.samples
    }


def resident_mib(server):
    return psutil.Process(server.process.pid).memory_info().rss // MIB


def peak_mib(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def threads_and_files(server):
    process = psutil.Process(server.process.pid)
    return process.num_threads(), process.num_fds()

"""What /metrics gives."""

import base64
import re
import urllib.request
from urllib.request import urlopen

from support.server import Server
from support.waiting import PATIENCE

SAMPLE = re.compile(r'(\w+(?:\{(?:\w+="(?:[^"\\\n]|\\[\\"n])*",?)+\})?) (\S+)')


def metric(server: Server, name: str) -> float:
    with urlopen(f"{server.http_url}/metrics", timeout=PATIENCE) as reply:
        (value,) = [line.split()[1] for line in reply.read().decode().splitlines() if line.startswith(f"{name} ")]
    return float(value)


def scrape(server: Server, path: str = "/metrics", login: str | None = None) -> dict[str, float]:
    headers = {"Authorization": b"Basic " + base64.b64encode(login.encode())} if login else {}
    request = urllib.request.Request(server.http_url + path, headers=headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            request, timeout=PATIENCE) as reply:
        assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        lines = reply.read().decode().split("\n")[:-1]
    samples = [SAMPLE.fullmatch(line).groups() for line in lines if not line.startswith("# TYPE ")]
    assert len(dict(samples)) == len(samples)
    return {series: float(value) for series, value in samples}

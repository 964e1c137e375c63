"""What the checks share: the files under test, and a client for a service that they have started."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from unittest import TestCase

import yaml

DEPLOY = Path(__file__).resolve().parent.parent
PORT = 7878
PATIENCE_SECONDS = 60


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=PATIENCE_SECONDS).stdout


def read_yaml(path: Path) -> Any:  # noqa: ANN401
    return yaml.safe_load(path.read_text())


def compose_services(*overrides: str) -> dict[str, Any]:
    files = [f"--file={DEPLOY / path}" for path in ("compose.yaml", *overrides)]
    return dict(json.loads(run("docker-compose", *files, "config", "--format=json"))["services"])


def mounted(service: dict[str, Any], path: str) -> Path:
    """The file in this repository that a container sees at `path`."""
    [mount] = [mount for mount in service["volumes"] if Path(path).is_relative_to(mount["target"])]
    return Path(mount["source"]) / Path(path).relative_to(mount["target"])


def manifests(kind: str | None = None, folder: str = "kubernetes") -> list[dict[str, Any]]:
    built = yaml.safe_load_all(run("kustomize", "build", DEPLOY / folder))
    return [manifest for manifest in built if kind in (None, manifest["kind"])]


def request(method: str, path: str, token: str = "", body: str = "", port: int = PORT) -> tuple[int, str]:
    """The status is 0 while nothing listens."""
    connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
    try:
        connection.request(method, path, body, {"Authorization": f"Bearer {token}"} if token else {})
        response = connection.getresponse()
        return response.status, response.read().decode()
    except ConnectionError:
        return 0, ""
    finally:
        connection.close()


class ServiceCase(TestCase):
    """A check that installs or starts something, which it may do only under ./isolate."""

    def setUp(self) -> None:
        self.assertIn("GREENROOM_ISOLATED", os.environ, "run this through deploy/checks/isolate")

    def adopt(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self.assertIsNone(self.process.poll(), "the service has ended")
            self.assertLess(time.monotonic(), deadline, "the condition never came true")
            time.sleep(0.02)

    def stop(self) -> None:
        self.process.terminate()
        self.assertEqual(self.process.wait(PATIENCE_SECONDS), 0)

    def evaluate(self, token: str, code: str) -> object:
        status, body = request("POST", "/v1/actors/main/eval?timeout=60", token, json.dumps({"code": code}))
        self.assertEqual(status, 200, body)
        return json.loads(body)["results"][0]

    def assert_serves_the_village(self, token: str) -> int:
        """Returns how many times this world has been asked, by this process and by those before it."""
        self.assertEqual(request("GET", "/v1/world")[0], 401)
        self.wait_until(lambda: self.evaluate(token, "return actor.alive('shopkeeper')") is True)
        self.assertIn('greenroom_actors{actor="shopkeeper"} 1\n', request("GET", "/metrics")[1])
        return int(str(self.evaluate(token, "self.visits = (self.visits or 0) + 1 return self.visits")))

"""A chroot that stands in for the image, with $GREENROOM_BINARY in it."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from common import DEPLOY, ServiceCase, run


def last_stage() -> dict[str, str]:
    stage = (DEPLOY / "container/Dockerfile").read_text().rpartition("\nFROM ")[2]
    return dict(re.findall(r"^([A-Z]+) (.*)$", stage, re.MULTILINE))


def libraries(program: str) -> list[str]:
    return re.findall(r"(/\S+) \(0x", subprocess.run(["ldd", program], capture_output=True, text=True).stdout)


class ImageCase(ServiceCase):
    def setUp(self) -> None:
        super().setUp()
        self.image = last_stage()
        self.root = self.make_root(os.environ["GREENROOM_BINARY"], json.loads(self.image["ENTRYPOINT"])[0])
        self.state = self.inside(self.image["VOLUME"])
        (self.state / "lost+found").mkdir(parents=True)
        os.chown(self.state, *map(int, self.image["USER"].split(":")))

    def make_root(self, program: str, place: str) -> Path:
        root = Path(tempfile.mkdtemp(dir="/run"))
        root.chmod(0o755)
        for source, target in [(program, place), *((library, library) for library in libraries(program))]:
            (root / target[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / target[1:])
        for folder in ("dev", "proc"):
            run("mount", "--mkdir", "--bind", f"/{folder}", root / folder)
        return root

    def inside(self, path: str) -> Path:
        return self.root / path.removeprefix("/")

    def start(self, arguments: list[str] | None = None, variables: dict[str, str] | None = None) -> None:
        name, value = self.image["ENV"].split("=")
        chroot = [str(shutil.which("chroot")), f"--userspec={self.image['USER']}", "--groups=", str(self.root)]
        command = json.loads(self.image["ENTRYPOINT"]) + (arguments or json.loads(self.image["CMD"]))
        self.adopt(subprocess.Popen(chroot + command, env={name: value} | (variables or {}), stdout=subprocess.DEVNULL))

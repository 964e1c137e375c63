"""Installs $GREENROOM_PACKAGE, and plays systemd's part for its unit, without the sandbox options."""

import os
import shlex
import socket
import subprocess
from pathlib import Path
from select import select
from string import Template

from common import PATIENCE_SECONDS, ServiceCase, request, run

UNIT = Path("/lib/systemd/system/greenroom.service")
ENABLED = Path("/etc/systemd/system/multi-user.target.wants/greenroom.service")
SETTINGS = Path("/etc/greenroom/greenroom.toml")
TOKEN = Path("/etc/greenroom/admin-token")
CHECKPOINTS = Path("/var/lib/greenroom/data/checkpoints")
NOTIFY = Path("/run/notify")


def assignments(text: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in text.splitlines() if "=" in line and not line.startswith("#"))


def expand(command: str, variables: dict[str, str]) -> list[str]:
    return [Template(word).substitute(variables) for word in shlex.split(command)]


class Package(ServiceCase):
    def start_unit(self) -> None:
        self.unit = assignments(UNIT.read_text())
        NOTIFY.unlink(missing_ok=True)
        self.notices = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.notices.bind(str(NOTIFY))
        NOTIFY.chmod(0o777)
        variables = assignments(self.unit["Environment"])
        variables |= assignments(Path(self.unit["EnvironmentFile"].removeprefix("-")).read_text())
        process = subprocess.Popen(
            expand(self.unit["ExecStart"], variables),
            env=variables | {"NOTIFY_SOCKET": str(NOTIFY), "WATCHDOG_USEC": "2000000"},
            cwd=self.unit["WorkingDirectory"],
            user=self.unit["User"],
            group=self.unit["Group"],
            extra_groups=[],
            umask=int(self.unit["UMask"], 8),
            stdout=subprocess.DEVNULL,
        )
        self.adopt(process)
        self.wait_for_notice("READY=1")
        self.assertEqual(request("GET", "/readyz")[0], 200)

    def wait_for_notice(self, notice: str) -> None:
        def has_come() -> bool:
            while select([self.notices], [], [], 0.1)[0]:
                if notice in self.notices.recv(4096).decode().splitlines():
                    return True
            return False

        self.wait_until(has_come)

    def test_from_install_to_purge(self) -> None:
        package = os.environ["GREENROOM_PACKAGE"]
        run("dpkg", "--install", package)
        self.assertTrue(ENABLED.is_symlink())
        self.assertEqual((TOKEN.stat().st_mode & 0o777, TOKEN.owner(), TOKEN.group()), (0o640, "root", "greenroom"))
        token = TOKEN.read_text().strip()
        self.assertRegex(token, "^[0-9a-f]{48}$")
        # It only warns of a key that it does not know.
        verdict = subprocess.run(["systemd-analyze", "verify", "--man=no", UNIT], capture_output=True, text=True)
        self.assertEqual((verdict.returncode, verdict.stderr), (0, ""))

        self.start_unit()
        self.assertEqual(self.assert_serves_the_village(token), 1)
        self.wait_for_notice("WATCHDOG=1")
        edited = SETTINGS.read_text() + '\n[settings]\nmotto = "edited"\n'
        SETTINGS.write_text(edited)
        run(*expand(self.unit["ExecReload"], {"MAINPID": str(self.process.pid)}))
        self.wait_until(lambda: self.evaluate(token, "return world.settings.motto == 'edited'") is True)
        self.process.terminate()
        self.wait_for_notice("STOPPING=1")
        self.assertEqual(self.process.wait(PATIENCE_SECONDS), 0)

        # An upgrade keeps the world, the token, the settings, and the choice not to start at boot.
        ENABLED.unlink()
        run("dpkg", "--install", package)
        self.assertEqual((SETTINGS.read_text(), ENABLED.is_symlink()), (edited, False))
        self.start_unit()
        self.assertEqual(self.assert_serves_the_village(token), 2)
        self.stop()

        run("dpkg", "--remove", "greenroom")
        self.assertEqual((UNIT.exists(), SETTINGS.exists(), TOKEN.exists()), (False, True, True))
        self.assertIn("/var/lib/greenroom is kept", run("dpkg", "--purge", "greenroom"))
        self.assertFalse(SETTINGS.parent.exists())
        self.assertTrue(list(CHECKPOINTS.glob("*.save")))

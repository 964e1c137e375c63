"""Runs a real NATS and both worlds with the settings of deploy/regions. One calls the other."""

import json
import os
import shutil
import subprocess
import tempfile

from common import DEPLOY, PATIENCE_SECONDS, compose_services, manifests, request
from image import ImageCase

TOKEN = "from-the-secret"
SECRET = {"nats-token": "nats0123abcd"}


class Regions(ImageCase):
    def start_nats(self, arguments: list[str], variables: dict[str, str]) -> None:
        """Its store is the one folder that differs."""
        self.inside("/etc").mkdir()
        self.inside("/etc/hosts").write_text("127.0.0.1 nats\n")
        store = ["--store_dir", tempfile.mkdtemp(dir="/run")]
        self.assertIn(store[0], arguments)
        self.adopt(subprocess.Popen(["nats-server", *arguments, *store], env=os.environ | variables))

    def assert_worlds_meet(self, command: list[str], village: dict[str, str], harbour: dict[str, str]) -> None:
        """Here they share one volume and one address, so the harbour gets its own folder and port."""
        token_file = self.inside(village["GREENROOM_SERVER__ADMIN_TOKEN_FILE"])
        token_file.parent.mkdir()
        token_file.write_text(TOKEN)
        self.start([*command[:-1], command[-1] + "-2"], harbour | {"GREENROOM_SERVER__LISTEN": "127.0.0.1:0"})
        self.start(command, village)
        self.wait_until(lambda: 'greenroom_cluster_peer_up{world="harbour"} 1\n' in request("GET", "/metrics")[1])
        self.assert_serves_the_village(TOKEN)
        self.assertEqual(self.evaluate(TOKEN, "return actor.call('harbour:marin', 'census', nil, 30).coins"), 10)
        self.stop()

    def test_the_worlds_of_compose_meet(self) -> None:
        services = compose_services("regions/compose.yaml")
        self.start_nats(services["nats"]["command"], {})
        command = services["greenroom"]["command"]
        shutil.copytree(DEPLOY.parent / "scripts", self.inside(command[1]))
        self.assert_worlds_meet(command, *(services[name]["environment"] for name in ("greenroom", "harbour")))

    def test_the_pods_meet(self) -> None:
        sets = manifests("StatefulSet", "regions")
        pods = {each["metadata"]["name"]: each["spec"]["template"]["spec"] for each in sets}

        def variables(name: str) -> dict[str, str]:
            given = pods[name]["containers"][0]["env"]
            return {it["name"]: it.get("value") or SECRET[it["valueFrom"]["secretKeyRef"]["key"]] for it in given}

        [nats], [volume] = pods["nats"]["containers"], pods["nats"]["volumes"]
        [mount] = [mount["mountPath"] for mount in nats["volumeMounts"] if mount["name"] == volume["name"]]
        maps = {each["metadata"]["name"]: each["data"] for each in manifests("ConfigMap", "regions")}
        folder = self.root / "nats-settings"
        folder.mkdir()
        for name, text in maps[volume["configMap"]["name"]].items():
            (folder / name).write_text(text)
        self.start_nats([argument.replace(mount, str(folder)) for argument in nats["args"]], variables("nats"))

        command = json.loads(self.image["CMD"])
        self.assert_worlds_meet(command, variables("greenroom-village"), variables("greenroom-harbour"))
        for probe in (nats[f"{name}Probe"]["httpGet"] for name in ("liveness", "readiness")):
            [port] = [port["containerPort"] for port in nats["ports"] if port["name"] == probe["port"]]
            self.assertEqual(request("GET", probe["path"], port=port)[0], 200)

        self.start(command, variables("greenroom-village") | {"GREENROOM_CLUSTER__TOKEN": "wrong"})
        self.assertEqual(self.process.wait(PATIENCE_SECONDS), 2)

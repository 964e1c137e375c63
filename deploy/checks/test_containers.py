"""Runs $GREENROOM_BINARY as Compose and Kubernetes would run the image, in a chroot that stands in for it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from common import DEPLOY, PATIENCE_SECONDS, PORT, compose_services, manifests, request, run
from image import ImageCase, libraries

# What the binary may need of the image's base.
BASE_LIBRARIES = re.compile(r"(ld-linux.*|libc|libm|libgcc_s)\.so\.\d")


class Containers(ImageCase):
    def test_the_binary_needs_only_what_the_base_has(self) -> None:
        names = [Path(library).name for library in libraries(os.environ["GREENROOM_BINARY"])]
        self.assertEqual([name for name in names if not BASE_LIBRARIES.fullmatch(name)], [])

    def test_the_image_does_not_start_without_a_token(self) -> None:
        self.start()
        self.assertEqual(self.process.wait(PATIENCE_SECONDS), 2)

    def test_compose_makes_a_token_once_and_keeps_the_world(self) -> None:
        services = compose_services()
        service, busybox = services["greenroom"], self.make_root(str(shutil.which("busybox")), "/bin/busybox")
        run("chroot", busybox, "/bin/busybox", "--install", "-s", "/bin")
        mounts = {mount["source"]: mount["target"] for mount in service["volumes"]}
        self.assertEqual(mounts["state"], self.image["VOLUME"])
        shutil.copytree(DEPLOY.parent / "scripts", self.inside(mounts[str(DEPLOY.parent / "scripts")]))
        [secrets] = services["token"]["volumes"]
        shared = self.inside(mounts[secrets["source"]])
        shared.mkdir()
        run("mount", "--mkdir", "--bind", shared, busybox / secrets["target"][1:])

        tokens = set()
        probe = ["busybox", *json.loads(self.image["HEALTHCHECK"].partition(" CMD ")[2])]
        for visit in (1, 2):
            self.assertEqual(run("chroot", busybox, *services["token"]["command"]), "")
            token = self.inside(service["environment"]["GREENROOM_SERVER__ADMIN_TOKEN_FILE"]).read_text().strip()
            tokens.add(token)
            self.start(service["command"], service["environment"])
            self.wait_until(lambda: subprocess.run(probe, stderr=subprocess.DEVNULL).returncode == 0)
            self.assertEqual(self.assert_serves_the_village(token), visit)
            self.stop()
        self.assertRegex(" ".join(tokens), "^[0-9a-f]{48}$")

    def test_the_pod_passes_its_probes(self) -> None:
        [stateful_set] = manifests("StatefulSet")
        pod = stateful_set["spec"]["template"]["spec"]
        [container], [secret] = pod["containers"], pod["volumes"]
        self.assertEqual("{runAsUser}:{runAsGroup}".format(**pod["securityContext"]), self.image["USER"])
        mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        [claim] = stateful_set["spec"]["volumeClaimTemplates"]
        self.assertEqual(mounts[claim["metadata"]["name"]], self.image["VOLUME"])
        # A claimed volume belongs to root, and is opened to the pod's group.
        os.chown(self.state, 0, pod["securityContext"]["fsGroup"])
        self.state.chmod(0o2775)
        folder = self.inside(mounts[secret["name"]])
        folder.mkdir()
        (folder / secret["secret"]["items"][0]["path"]).write_text("from-the-secret")

        self.start(container.get("args"), {variable["name"]: variable["value"] for variable in container["env"]})
        self.wait_until(lambda: request("GET", container["startupProbe"]["httpGet"]["path"])[0] == 200)
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        for probe in (container[f"{name}Probe"]["httpGet"] for name in ("startup", "liveness", "readiness")):
            self.assertEqual((ports[probe["port"]], request("GET", probe["path"])[0]), (PORT, 200))
        self.assert_serves_the_village("from-the-secret")
        self.stop()

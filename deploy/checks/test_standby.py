"""Runs three real NATS servers and both processes with the settings of deploy/standby, and stops the leader."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from common import DEPLOY, compose_services, manifests, mounted, request
from image import ImageCase

TOKEN = "from-the-secret"
SECRET = {"nats-token": "nats0123abcd"}
# Here the two processes share one address, and so each gets a port.
PORTS = (7871, 7872)
BALANCER_PORT = 7880


def expanded(text: str, variables: dict[str, str]) -> str:
    return re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], text)


def variables_of(container: dict[str, Any], pod: str) -> dict[str, str]:
    """As Kubernetes sets them: a value can refer to an earlier variable."""
    variables: dict[str, str] = {}
    for variable in container["env"]:
        source = variable.get("valueFrom", {})
        if "fieldRef" in source:
            variables[variable["name"]] = {"metadata.name": pod}[source["fieldRef"]["fieldPath"]]
        elif "secretKeyRef" in source:
            variables[variable["name"]] = SECRET[source["secretKeyRef"]["key"]]
        else:
            variables[variable["name"]] = expanded(variable["value"], variables)
    return variables


class Standby(ImageCase):
    def start_nats(self, servers: dict[str, tuple[list[str], dict[str, str]]], settings: str) -> None:
        """Each server, by its host name, gets an address of loopback and a folder. NATS 2.9 has no sync_interval."""
        addresses = {host: f"127.0.0.{number}" for number, host in enumerate(servers, 11)}
        hosts = "".join(f"{address} {host}\n" for host, address in addresses.items())
        self.inside("/etc").mkdir()
        for path in (self.inside("/etc/hosts"), Path("/etc/hosts")):
            path.write_text("127.0.0.1 localhost greenroom twin\n" + hosts)
        self.assertIn("sync_interval: always", settings)
        for host, (arguments, variables) in servers.items():
            folder = tempfile.mkdtemp(dir="/run")
            Path(folder, "nats.conf").write_text(settings.replace("sync_interval: always", "").replace("/data", folder))
            own = [each.replace("/etc/nats", folder).replace("0.0.0.0", addresses[host]) for each in arguments]
            self.adopt(subprocess.Popen(["nats-server", *own, "--addr", addresses[host]], env=os.environ | variables))

    def start_pair(self, command: list[str], environments: list[dict[str, str]]) -> dict[int, subprocess.Popen[bytes]]:
        """Returns the leader and then the follower, by their ports."""
        token_file = self.inside(environments[0]["GREENROOM_SERVER__ADMIN_TOKEN_FILE"])
        token_file.parent.mkdir()
        token_file.write_text(TOKEN)
        processes = {}
        for port, variables in zip(PORTS, environments, strict=True):
            listen = {"GREENROOM_SERVER__LISTEN": f"127.0.0.1:{port}"}
            self.start([*command[:-1], f"{command[-1]}-{port}"], variables | listen)
            processes[port] = self.process
        self.wait_until(lambda: self.port_of("leader") > 0 and self.port_of("follower") > 0)
        leader, follower = self.port_of("leader"), self.port_of("follower")
        refusal = json.loads(request("GET", "/v1/world", TOKEN, port=follower)[1])["error"]
        self.assertEqual(refusal["leader"], environments[PORTS.index(leader)]["GREENROOM_CLUSTER__PUBLIC_URL"])
        self.process = processes[follower]
        return {port: processes[port] for port in (leader, follower)}

    def port_of(self, role: str) -> int:
        has_role = re.compile(rf'^greenroom_standby_role{{role="{role}".* 1$', re.MULTILINE)
        return next((port for port in PORTS if has_role.search(request("GET", "/metrics", port=port)[1])), 0)

    def visit(self, port: int) -> object:
        self.wait_until(lambda: request("GET", "/readyz", port=port)[0] == 200)
        code = json.dumps({"code": "self.visits = (self.visits or 0) + 1 return self.visits"})
        return json.loads(request("POST", "/v1/actors/main/eval?timeout=60", TOKEN, code, port)[1])["results"][0]

    def test_the_balancer_of_compose_leads_to_each_leader_in_turn(self) -> None:
        services = compose_services("standby/compose.yaml")
        servers = {name: (each["command"], each["environment"]) for name, each in services.items() if "nats" in name}
        self.start_nats(servers, mounted(services["nats-1"], "/etc/nats/nats.conf").read_text())
        command = services["greenroom"]["command"]
        shutil.copytree(DEPLOY.parent / "scripts", self.inside(command[1]))

        settings = mounted(services["balancer"], "/usr/local/etc/haproxy/haproxy.cfg").read_text()
        subprocess.run(["haproxy", "-c", "-f", "/dev/stdin"], input=settings, text=True, check=True)
        # There is no name server here, and the limit on open files may be low.
        settings = settings.replace(" resolvers containers init", " init").replace("maxconn 20000", "maxconn 100")
        settings = settings.replace("greenroom:7878", f"greenroom:{PORTS[0]}").replace("twin:7878", f"twin:{PORTS[1]}")
        (self.root / "haproxy.cfg").write_text(settings)
        self.adopt(subprocess.Popen(["haproxy", "-f", self.root / "haproxy.cfg"]))
        self.assertEqual(services["balancer"]["ports"][0]["target"], BALANCER_PORT)

        pair = self.start_pair(command, [services[name]["environment"] for name in ("greenroom", "twin")])
        leader, follower = pair
        self.assertEqual(self.visit(BALANCER_PORT), 1)
        probe = [word.replace("7878", str(follower)) for word in services["twin"]["healthcheck"]["test"][1:]]
        subprocess.run(["busybox", *probe], check=True)
        pair[leader].kill()
        self.assertEqual(self.visit(BALANCER_PORT), 2)

    def test_the_follower_pod_passes_all_probes_but_readiness_and_takes_over(self) -> None:
        sets = {each["metadata"]["name"]: each["spec"] for each in manifests("StatefulSet", "standby")}
        [nats], [container] = (sets[name]["template"]["spec"]["containers"] for name in ("nats", "greenroom"))
        servers = {}
        for pod in (f"nats-{number}" for number in range(sets["nats"]["replicas"])):
            variables = variables_of(nats, pod)
            arguments = [expanded(argument, variables) for argument in nats["args"]]
            servers[f"{pod}.{sets['nats']['serviceName']}"] = (arguments, variables)
        [settings] = [each["data"] for each in manifests("ConfigMap", "standby") if "nats.conf" in each["data"]]
        self.start_nats(servers, settings["nats.conf"])

        pods = [variables_of(container, f"greenroom-{number}") for number in range(sets["greenroom"]["replicas"])]
        pair = self.start_pair(json.loads(self.image["CMD"]), pods)
        leader, follower = pair
        paths = [container[f"{name}Probe"]["httpGet"]["path"] for name in ("startup", "liveness", "readiness")]
        self.assertEqual([request("GET", path, port=follower)[0] for path in paths], [200, 200, 503])
        self.assertEqual(self.visit(leader), 1)
        pair[leader].terminate()
        self.assertEqual(self.visit(follower), 2)

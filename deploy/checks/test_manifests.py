"""The files that no program here can run: that they fit their schemas, and that their names meet."""

import re
from typing import Any
from unittest import TestCase

import kubernetes_validate  # type: ignore[import-untyped]
import yaml
from cloudcoil.models.prometheus_operator.v1 import PrometheusRule, ServiceMonitor

from common import DEPLOY, compose_services, manifests, mounted, read_yaml, run

KUBERNETES_VERSIONS = ("1.30", "1.37")
OVERRIDES: list[list[str]] = [[], ["regions/compose.yaml"], ["standby/compose.yaml"]]


def rule_groups() -> list[dict[str, Any]]:
    return [group for path in sorted(DEPLOY.glob("prometheus/rules/*.yml")) for group in read_yaml(path)["groups"]]


class Kubernetes(TestCase):
    def test_every_manifest_fits_its_schema(self) -> None:
        for manifest in manifests() + manifests(folder="regions") + manifests(folder="standby"):
            if manifest["kind"] == "ServiceMonitor":
                ServiceMonitor.model_validate(manifest, extra="forbid")
            else:
                for version in KUBERNETES_VERSIONS:
                    kubernetes_validate.validate(manifest, version, strict=True)

    def test_the_operator_gets_every_rule(self) -> None:
        manifest = yaml.safe_load(run(DEPLOY / "kubernetes/prometheus-rule"))
        PrometheusRule.model_validate(manifest, extra="forbid")
        self.assertEqual(manifest["spec"]["groups"], rule_groups())

    def test_the_monitor_finds_the_pod_once_as_the_job_greenroom(self) -> None:
        [monitor], [stateful_set], services = (manifests(kind) for kind in ("ServiceMonitor", "StatefulSet", "Service"))
        wanted = monitor["spec"]["selector"]["matchLabels"].items()
        [watched] = [service for service in services if wanted <= service["metadata"]["labels"].items()]
        self.assertEqual(watched["metadata"]["labels"][monitor["spec"]["jobLabel"]], "greenroom")
        self.assertEqual(watched["spec"]["ports"][0]["name"], monitor["spec"]["endpoints"][0]["port"])
        pod = stateful_set["spec"]["template"]
        for service in services:
            self.assertLessEqual(service["spec"]["selector"].items(), pod["metadata"]["labels"].items())
            self.assertEqual(
                service["spec"]["ports"][0]["targetPort"], pod["spec"]["containers"][0]["ports"][0]["name"]
            )


class Compose(TestCase):
    def test_ports_are_published_on_loopback_only(self) -> None:
        services = [service for files in OVERRIDES for service in compose_services(*files).values()]
        hosts = {port.get("host_ip") for service in services for port in service.get("ports", [])}
        self.assertEqual(hosts, {"127.0.0.1"})

    def test_grafana_leads_to_prometheus_and_that_to_greenroom(self) -> None:
        services = compose_services()
        address = {name: f"{name}:{services[name]['ports'][0]['target']}" for name in ("greenroom", "prometheus")}
        settings = read_yaml(mounted(services["prometheus"], "/etc/prometheus/prometheus.yml"))
        self.assertEqual(settings["scrape_configs"][0]["static_configs"], [{"targets": [address["greenroom"]]}])

        grafana = services["grafana"]
        provisioning = mounted(grafana, "/etc/grafana/provisioning")
        [source] = read_yaml(provisioning / "datasources/prometheus.yml")["datasources"]
        self.assertEqual(source["url"], f"http://{address['prometheus']}")
        self.assertEqual(source["jsonData"]["timeInterval"], settings["global"]["scrape_interval"])
        [provider] = read_yaml(provisioning / "dashboards/greenroom.yml")["providers"]
        home = mounted(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
        self.assertIn(home, list(mounted(grafana, provider["options"]["path"]).glob("*.json")))


class Regions(TestCase):
    def test_prometheus_differs_only_in_scraping_both_worlds(self) -> None:
        services = compose_services("regions/compose.yaml")
        flags = dict(flag.split("=") for flag in services["prometheus"]["command"])
        expected = read_yaml(DEPLOY / "prometheus/prometheus.yml")
        expected["scrape_configs"][0]["static_configs"][0]["targets"].append("harbour:7878")
        self.assertEqual(read_yaml(mounted(services["prometheus"], flags["--config.file"])), expected)

    def test_the_harbour_differs_only_in_its_world_port_and_volume(self) -> None:
        services = compose_services("regions/compose.yaml")
        village, harbour = services["greenroom"], services["harbour"]
        differing = {key for key in village | harbour if village.get(key) != harbour.get(key)}
        self.assertEqual(differing, {"environment", "ports", "volumes"})
        self.assertLess(village["environment"].items(), harbour["environment"].items())
        own = [mount["target"] for mount in harbour["volumes"] if mount not in village["volumes"]]
        self.assertEqual(own, ["/var/lib/greenroom"])

    def test_only_the_worlds_reach_the_nats_of_compose(self) -> None:
        services = compose_services("regions/compose.yaml")
        [network] = services["nats"]["networks"]
        members = [name for name, service in services.items() if network in service.get("networks", {})]
        self.assertCountEqual(members, ["greenroom", "harbour", "nats"])
        self.assertNotIn("ports", services["nats"])

    def test_each_service_leads_to_one_pod_and_each_world_is_scraped_once(self) -> None:
        sets, services = manifests("StatefulSet", "regions"), manifests("Service", "regions")
        pods = {each["metadata"]["name"]: each["spec"]["template"]["metadata"]["labels"] for each in sets}

        def selected(selector: dict[str, str]) -> list[str]:
            return [name for name, labels in pods.items() if selector.items() <= labels.items()]

        leads_to = {service["metadata"]["name"]: selected(service["spec"]["selector"]) for service in services}
        self.assertEqual({len(names) for names in leads_to.values()}, {1})
        for each in sets:
            self.assertEqual(selected(each["spec"]["selector"]["matchLabels"]), [each["metadata"]["name"]])
            self.assertEqual(leads_to[each["spec"]["serviceName"]], [each["metadata"]["name"]])
        [monitor] = manifests("ServiceMonitor", "regions")
        wanted = monitor["spec"]["selector"]["matchLabels"].items()
        watched = [each["metadata"]["name"] for each in services if wanted <= each["metadata"]["labels"].items()]
        self.assertCountEqual([leads_to[name] for name in watched], [["greenroom-village"], ["greenroom-harbour"]])


class Standby(TestCase):
    def test_prometheus_differs_only_in_scraping_both_processes(self) -> None:
        prometheus = compose_services("standby/compose.yaml")["prometheus"]
        flags = dict(flag.split("=") for flag in prometheus["command"])
        expected = read_yaml(DEPLOY / "prometheus/prometheus.yml")
        expected["scrape_configs"][0]["static_configs"][0]["targets"].append("twin:7878")
        self.assertEqual(read_yaml(mounted(prometheus, flags["--config.file"])), expected)

    def test_the_twin_differs_only_in_its_address_and_volume(self) -> None:
        services = compose_services("standby/compose.yaml")
        first, twin = services["greenroom"], services["twin"]
        differing = {key for key in first | twin if first.get(key) != twin.get(key)}
        self.assertEqual(differing, {"environment", "ports", "volumes"})
        variables = {name for name, _ in first["environment"].items() ^ twin["environment"].items()}
        self.assertEqual(variables, {"GREENROOM_CLUSTER__PUBLIC_URL"})
        own = [mount["target"] for mount in twin["volumes"] if mount not in first["volumes"]]
        self.assertEqual(own, ["/var/lib/greenroom"])

    def test_only_the_pair_reaches_the_nats_of_compose(self) -> None:
        services = compose_services("standby/compose.yaml")
        members = [name for name, service in services.items() if "cluster" in service.get("networks", {})]
        self.assertCountEqual(members, ["greenroom", "twin", "nats-1", "nats-2", "nats-3"])
        for server in (services[f"nats-{number}"] for number in (1, 2, 3)):
            self.assertEqual((list(server["networks"]), server.get("ports")), (["cluster"], None))


class Alerts(TestCase):
    def setUp(self) -> None:
        self.alerts = {rule["alert"]: rule for group in rule_groups() for rule in group["rules"] if "alert" in rule}

    def test_each_links_to_its_entry_in_the_runbook(self) -> None:
        entries = re.findall(r"^## (Greenroom\w+)$", (DEPLOY.parent / "docs/runbook.md").read_text(), re.MULTILINE)
        self.assertCountEqual(entries, self.alerts)
        for files in OVERRIDES:
            prometheus = compose_services(*files)["prometheus"]
            flags = dict(flag.split("=") for flag in prometheus["command"])
            self.assertEqual(
                flags["--web.external-url"], "http://{host_ip}:{published}".format(**prometheus["ports"][0])
            )
            page = (mounted(prometheus, flags["--web.user-assets"]) / "runbook.html").read_text()
            for name, rule in self.alerts.items():
                link = "{{ $externalURL }}/user/runbook.html#" + name.lower()
                self.assertEqual(rule["annotations"]["runbook_url"], link)
                self.assertIn(f'<h2 id="{name.lower()}">', page)

    def test_each_is_tested_firing_and_not(self) -> None:
        cases = [case for path in DEPLOY.glob("prometheus/tests/*.yml") for case in read_yaml(path)["tests"]]
        tested = {(test["alertname"], "exp_alerts" in test) for case in cases for test in case["alert_rule_test"]}
        self.assertEqual(tested, {(name, fires) for name in self.alerts for fires in (True, False)})

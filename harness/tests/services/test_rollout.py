"""The rollout against a real API server. A stand-in plays the nodes and the GPU Operator."""

import json
import os
import ssl
import subprocess
import threading
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from support.servers import LOOPBACK, free_ports, needing, serving

pytestmark = needing("etcd", "kube-apiserver", "kubectl", "openssl")

ROLLOUT = Path(__file__).parents[3] / "recipes/kubernetes/rollout.sh"
OLD, NEW, TOKEN = "570.86.15", "580.65.06", "token-of-this-test"
VERSION, STATE = "nvidia.com/cuda.driver-version.full", "nvidia.com/gpu-driver-upgrade-state"
SKIP = "nvidia.com/gpu-driver-upgrade.skip"
WAS_CORDONED = "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable"
NODES, PODS = "/api/v1/nodes", "/api/v1/namespaces/default/pods"
JOBS = "/apis/batch/v1/namespaces/default/jobs"


class Api:
    def __init__(self, folder, port):
        self.url, self.certificate = f"https://{LOOPBACK}:{port}", folder / "server.crt"
        self.config = folder / "kubeconfig"
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.config.write_text(json.dumps(config))

    def __call__(self, path, method="GET", body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": kind}
        data = body and json.dumps(body).encode()
        https = urllib.request.HTTPSHandler(
            context=ssl.create_default_context(cafile=self.certificate)
        )
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), https)
        with opener.open(
            urllib.request.Request(self.url + path, data, headers, method=method)
        ) as reply:
            return json.load(reply)

    def is_ready(self):
        with suppress(OSError):
            return self("/api/v1/namespaces/default")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder, (client, peer, port) = tmp_path_factory.mktemp("cluster"), free_ports(3)
    certify = f"openssl req -x509 -newkey rsa:2048 -nodes -keyout server.key -out server.crt \
        -subj /CN=test -addext subjectAltName=IP:{LOOPBACK}"
    subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)
    (folder / "tokens").write_text(f"{TOKEN},test,1,system:masters\n")
    clients, peers = f"http://{LOOPBACK}:{client}", f"http://{LOOPBACK}:{peer}"
    etcd = f"etcd --unsafe-no-fsync --listen-client-urls {clients} --listen-peer-urls {peers} \
        --advertise-client-urls {clients} --initial-advertise-peer-urls {peers} \
        --initial-cluster default={peers}"
    server = f"kube-apiserver --etcd-servers {clients} --bind-address {LOOPBACK} \
        --advertise-address {LOOPBACK} --secure-port {port} --endpoint-reconciler-type none \
        --tls-cert-file server.crt --tls-private-key-file server.key --token-auth-file tokens \
        --service-account-key-file server.crt --service-account-signing-key-file server.key \
        --service-account-issuer test --disable-admission-plugins ServiceAccount \
        --authorization-mode RBAC --service-cluster-ip-range 10.0.0.0/24"
    found = Api(folder, port)
    with (
        serving(etcd.split(), folder / "etcd.log", lambda: True),
        serving(server.split(), folder / "server.log", found.is_ready),
    ):
        yield found


class Cluster:
    """As the operator does, it notes a cordon when the version changes, and later uncordons."""

    def __init__(self, api, folder):
        self.api, self.folder = api, folder
        self.codes, self.tested, self.upgraded = {}, [], []
        for path in (JOBS, PODS, NODES):
            api(path, "DELETE", {"propagationPolicy": "Background"})
        labels = {"nvidia.com/gpu.present": "true", VERSION: OLD, STATE: "upgrade-done"}
        for name in "abcd":
            api(NODES, "POST", {"metadata": {"name": name, "labels": labels}})

    def nodes(self):
        return {node["metadata"]["name"]: node for node in self.api(NODES)["items"]}

    def cordoned(self):
        return [name for name, node in self.nodes().items() if node["spec"].get("unschedulable")]

    def roll_out(self, **settings):
        variables = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "POLL_SECONDS": "0.2"}
        variables |= {"IMAGE": "gpuconform:test", "CLAIM": "results", "GPUS": "8", "DRIVER": NEW}
        variables |= {"KUBECONFIG": str(self.api.config), "UPGRADE_TIMEOUT": "60s", **settings}
        command = [ROLLOUT, "touch", self.folder / "new-version"]
        with subprocess.Popen(command, env=variables) as process:
            watchdog = threading.Timer(300, process.kill)
            watchdog.start()
            try:
                while process.poll() is None:
                    self._operate()
                    self._run_jobs()
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.2)
            finally:
                watchdog.cancel()
                process.kill()
        return process.returncode

    def _operate(self):
        for name, node in self.nodes().items() if (self.folder / "new-version").exists() else ():
            labels, notes = node["metadata"]["labels"], node["metadata"].get("annotations", {})
            if labels[VERSION] == OLD and labels[STATE] == "upgrade-done":
                change = {"metadata": {"labels": {STATE: "upgrade-required"}}}
            elif labels[STATE] == "upgrade-required" and labels.get(SKIP) != "true":
                self.upgraded.append(name)
                change = {
                    "metadata": {"labels": {STATE: "upgrade-done", VERSION: NEW}},
                    "spec": {"unschedulable": WAS_CORDONED in notes},
                }
            else:
                continue
            self.api(f"{NODES}/{name}", "PATCH", change)

    def _run_jobs(self):
        for job in (each for each in self.api(JOBS)["items"] if not each.get("status")):
            name, pod = job["metadata"]["name"], job["spec"]["template"]["spec"]
            given = {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}
            if node := given.get("NODE"):
                self.tested.append((node, node in self.cordoned(), given["GATED"]))
            metadata = {"name": name, "labels": {"job-name": name}}
            self.api(PODS, "POST", {"metadata": metadata, "spec": pod})
            ended = {"terminated": {"exitCode": self.codes.get(node, 0)}}
            status = {"containerStatuses": [{"name": "gpuconform", "state": ended}]}
            self.api(f"{PODS}/{name}/status", "PATCH", {"status": status})
            kinds, time = ("SuccessCriteriaMet", "Complete"), "2026-01-05T10:00:00Z"
            status = {"conditions": [{"type": kind, "status": "True"} for kind in kinds]}
            status |= {"startTime": time, "completionTime": time}
            self.api(f"{JOBS}/{name}/status", "PATCH", {"status": status})


@pytest.fixture
def cluster(api, tmp_path):
    return Cluster(api, tmp_path)


def test_a_no_go_stops_the_rollout_and_a_second_start_finishes_it(cluster):
    cluster.api(f"{NODES}/d", "PATCH", {"spec": {"unschedulable": True}})
    cluster.codes["a"] = 1
    assert cluster.roll_out(CANARY="c", BATCH="2") == 1
    assert (cluster.upgraded, cluster.cordoned()) == (["c", "a", "b"], ["a", "d"])
    assert "gpuconform/verdict" in cluster.nodes()["a"]["metadata"]["annotations"]

    cluster.codes.clear()
    assert cluster.roll_out(CANARY="c", BATCH="2") == 0
    assert cluster.tested == [(name, True, "1") for name in "cabad"]
    assert cluster.cordoned() == ["d"]


def test_a_canary_that_was_killed_lets_no_other_node_go(cluster):
    cluster.codes["a"] = 137
    assert cluster.roll_out() == 3
    assert cluster.upgraded == cluster.cordoned() == ["a"]


def test_nothing_is_upgraded_while_a_node_has_no_baseline(cluster):
    cluster.codes[None] = 2
    assert cluster.roll_out() == 3
    assert not (cluster.folder / "new-version").exists()

"""A real Kubernetes control plane on loopback. Only its node is a stand-in, which runs each pod as a plain process."""

import base64
import contextlib
import http.client
import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from harness import BINARY, ROOT, wait_until

PATH = f"{ROOT / '.env/kubernetes/bin'}:{os.environ['PATH']}"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "openssl")
PODS = "/api/v1/namespaces/default/pods"


def why_unavailable():
    missing = [name for name in PROGRAMS if not shutil.which(name, path=PATH)]
    return f"there is no {missing[0]}" if missing else None


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Cluster:
    """Its one node has two GPUs."""

    def __enter__(self):
        with contextlib.ExitStack() as self.stack:
            self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
            self.token = secrets.token_hex()
            self.env = {
                "PATH": PATH,
                "KUBECONFIG": str(self.folder / "config"),
                "KUBECACHEDIR": str(self.folder / "cache"),
            }
            self.start_control_plane()
            self.stack = self.stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def start(self, *command):
        log = self.stack.enter_context((self.folder / f"{command[0]}.log").open("w"))
        process = self.stack.enter_context(
            subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=log, stderr=log)
        )
        self.stack.callback(process.kill)
        return process

    def start_control_plane(self):
        self.port, clients, peers = free_ports(3)
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem"
        subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*make.split(), *subject], cwd=self.folder, env=self.env, check=True, capture_output=True)
        self.tls = ssl.create_default_context(cafile=self.folder / "cert.pem")
        (self.folder / "tokens").write_text(f"{self.token},admin,1,system:masters\n")
        server = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": "cert.pem"}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        (self.folder / "config").write_text(
            json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": "test", **config})
        )
        etcd = f"http://127.0.0.1:{clients}"
        self.start(
            "etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{peers}",
        )
        api_options = f"""--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
            --secure-port={self.port} --tls-cert-file=cert.pem --tls-private-key-file=key.pem --token-auth-file=tokens
            --service-account-key-file=cert.pem --service-account-signing-key-file=key.pem --service-account-issuer=test
            --service-cluster-ip-range=10.0.0.0/24 --endpoint-reconciler-type=none --authorization-mode=RBAC"""
        api = self.start("kube-apiserver", *api_options.split())
        wait_until(lambda: api.poll() is not None or self.is_ready())
        assert api.poll() is None, (self.folder / "kube-apiserver.log").read_text()
        alone = ("--kubeconfig=config", "--secure-port=0", "--leader-elect=false")
        self.start("kube-controller-manager", *alone, "--controllers=job,serviceaccount,garbagecollector")
        self.start("kube-scheduler", *alone)
        room = {"cpu": "8", "memory": "8Gi", "pods": "20", "nvidia.com/gpu": "2"}
        status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
        self.call("POST", "/api/v1/nodes", {"metadata": {"name": "node", "labels": {"pool": "gpu"}}, "status": status})
        self.call("PATCH", "/api/v1/nodes/node", {"spec": {"taints": None}})
        wait_until(lambda: self.items("/api/v1/namespaces/default/serviceaccounts"))

    def is_ready(self):
        with contextlib.suppress(OSError):
            return self.call("GET", "/readyz") == "ok"

    def call(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)) as connection:
            headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
            connection.request(method, path, body and json.dumps(body), headers)
            text = connection.getresponse().read().decode()
        return json.loads(text) if text.startswith("{") else text

    def items(self, path):
        return self.call("GET", path)["items"]

    def jobs(self):
        return self.items("/apis/batch/v1/namespaces/default/jobs")

    def secrets(self):
        return self.items("/api/v1/namespaces/default/secrets")

    def kubectl(self, *arguments):
        return subprocess.run(["kubectl", *map(str, arguments)], env=self.env, capture_output=True, text=True)


class Node:
    """Runs the pods that the scheduler has bound. An image is a folder of the lab's, which is the pod's working one."""

    def __init__(self, cluster, lab):
        self.cluster = cluster
        self.lab = lab
        self.processes = {}
        self.closing = threading.Event()
        self.thread = threading.Thread(target=self.work)
        self.thread.start()

    def close(self):
        self.closing.set()
        self.thread.join()
        for process in self.processes.values():
            process.kill()
            process.wait()
        self.cluster.call("DELETE", "/apis/batch/v1/namespaces/default/jobs?propagationPolicy=Background")
        self.cluster.call("DELETE", "/api/v1/namespaces/default/secrets")
        self.cluster.call("DELETE", f"{PODS}?gracePeriodSeconds=0")

    def work(self):
        while not self.closing.is_set():
            for pod in self.cluster.items(f"{PODS}?fieldSelector=spec.nodeName%3Dnode"):
                self.tend(pod, pod["metadata"]["name"])
            time.sleep(0.1)

    def tend(self, pod, name):
        process = self.processes.get(name)
        is_deleted = "deletionTimestamp" in pod["metadata"]
        if pod["status"]["phase"] in ("Succeeded", "Failed"):
            if is_deleted:
                self.cluster.call("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")
        elif process is None and is_deleted:
            self.cluster.call("PATCH", f"{PODS}/{name}/status", {"status": {"phase": "Failed"}})
        elif process is None:
            self.launch(pod, name)
        elif (code := process.poll()) is not None:
            log = (self.lab.folder / f"{name}.log").read_text()
            ended = {"exitCode": code % 256, "reason": "Error" if code else "Completed", "message": log[-2048:]}
            self.tell(pod, "Failed" if code else "Succeeded", {"terminated": ended})
        elif is_deleted and not getattr(process, "is_ending", False):
            process.is_ending = True
            process.terminate()

    def launch(self, pod, name):
        container = pod["spec"]["containers"][0]
        image = self.lab.folder / container["image"]
        if not image.is_dir():
            self.tell(pod, "Pending", {"waiting": {"reason": "ErrImageNeverPull", "message": "no such image"}})
            return
        kept = {
            key: value for key, value in self.lab.env.items() if key.startswith(("FAKE_", "LD_", "GPU_TESTD_LOCKS"))
        }
        env = {"PATH": f"{BINARY.parent}:{PATH}", "HOME": str(image), "TMPDIR": str(image), **kept}
        env |= {variable["name"]: self.value_of(variable, pod) for variable in container["env"]}
        with (self.lab.folder / f"{name}.log").open("w") as log:
            command = [*container["command"], *container["args"]]
            self.processes[name] = subprocess.Popen(command, cwd=image, env=env, stdout=log, stderr=log)
        self.tell(pod, "Running", {"running": {}})

    def value_of(self, variable, pod):
        source = variable.get("valueFrom", {})
        if "fieldRef" in source:
            part, key = source["fieldRef"]["fieldPath"].split(".")
            return pod[part][key]
        if reference := source.get("secretKeyRef"):
            data = self.cluster.call("GET", f"/api/v1/namespaces/default/secrets/{reference['name']}").get("data", {})
            return base64.b64decode(data.get(reference["key"]) or "").decode()
        return variable["value"]

    def tell(self, pod, phase, state):
        container = pod["spec"]["containers"][0]
        status = {
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "ready": False,
            "restartCount": 0,
        }
        patch = {"status": {"phase": phase, "containerStatuses": [{**status, "state": state}]}}
        self.cluster.call("PATCH", f"{PODS}/{pod['metadata']['name']}/status", patch)

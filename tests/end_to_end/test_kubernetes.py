"""Runs in the pods of a Job, on a real control plane whose node is a stand-in."""

import base64
import json
import shutil
import signal

import pytest
from harness import PATIENCE, ROOT, fixture, is_alive, wait_until
from joined import AWAIT_GO, hosts_of, states
from kubernetes_cluster import PODS, Cluster, Node, why_unavailable
from served import Daemon

pytestmark = pytest.mark.skipif(why_unavailable() is not None, reason=why_unavailable() or "")

TEMPLATE = """
metadata:
  labels: {team: kernels}
spec:
  nodeSelector: {pool: gpu}
  containers:
    - name: tests
      env: [{name: FROM_TEMPLATE, value: "yes"}]
"""


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as started:
        yield started


@pytest.fixture
def daemon(cluster, lab):
    lab.env.update(cluster.env)
    (lab.folder / "image").mkdir()
    node = Node(cluster, lab)
    yield Daemon(lab)
    node.close()


def start(lab, *arguments):
    return lab.start("run", "--kubernetes", "--image", "image", "-j1", "--json", "run.json", *arguments)


def finish(lab, cluster, process):
    _, err = process.communicate(timeout=PATIENCE)
    assert (cluster.jobs(), cluster.secrets()) == ([], [])
    return json.loads((lab.folder / "run.json").read_text()), err.decode()


def test_pods_with_a_token_for_that_run_alone_share_it_and_are_removed(lab, cluster, daemon):
    look = f"{AWAIT_GO};getenv FROM_TEMPLATE;getenv GPU_TESTD_TOKEN;getenv GPU_TESTD_POD_REQUEST;getenv KEY"
    lab.suite({"A.a": look, "A.b": look, "A.fails": "fail no", "A.left_out": "fail no"}, name="image/build/suite")
    (lab.folder / "pod.yaml").write_text(TEMPLATE)
    options = ["--hosts", 3, "--pod-template", "pod.yaml", "--env", "KEY=a-secret-value", "--exclude", "*out"]
    process = start(lab, *options, "build/suite")
    wait_until(lambda: states(daemon) == {"node": "working", "node#2": "working"})
    assert any(b"pending: Unschedulable" in (line := each) for each in process.stderr)
    assert b"Insufficient nvidia.com/gpu" in line

    (job,), (secret,) = cluster.jobs(), cluster.secrets()
    pod = job["spec"]["template"]
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": "1"}
    assert (pod["metadata"]["labels"]["team"], pod["spec"]["nodeSelector"]) == ("kernels", {"pool": "gpu"})
    assert (job["spec"]["ttlSecondsAfterFinished"], job["spec"]["activeDeadlineSeconds"]) == (600, 86400)
    assert [owner["uid"] for owner in secret["metadata"]["ownerReferences"]] == [job["metadata"]["uid"]]
    token = base64.b64decode(secret["data"]["GPU_TESTD_TOKEN"]).decode()
    assert [text in json.dumps(job) for text in (token, daemon.token, "a-secret-value")] == [False] * 3
    for method, route in (("GET", "runs/1"), ("POST", "reports"), ("POST", "session"), ("POST", "runs/1/cancel")):
        assert daemon.refusal(method, route, Authorization=f"Bearer {token}")[0] == 403
    lab.suite({"B.other": "pass"})
    lab.env["GPU_TESTD_TOKEN"] = token
    assert "cannot join run 1" in lab.call("run", "--join", "another", "suite").err

    (lab.folder / "go").touch()
    report, _ = finish(lab, cluster, process)
    assert (process.returncode, [case["status"] for case in report["cases"]]) == (1, ["passed", "passed", "failed"])
    assert {hosts_of(case)[0] for case in report["cases"]} == {"node", "node#2"}
    wanted = "FROM_TEMPLATE=yes\nGPU_TESTD_TOKEN=(unset)\nGPU_TESTD_POD_REQUEST=(unset)\nKEY=***\n"
    assert report["cases"][0]["attempts"][0]["log"].endswith(wanted)
    wait_until(lambda: not cluster.items(PODS))


def test_pods_get_an_upload_under_tls_and_one_that_is_evicted_is_replaced(lab, cluster, daemon):
    daemon.process.kill()
    Daemon(lab, "--tls-cert", cluster.folder / "cert.pem", "--tls-key", cluster.folder / "key.pem")
    lab.env["GPU_TESTD_CA_FILE"] = str(cluster.folder / "cert.pem")
    build = lab.folder / "build"
    build.mkdir()
    shutil.copy(fixture("scripted_gtest"), build / "suite")
    lab.suite({"A.a": "pass", "A.stalls": f"once {lab.folder}/first;record {lab.folder}/pids;hang"}, name="build/suite")
    (build / "CTestTestfile.cmake").write_text(f"add_test(all {build}/suite)\n")
    process = start(lab, "--upload", "build")
    wait_until(lab.pids)
    shutil.rmtree(build)
    (pod,) = cluster.items(PODS)
    name = pod["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    assert cluster.call("POST", f"{PODS}/{name}/eviction", eviction)["status"] == "Success"
    report, _ = finish(lab, cluster, process)
    assert (process.returncode, [case["status"] for case in report["cases"]]) == (0, ["passed"] * 2)


def test_ctrl_c_ends_the_run_and_removes_the_job(lab, cluster, daemon):
    lab.suite({"A.hangs": "record ../pids;hang"}, name="image/suite")
    process = start(lab, "./suite")
    wait_until(lab.pids)
    process.send_signal(signal.SIGINT)
    report, _ = finish(lab, cluster, process)
    assert (process.returncode, report["status"], report["counts"]["not_run"]) == (130, "interrupted", 1)
    wait_until(lambda: not is_alive(lab.pids()[0]))


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--image", "absent"], 2, "no pod can start: ErrImageNeverPull"),
        (["--image", "image"], 2, "cannot read suite"),
        (["--image", "image", "--gpus-per-host", 8, "--start-timeout", 1], 3, "Insufficient nvidia.com/gpu"),
        (["--image", "image", "--namespace", "absent"], 3, 'namespaces "absent" not found'),
        (["--image", "image", "--pod-template", "absent.yaml"], 2, "cannot read the pod template"),
        ([], 2, "needs --image"),
    ],
)
def test_a_run_whose_pods_cannot_start_says_why(lab, cluster, daemon, options, code, words):
    outcome = lab.call("run", "--kubernetes", *options, "suite")
    assert (outcome.code, words in outcome.err.splitlines()[-1]) == (code, True), outcome.err
    assert (cluster.jobs(), cluster.secrets(), set(daemon.statuses()) - {"error"}) == ([], [], set())


def test_the_cluster_accepts_the_daemon_s_manifest(cluster):
    done = cluster.kubectl("apply", "--dry-run=server", "--filename", ROOT / "packaging/kubernetes.yaml")
    assert (done.returncode, done.stderr) == (0, "")

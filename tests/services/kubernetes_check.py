"""The Helm chart, against a real API server and a real Prometheus: `make test-kubernetes`."""

import json
import math
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import pytest
import urllib3
import yaml

from equiprog.models.mlp.settings import MLPSettings
from equiprog.pipeline.local import run_locally
from tests.helpers.cluster import free_port, wait_for
from tests.helpers.environment import ROOT

from .stack import FAULTY, files_of

CHART = ROOT / "deploy/chart"
NEEDED = "image=equiprog,keda.prometheus=http://prometheus:9090"
OUTSIDE = (
    "redis.outside=true,s3.url=https://s3.example.org,s3.credentials=aws,s3.region=eu-west-2,caSecret=authority,"
    "networkPolicy.egress[0].ports[0].port=443,networkPolicy.clients[0].ipBlock.cidr=192.0.2.0/24,"
    "train.gpu.maxReplicas=2,train.gpu.image=equiprog-cuda,metrics.podMonitor=true,env.EQUIPROG_LEASE_SECONDS=20"
)
SETUPS = {"own": NEEDED, "outside": f"{NEEDED},{OUTSIDE}", "fixed": "image=equiprog,keda.enabled=false"}

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
TEXTS = {"type": "object", "additionalProperties": TEXT}


def fields(**properties):
    return {"type": "object", "properties": properties}


def list_of(**properties):
    return {"type": "array", "items": fields(**properties)}


# Those fields of KEDA's and the Prometheus Operator's resources that the chart sets. Any other is refused.
CUSTOM = {
    ("keda.sh", "v1alpha1", "ScaledObject"): fields(
        scaleTargetRef=fields(name=TEXT),
        triggers=list_of(type=TEXT, metadata=TEXTS),
        **dict.fromkeys(["minReplicaCount", "maxReplicaCount", "pollingInterval", "cooldownPeriod"], WHOLE),
    ),
    ("monitoring.coreos.com", "v1", "PodMonitor"): fields(
        selector=fields(matchLabels=TEXTS),
        podMetricsEndpoints=list_of(port=TEXT, interval=TEXT, honorLabels={"type": "boolean"}),
    ),
}


def run(*command, given=None, check=True):
    if not shutil.which(command[0]):
        pytest.fail(f"{command[0]} is not on PATH. docs/deployment.md says what this check needs.")
    done = subprocess.run(list(map(str, command)), input=given, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def rendered(settings):
    return list(filter(None, yaml.safe_load_all(run("helm", "template", "team", CHART, "--set", settings).stdout)))


@pytest.fixture(scope="module")
def kubeconfig(running_stack, tmp_path_factory):
    folder, etcd, peers, port = tmp_path_factory.mktemp("kubernetes"), *(free_port() for _ in range(3))
    (folder / "tokens").write_text(f"{running_stack.password},admin,1,system:masters\n")
    run("openssl", "genrsa", "-out", folder / "key", 2048)
    clients = f"http://127.0.0.1:{etcd}"
    urls = (
        f"--listen-client-urls={clients} --advertise-client-urls={clients} --listen-peer-urls=http://127.0.0.1:{peers}"
    )
    running_stack.start("etcd", ["etcd", f"--data-dir={folder}/etcd", *urls.split()])
    options = (
        f"--etcd-servers={clients} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} "
        f"--cert-dir={folder} --token-auth-file={folder}/tokens --endpoint-reconciler-type=none "
        f"--service-account-key-file={folder}/key --service-account-signing-key-file={folder}/key "
        "--service-account-issuer=test --service-cluster-ip-range=10.96.0.0/24"
    )
    running_stack.start("apiserver", ["kube-apiserver", *options.split()])
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "apiserver.crt")}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": running_stack.password}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "config").write_text(json.dumps(config))
    option = f"--kubeconfig={folder}/config"
    wait_for(lambda: not run("kubectl", option, "get", "--raw=/readyz", check=False).returncode)
    for (group, version, kind), spec in CUSTOM.items():
        served = {"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": fields(spec=spec)}}
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        definition = {"group": group, "scope": "Namespaced", "names": names, "versions": [served]}
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        whole = head | {"metadata": {"name": f"{names['plural']}.{group}"}, "spec": definition}
        run("kubectl", option, "create", "-f", "-", given=json.dumps(whole))
    run("kubectl", option, "wait", "--for=condition=Established", "--all", "customresourcedefinitions")
    return option


@pytest.mark.parametrize("setup", SETUPS)
def test_an_api_server_accepts_the_chart_and_its_pods_are_restricted(setup, kubeconfig):
    run("helm", "lint", "--strict", CHART, "--set", SETUPS[setup])
    kubectl, release = ("kubectl", kubeconfig, f"--namespace={setup}"), ("team", CHART, "--set", SETUPS[setup])
    run(*kubectl, "create", "namespace", setup)
    run(*kubectl, "label", "namespace", setup, "pod-security.kubernetes.io/warn=restricted")
    objects = run("helm", "template", f"--namespace={setup}", *release).stdout
    strictly = *kubectl, "create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-"
    run(*strictly, given=objects)
    for good, bad in ("runAsNonRoot: true", "runAsNonRoot: false"), ("periodSeconds", "periodSecond"):
        assert run(*strictly, given=objects.replace(good, bad), check=False).returncode
    for action in "install", "upgrade":
        run("helm", kubeconfig, f"--namespace={setup}", action, *release)
    assert "team-train-cpu" in run(*kubectl, "get", "deployments").stdout


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("keda.enabled=false", "Set image"),
        ("image=equiprog", "Set keda.prometheus"),
        (f"{NEEDED},redis.outside=true", "networkPolicy.egress"),
        (f"{NEEDED},train.gpu.maxReplicas=1", "train.gpu.image"),
        (f"{NEEDED},train.cpu.maxReplica=3", "maxReplica"),
    ],
)
def test_a_missing_or_mistyped_value_is_named(settings, words):
    assert words in run("helm", "template", CHART, "--set", settings, check=False).stderr


def test_the_charts_query_takes_train_workers_from_none_to_the_limit_and_back(stack, tmp_path):
    pool = "train.cpu.maxReplicas=3,train.cpu.secondsPerWorker=1,keda.pollingInterval=1,keda.cooldownPeriod=3"
    scaler = next(found["spec"] for found in rendered(f"{NEEDED},{pool}") if found["kind"] == "ScaledObject")
    trigger, metrics, port = scaler["triggers"][0]["metadata"], free_port(), free_port()
    stack.stop("coordinator", "train-1", "train-2")
    stack.serve("coordinator-watched", FAULTY, EQUIPROG_METRICS_PORT=str(metrics))
    target = {"targets": [f"127.0.0.1:{metrics}"], "labels": {"namespace": "default", "pod": "team-coordinator-1"}}
    scraping = {"job_name": "pods", "scrape_interval": "1s", "static_configs": [target]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [scraping]}))
    files = f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/series"
    stack.start("prometheus", ["prometheus", f"--web.listen-address=127.0.0.1:{port}", *files])

    def answer():
        with suppress(urllib3.exceptions.HTTPError, ValueError):
            reply = urllib3.request("GET", f"http://127.0.0.1:{port}/api/v1/query", fields={"query": trigger["query"]})
            return [float(series["value"][1]) for series in reply.json()["data"]["result"]]

    assert wait_for(answer) == [0]
    study = stack.study.model_copy(update={"model": MLPSettings(epochs=500), "units": tuple(range(1, 21))})
    study_id, workers, history, last_active = stack.client.submit(study), [], [0], time.monotonic()
    while workers or not stack.client.status(study_id).ended:
        # KEDA's rule: from zero above the activation threshold, and back to zero after the cooldown.
        (value,) = answer()
        wanted = min(len(workers), 1) if time.monotonic() < last_active + scaler["cooldownPeriod"] else 0
        if value > float(trigger["activationThreshold"]):
            last_active = time.monotonic()
            wanted = min(math.ceil(value / float(trigger["threshold"])), scaler["maxReplicaCount"])
        while len(workers) < wanted:
            workers.append(f"train-{len(history)}-{len(workers)}")
            stack.serve(workers[-1])
        while len(workers) > wanted:
            stack.processes[workers.pop()].send_signal(signal.SIGTERM)
        history.append(wanted)
        time.sleep(scaler["pollingInterval"])
    assert (history[0], max(history), history[-1]) == (0, 3, 0)
    assert stack.causes(study_id) == []
    wait_for(lambda: "train" not in {worker.service for worker in stack.client.workers()})
    stack.client.fetch(study_id, tmp_path / "scaled")
    run_locally(study, tmp_path / "local", workers=1)
    assert files_of(tmp_path / "scaled") == files_of(tmp_path / "local") != {}

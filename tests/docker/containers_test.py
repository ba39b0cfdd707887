"""Builds the image, and runs jobs through it under Compose and as Kubernetes would start it."""

import array
import json
import os
import shutil
import tempfile
import unittest
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import yaml
from support import BIN, ROOT, attempt, free_ports, run, skip, succeeds, wait_until

DOCKER = ROOT / "docker"
CASE = ROOT / "tests" / "cases" / "models" / "logreg_cancer"
IMAGE = "tercet-test"
TERCET = BIN / "tercet"


def base_image():
    if succeeds("docker", "image", "inspect", "tercet-test-base"):
        return "tercet-test-base"
    if succeeds("docker", "pull", "debian:12-slim", timeout=120):
        return "debian:12-slim"
    if os.geteuid() != 0 or not shutil.which("debootstrap"):
        skip("no registry is reachable, and making a base image takes debootstrap and root")
    with tempfile.TemporaryDirectory() as folder:
        run("debootstrap", "--variant=minbase", "bookworm", f"{folder}/root")
        with Path(folder, "root/etc/apt/sources.list").open("a") as sources:
            sources.write("deb http://deb.debian.org/debian-security bookworm-security main\n")
        run("tar", "-C", f"{folder}/root", "-cf", f"{folder}/root.tar", ".")
        run("docker", "import", f"{folder}/root.tar", "tercet-test-base")
    return "tercet-test-base"


def build_image():
    options = ["--network=host", f"--build-arg=BASE={base_image()}", f"--tag={IMAGE}"]
    run("docker", "build", "-f", DOCKER / "Dockerfile", *options, ROOT)


def labels(file):
    return array.array("q", file.read_bytes().split(b"\n", 1)[1])


def inspect(container):
    return json.loads(run("docker", "inspect", container))[0]


class Trial(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.name = f"tercet-test-{uuid.uuid4().hex[:8]}"
        self.owner = ["--config", self.folder / "owner" / "client.pbtxt"]
        self.client = ["--config", self.folder / "client" / "client.pbtxt"]

    def wait_until_ready(self):
        wait_until(lambda: succeeds(TERCET, "status", *self.client), "the parties are ready")

    def deploy(self):
        self.wait_until_ready()
        run(TERCET, "deploy", CASE / "model.onnx", "--name", "m", *self.owner)

    def infer(self):
        with tempfile.TemporaryDirectory() as out:
            run(TERCET, "infer", "m", "-i", CASE / "inputs" / "X.npy", "-o", out, *self.client)
            self.assertEqual(
                labels(Path(out) / "output_label.npy"),
                labels(CASE / "expected" / "output_label.npy"),
            )


class Compose(Trial):
    def up(self, *files):
        self.environment = {
            **os.environ,
            **{f"TERCET_PORT{party}": str(port) for party, port in enumerate(free_ports(6))},
            "TERCET_IMAGE": IMAGE,
            "TERCET_TRIAL": str(self.folder),
        }
        self.files = [f"--file={DOCKER / file}" for file in files]
        self.addCleanup(self.compose, "down", "--volumes", "--timeout=5")
        self.compose("up", "--detach", "--no-build")

    def compose(self, *arguments):
        command = [*COMPOSE, f"--project-name={self.name}", *self.files, *arguments]
        return run(*command, env=self.environment)

    def container(self, party):
        return self.compose("ps", "--quiet", f"party{party}").strip()

    def test_one_trio_serves_and_keeps_its_models(self):
        self.up("compose.yaml")
        self.deploy()
        self.infer()
        container = self.container(1)
        self.assertEqual(run("docker", "exec", container, "id", "-u").strip(), "10001")
        keys = run("docker", "exec", container, "find", "/var/lib/tercet", "-name", "*.key")
        self.assertEqual(keys.split(), ["/var/lib/tercet/party1.key"])
        self.assertEqual(len(inspect(container)["Mounts"]), 1)
        wait_until(lambda: inspect(container)["State"]["Health"]["Status"] == "healthy", "healthy")

        self.compose("down")
        self.compose("up", "--detach", "--no-build")
        self.wait_until_ready()
        self.infer()

    def test_two_trios_lose_no_request_to_a_killed_party(self):
        self.up("compose.yaml", "compose.two-trios.yaml")
        self.deploy()
        victim, survivor = self.container(1), self.container(4)

        def jobs(container):
            lines = attempt("docker", "logs", container).stderr.splitlines()
            return sum('"event":"infer"' in line and '"outcome":"ok"' in line for line in lines)

        def serves_more(container):
            before = jobs(container)
            wait_until(lambda: jobs(container) >= before + 10 or load.done(), "it serves jobs")

        def keep_inferring():
            while not enough.is_set():
                self.infer()

        enough = Event()
        with ThreadPoolExecutor() as pool:
            load = pool.submit(keep_inferring)
            try:
                serves_more(victim)
                run("docker", "kill", victim)
                serves_more(survivor)
                run("docker", "start", victim)
                serves_more(victim)
            finally:
                enough.set()
            load.result()

    def test_four_parties_serve_but_not_from_a_trios_volumes(self):
        self.up("compose.yaml")
        self.compose("down")
        self.files.append(f"--file={DOCKER / 'compose.four-parties.yaml'}")
        with self.assertRaisesRegex(AssertionError, "a trial of three parties"):
            self.compose("run", "--rm", "-T", "keys")

        self.compose("down", "--volumes")
        self.compose("up", "--detach", "--no-build")
        self.deploy()
        self.infer()
        self.assertEqual(run(TERCET, "status", *self.client).count("ready"), 4)
        container = self.container(3)
        keys = run("docker", "exec", container, "find", "/var/lib/tercet", "-name", "*.key")
        self.assertEqual(keys.split(), ["/var/lib/tercet/party3.key"])
        third, fourth = (inspect(c)["HostConfig"] for c in (self.container(2), container))
        for setting in ("ReadonlyRootfs", "CapDrop", "SecurityOpt", "RestartPolicy"):
            self.assertEqual(fourth[setting], third[setting])
        self.compose("run", "--rm", "-T", "keys")  # As every later `up` does.
        self.infer()


class AsInKubernetes(Trial):
    """The StatefulSet's command, user and mounts, with the files as the kubelet lays them out."""

    def start(self, party, port):
        pod = yaml.safe_load((DOCKER / "kubernetes" / "statefulset.yaml").read_text())
        pod = pod["spec"]["template"]["spec"]
        container, user = pod["containers"][0], pod["securityContext"]
        name = f"{self.name}-{party}"
        home = self.folder / f"party{party}"
        (home / "party.pbtxt").rename(home / "tercet-0.pbtxt")
        volumes = [
            f"--volume={name}-{v['name']}:{v['mountPath']}" for v in container["volumeMounts"]
        ]
        for mount in container["volumeMounts"]:
            self.addCleanup(run, "docker", "volume", "rm", f"{name}-{mount['name']}")
        group, mode = user["fsGroup"], pod["volumes"][0]["projected"]["defaultMode"]
        lay_out = f"""cp /from/* /etc/tercet && chmod {mode:o} /etc/tercet/* &&
            chown -R 0:{group} /etc/tercet /var/lib/tercet && touch /var/lib/tercet/lost+found &&
            chmod 2775 /var/lib/tercet"""
        as_root = ["--rm", "--user=0", "--network=none", f"--volume={home}:/from:ro", *volumes]
        run("docker", "run", *as_root, IMAGE, "sh", "-c", lay_out)

        self.assertTrue(container["securityContext"]["readOnlyRootFilesystem"])
        options = [
            f"--name={name}",
            f"--network={self.name}",
            f"--publish=127.0.0.1:{port}:{container['ports'][0]['containerPort']}",
            f"--user={user['runAsUser']}:{user['runAsGroup']}",
            "--env=POD_NAME=tercet-0",
            "--read-only",
            "--cap-drop=ALL",
            "--security-opt=no-new-privileges",
            "--no-healthcheck",
        ]
        for volume, mount in zip(volumes, container["volumeMounts"], strict=True):
            options.append(volume + (":ro" if mount.get("readOnly") else ""))
        command = [word.replace("$(POD_NAME)", "tercet-0") for word in container["command"]]
        self.addCleanup(run, "docker", "rm", "--force", name)
        run("docker", "run", "--detach", *options, IMAGE, *command)
        return ["docker", "exec", name, *container["readinessProbe"]["exec"]["command"]]

    def test_the_pods_container_runs_a_job(self):
        ports = free_ports(3)
        addresses = ["--listen=0.0.0.0:7100", "--metrics-listen=0.0.0.0:9100"]
        for party, port in enumerate(ports):
            addresses += [f"--address=127.0.0.1:{port}", f"--peer-address={self.name}-{party}:7100"]
        run(TERCET, "init", self.folder, *addresses)
        run("docker", "network", "create", self.name)
        self.addCleanup(run, "docker", "network", "rm", self.name)

        probe = self.start(0, ports[0])
        self.assertFalse(succeeds(*probe))
        for party in (1, 2):
            self.start(party, ports[party])
        self.deploy()
        self.assertTrue(succeeds(*probe))
        self.infer()


if __name__ == "__main__":
    if not succeeds("docker", "info"):
        skip("no Docker engine, so the image and Compose were not tested")
    COMPOSE = ["docker", "compose"] if succeeds("docker", "compose") else ["docker-compose"]
    if not succeeds(*COMPOSE, "version"):
        skip("no Docker Compose, so the image and Compose were not tested")
    build_image()
    unittest.main()

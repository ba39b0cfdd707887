"""Has a real kube-apiserver, on the loopback, judge the manifests."""

import json
import secrets
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import ROOT, attempt, free_ports, run, skip, succeeds, wait_until


class Manifests(unittest.TestCase):
    def serve(self, *command):
        log = self.enterContext(open(self.folder / f"{command[0]}.log", "w"))  # noqa: SIM115
        process = self.enterContext(subprocess.Popen(command, stdout=log, stderr=log))
        self.addCleanup(process.kill)

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        store, gossip, port = free_ports(3)
        token, key = secrets.token_hex(), self.folder / "accounts.key"
        (self.folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
        run("openssl", "genrsa", "-out", key, "2048")
        self.serve(
            "etcd",
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls=http://127.0.0.1:{store}",
            f"--advertise-client-urls=http://127.0.0.1:{store}",
            f"--listen-peer-urls=http://127.0.0.1:{gossip}",
        )
        self.serve(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{store}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            f"--cert-dir={self.folder}",
            f"--token-auth-file={self.folder}/tokens.csv",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=test",
            "--service-cluster-ip-range=10.0.0.0/24",
        )
        self.kubectl = [
            "kubectl",
            "--kubeconfig=/dev/null",
            f"--cache-dir={self.folder}/cache",
            f"--server=https://127.0.0.1:{port}",
            f"--certificate-authority={self.folder}/apiserver.crt",
            f"--token={token}",
            "--namespace=tercet",
        ]
        wait_until(lambda: succeeds(*self.kubectl, "get", "--raw=/readyz"), "the server is ready")

    def test_are_accepted_at_the_restricted_level(self):
        run(*self.kubectl, "create", "namespace", "tercet")
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        run(*self.kubectl, "label", "namespace", "tercet", *levels)
        run(*self.kubectl, "create", "serviceaccount", "default")
        strictly = ["--validate=strict", "--warnings-as-errors"]
        run(*self.kubectl, "apply", *strictly, "--kustomize", ROOT / "docker" / "kubernetes")

        # The level is enforced on pods, and no controller runs here to make them.
        stored = json.loads(run(*self.kubectl, "get", "statefulset", "tercet", "--output=json"))
        pod = {"apiVersion": "v1", "kind": "Pod", **stored["spec"]["template"]}
        pod["metadata"] = {"name": "tercet-0"}
        claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data-tercet-0"}}
        pod["spec"]["volumes"].append(claim)
        create = [*self.kubectl, "create", *strictly, "--filename=-"]
        run(*create, input=json.dumps(pod))

        pod["metadata"] = {"name": "too-free"}
        del pod["spec"]["containers"][0]["securityContext"]["capabilities"]
        self.assertIn("violates PodSecurity", attempt(*create, input=json.dumps(pod)).stderr)


if __name__ == "__main__":
    if not all(shutil.which(tool) for tool in ("kube-apiserver", "etcd", "kubectl", "openssl")):
        skip("kube-apiserver, etcd and kubectl are not on the PATH; see docs/scaling.md")
    unittest.main()

#!/usr/bin/python3 -B
"""The manifests in examples/containers work, as far as that shows with no container engine.

Each container's command runs with its environment and volumes in namespaces of its own: as process 1, as the manifest's
user, and with nowhere else to write. It uses the build's tools, or those of the image's tree in $IMAGE_ROOT.
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import harness

EXAMPLES = harness.SOURCES / "examples/containers"
IMAGE_ROOT = os.environ.get("IMAGE_ROOT")
PATIENCE_S = 60
# Kubernetes gives a pod these for a service called zjms, unless enableServiceLinks is false.
SERVICE_LINKS = {"ZJMS_SERVICE_HOST": "10.0.0.1", "ZJMS_SERVICE_PORT": "7401", "ZJMS_PORT": "tcp://10.0.0.1:7401"}


def skip(reason):
    print(f"skipped: the manifests' commands, because {reason}")
    sys.exit(1 if os.environ.get("CI") else harness.SKIPPED_STATUS)


try:
    import yaml
except ImportError:
    skip("they need python3-yaml")


def image_environment():
    lines = (EXAMPLES / "Containerfile").read_text().splitlines()
    variables = dict(line[4:].split("=", 1) for line in lines if line.startswith("ENV "))
    return {**variables, "PATH": f"{'/usr/local' if IMAGE_ROOT else harness.BUILD}/bin:/usr/sbin:/usr/bin:/sbin:/bin"}


class Pod:
    """Its volumes are folders in `folder`, where a secret's files are to be put."""

    def __init__(self, test, manifest, folder):
        objects = yaml.safe_load_all((EXAMPLES / manifest).read_text())
        self.spec = next(found["spec"]["template"]["spec"] for found in objects if found["kind"] != "Service")
        self.containers = {each["name"]: each for each in self.spec.get("initContainers", []) + self.spec["containers"]}
        self.test, self.folder = test, folder

    def volume(self, name):
        """It belongs to the pod's fsGroup and is setgid, as the kubelet leaves it."""
        path = self.folder / name
        path.mkdir(exist_ok=True)
        if IMAGE_ROOT:
            for each in [path, *path.glob("*.conf")]:
                os.chown(each, 0, self.spec["securityContext"]["fsGroup"])
        path.chmod(0o2775)
        return path

    def script(self, container, command):
        root, user = IMAGE_ROOT or "", self.spec["securityContext"]
        steps = [f"mount --bind {root} {root}", f"mount --rbind /dev {root}/dev"] if root else []
        steps += [f"mount -t proc proc {root}/proc", f"mount --bind {self.folder}/hosts {root}/etc/hosts"]
        for mount in container["volumeMounts"]:
            place = Path(root + mount["mountPath"])
            options = "bind,ro" if mount.get("readOnly") else "bind"
            steps += [f"mount -t tmpfs none {place.parent}", f"mkdir {place}"]
            steps += [f"mount -o {options} {self.volume(mount['name'])} {place}"]
        steps += [
            f"for at in {root}/ {root}/tmp {root}/dev/shm; do mount -o remount,bind,ro $at 2>/dev/null || :; done"
        ]
        steps += [f"if test -w {root}/tmp; then exit 99; fi", "cd /"]
        uid, gid = user["runAsUser"], user["runAsGroup"]
        enter = f"unshare --map-user={uid} --map-group={gid}"
        if root:
            enter = f"chroot {root} setpriv --reuid={uid} --regid={gid} --clear-groups --pdeathsig=KILL"
        return "\n".join([*steps, f"exec {enter} {shlex.join(command)}"])

    def start(self, name, *command):
        container = self.containers[name]
        variables = {each["name"]: each["value"] for each in container.get("env", [])}
        script = self.script(container, command or container["command"])
        process = subprocess.Popen(
            ["unshare", "--mount", "--pid", "--ipc", "--kill-child", "sh", "-ec", script],
            env={**image_environment(), **SERVICE_LINKS, **variables, "HOME": "/", "ZJMS_CONNECT_TIMEOUT": "60s"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.test.enterContext(process)
        self.test.addCleanup(process.kill)
        return process

    def run(self, name, command):
        process = self.start(name, *shlex.split(command))
        output = process.communicate(timeout=PATIENCE_S)[0]
        self.test.assertEqual(process.returncode, 0, command)
        return output

    def start_dispatcher(self):
        dispatcher, container = self.start("dispatcher"), self.containers["dispatcher"]
        deadline = time.monotonic() + PATIENCE_S
        while self.start("dispatcher", *container["startupProbe"]["exec"]["command"]).wait() != 0:
            self.test.assertTrue(dispatcher.poll() is None and time.monotonic() < deadline, "it did not start")
        if "livenessProbe" in container:
            self.run("dispatcher", shlex.join(container["livenessProbe"]["exec"]["command"]))
        return dispatcher


def end(container, signal_number):
    """Signal its process 1, which gets only the signals that it handles, and give its exit status."""
    os.kill(int(Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text()), signal_number)
    return container.wait(PATIENCE_S)


class Manifests(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "hosts").write_text("127.0.0.1 localhost zjms\n")
        signal.alarm(5 * PATIENCE_S)

    def test_containers_share_a_home(self):
        pod = Pod(self, "shared-home.yaml", self.folder)
        dispatcher = pod.start_dispatcher()
        worker, sender = pod.start("worker"), pod.start("sender")
        self.assertEqual(worker.stdout.readline(), "one tin of beans\n")
        end(sender, signal.SIGTERM)
        end(worker, signal.SIGTERM)

        subscriber = pod.start("worker", "zjms-recv", "topic:news", "--count", "1")
        while "news" not in pod.run("sender", "zjms-admin topic list"):
            self.assertIsNone(subscriber.poll())
        pod.run("sender", "zjms-send topic:news live")
        self.assertEqual(subscriber.stdout.readline(), "live\n")

        pod.run("sender", "zjms-send queue:kept 'through a kill'")
        end(dispatcher, signal.SIGKILL)
        dispatcher = pod.start_dispatcher()
        self.assertEqual(pod.run("worker", "zjms-recv queue:kept --count 1"), "through a kill\n")
        self.assertEqual(end(dispatcher, signal.SIGTERM), 0)

    def test_network_clients_need_only_their_secret(self):
        server, clients = Pod(self, "dispatcher.yaml", self.folder), Pod(self, "network-clients.yaml", self.folder)
        dispatcher = server.start_dispatcher()
        secret = clients.volume("settings") / "zjms.conf"
        secret.write_text(server.run("dispatcher", "zjms-admin user add worker --out -"))
        secret.chmod(clients.spec["volumes"][0]["secret"]["defaultMode"])
        server.run("dispatcher", "zjms-admin user grant worker receive queue:orders")
        worker = clients.start("worker")
        server.run("dispatcher", "zjms-send queue:orders before")
        self.assertEqual(worker.stdout.readline(), "BEFORE\n")

        self.assertEqual(end(dispatcher, signal.SIGTERM), 0)
        server.start_dispatcher()
        server.run("dispatcher", "zjms-send queue:orders after")
        # The first may come again, if its acknowledgement was still on its way.
        self.assertEqual(next(line for line in worker.stdout if line != "BEFORE\n"), "AFTER\n")
        end(worker, signal.SIGTERM)


if "IN_NETWORK_NAMESPACE" not in os.environ:
    UNSHARE = ["unshare", "-nm" if os.geteuid() == 0 else "-rnm", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "unshare", "--map-user=1", "true"]).returncode != 0:
        skip("they need namespaces")
    os.execvpe("unshare", [*UNSHARE, *sys.argv], {**os.environ, "IN_NETWORK_NAMESPACE": "1"})
harness.main()

"""Simulated nodes behind a real OpenSSH server on loopback, with its own keys and configuration."""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import time
from pathlib import Path

SSHD = shutil.which("sshd", path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"]))
AVAILABLE = bool(SSHD and shutil.which("ssh") and shutil.which("ssh-keygen"))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def _bound():
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    return holder


class Cluster:
    """The server runs a script for each node. `ssh -F config NAME` reaches it, and no name leads off loopback."""

    def __init__(self, folder):
        self.folder = Path(folder)
        (self.folder / "nodes").mkdir(parents=True)
        self.config = self.folder / "ssh_config"
        self.stanzas = {}

    def __enter__(self):
        for key in ("host_key", "user_key", "strange_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key], check=True)
        (self.folder / "known_hosts").write_text(f"simulated {(self.folder / 'host_key.pub').read_text()}")
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # its privilege-separation folder, which an init system would make
        self._closed = _bound()  # never listened on, so that it refuses connections
        with _bound() as free:
            self.port = free.getsockname()[1]
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self.folder / "host_key",
            "AuthorizedKeysFile": self.folder / "user_key.pub",
            "AuthenticationMethods": "publickey",
            "PidFile": "none",
            "StrictModes": "no",
            "UsePAM": "no",
            "PermitUserRC": "no",
            "MaxStartups": 200,
            "AcceptEnv": "NODE",
            "SetEnv": f"HOME={self.folder}",  # keeps the user's own login scripts out
            "ForceCommand": f'exec {self.folder}/nodes/"$NODE" sh -c "$SSH_ORIGINAL_COMMAND"',
        }
        (self.folder / "sshd_config").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        log = self.folder / "sshd.log"
        log.touch()
        self._server = subprocess.Popen([SSHD, "-D", "-f", self.folder / "sshd_config", "-E", log])
        wait_until(lambda: "Server listening" in log.read_text() or self._server.poll() is not None)
        assert self._server.poll() is None, log.read_text()
        self._write_config()
        return self

    def __exit__(self, *_):
        self._server.terminate()
        self._server.wait()
        self._closed.close()

    def add(self, name, host=None, before="", **ssh_settings):
        """`before` is shell text that runs first, as a login script would. Without a host, the node is this machine."""
        script = self.folder / "nodes" / name
        script.write_text(f'#!/bin/sh\n{before}\nexec {shlex.quote(host.entrance()) if host else ""} "$@"\n')
        script.chmod(0o755)
        self.stanzas[name] = {"SetEnv": f"NODE={name}", "IdentityFile": self.folder / "user_key", **ssh_settings}
        self._write_config()

    def add_unreachable(self, name):
        self.add(name, Port=self._closed.getsockname()[1])

    def _write_config(self):
        common = {
            "HostName": "127.0.0.1",
            "Port": self.port,
            "HostKeyAlias": "simulated",
            "UserKnownHostsFile": self.folder / "known_hosts",
            "GlobalKnownHostsFile": os.devnull,
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
        }
        lines = []
        for name, settings in {**self.stanzas, "*": common}.items():
            lines += [f"Host {name}", *(f"  {key} {value}" for key, value in settings.items())]
        self.config.write_text("\n".join(lines) + "\n")

    @property
    def options(self):
        return ["--via-options", shlex.join(["-F", str(self.config)])]


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False

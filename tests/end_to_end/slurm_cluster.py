"""A real Slurm of two nodes on loopback, with a munged of its own. Device files stand for the GPUs."""

import ctypes
import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

SEARCH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
PROGRAMS = ["munged", "slurmctld", "slurmd", "sbatch", "scancel", "scontrol", "sinfo", "squeue"]
NODES = ["n1", "n2"]

CONFIGURATION = """\
ClusterName=loopback
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters={scheduling}
MaxArraySize=8
KillWait=2
GresTypes=gpu
NodeName=n1 NodeHostname={host} NodeAddr={address} Port={ports[1]} CPUs=1 Gres=gpu:2
NodeName=n2 NodeHostname={host} NodeAddr={address} Port={ports[2]} CPUs=1 Gres=gpu:2
PartitionName=main Nodes=n1,n2 Default=YES
PartitionName=second Nodes=n2 MaxTime=60
PartitionName=closed Nodes=n1,n2 State=DOWN
"""


def own_address() -> str:
    with suppress(OSError):
        return socket.gethostbyname(socket.gethostname())
    return ""


def why_unavailable() -> str | None:
    if missing := [program for program in PROGRAMS if not shutil.which(program, path=SEARCH)]:
        return f"Slurm is not installed here: {', '.join(missing)} not found"
    if os.geteuid() != 0:
        return "slurmd needs root to start jobs"
    if not own_address().startswith("127."):
        return "Slurm listens on the address of this host's name, which is not on loopback"
    return None


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def adopt_orphans() -> None:
    set_child_subreaper = 36
    ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)


def descendants(parent: int) -> list[int]:
    children = []
    for listing in Path(f"/proc/{parent}/task").glob("*/children"):
        with suppress(OSError):
            children += [int(word) for word in listing.read_text().split()]
    return [pid for child in children for pid in [child, *descendants(child)]]


class Cluster:
    """`scheduling` is SchedulerParameters. With Slurm's default, a job waits up to 3 s on an idle cluster."""

    def __init__(self, scheduling: str = "batch_sched_delay=0,sched_min_interval=0") -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        self.folder.chmod(0o755)
        self.env = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self.daemons: dict[str, subprocess.Popen[bytes]] = {}
        host = socket.gethostname().partition(".")[0]
        (self.folder / "slurm.conf").write_text(
            CONFIGURATION.format(
                folder=self.folder,
                user=getpass.getuser(),
                host=host,
                address=own_address(),
                ports=free_ports(3),
                scheduling=scheduling,
            )
        )
        (self.folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
        (self.folder / "munge.key").touch(0o600)
        (self.folder / "munge.key").write_bytes(os.urandom(128))

    def __enter__(self) -> "Cluster":
        try:
            files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "log-file": "log", "seed-file": "seed"}
            self.start(
                "munged",
                "munged",
                "--foreground",
                *(f"--{option}={self.folder}/munge.{suffix}" for option, suffix in files.items()),
            )
            self.wait_until("munged", lambda: (self.folder / "munge.socket").exists())
            self.start("slurmctld", "slurmctld", "-D")
            for node in NODES:
                self.start(node, "slurmd", "-D", "-N", node)
            self.wait_until_idle()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self.daemons):
            self.kill(name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self, name: str, *command: str) -> None:
        """A job's processes leave their slurmd, so the daemon is made the reaper of its orphans, to find them by."""
        environment = {"PATH": SEARCH, **self.env}
        with (self.folder / f"{name}.out").open("a") as log:
            self.daemons[name] = subprocess.Popen(
                command, env=environment, stdout=log, stderr=log, preexec_fn=adopt_orphans
            )

    def kill(self, name: str) -> None:
        """As a power cut would: the daemon and all that it has started, with no warning."""
        daemon = self.daemons.pop(name)
        pids = [daemon.pid, *descendants(daemon.pid)]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
        daemon.wait()

    def call(self, *command: str) -> str:
        environment = {"PATH": SEARCH, **self.env}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True, timeout=60).stdout

    def jobs(self, fields: str = "%i", states: str = "pending,running") -> list[str]:
        return self.call("squeue", "--noheader", "--array", f"--states={states}", f"--format={fields}").splitlines()

    def wait_until_idle(self) -> None:
        query = ["sinfo", "--noheader", "--Node", "--partition=main", "--format=%t"]
        self.wait_until("two idle nodes", lambda: self.call(*query).split() == ["idle", "idle"])

    def wait_until(self, what: str, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 60
        while not condition():
            if time.monotonic() > deadline or any(daemon.poll() is not None for daemon in self.daemons.values()):
                logs = "\n".join(f"{log.name}:\n{log.read_text()[-1500:]}" for log in self.folder.glob("*.out"))
                raise RuntimeError(f"waited in vain for {what}\n{logs}")
            time.sleep(0.05)

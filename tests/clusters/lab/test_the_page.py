"""What docs/users.md tells a user to type."""

import json
import re
import shlex

import pytest

from support.commands import succeeded
from support.lab import LAB, User

from .conda import MICROMAMBA, conda_with
from .page import commands

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

NODE = "compute-dy-p-1"
PODMAN = "podman run --quiet --rm oci-archive:image.tar"
# conmon tidies up after `podman run` has returned. Slurm ends it with the job's cgroup, before it
# removes the job's /tmp. The local cloud's Slurm uses no cgroups, so there the job waits for it.
PATIENT_PODMAN = """#!/bin/sh
/usr/local/bin/podman "$@"; code=$?
while pgrep -x conmon >/dev/null; do sleep 0.1; done
exit $code"""
BUSY = """python3 -c '
import time
held = b"x" * 300 * 2**20
while time.process_time() < 12: pass
raise SystemExit(3)'"""
NO_CALLS_HOME = {
    "LabApp": {
        "news_url": None,
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "extension_manager": "readonly",
    }
}


def with_image(user):
    user.run("python3 - image.tar", stdin=(LAB / "make_image.py").read_text())
    return user


def test_a_first_job_runs_and_has_its_cost(alice):
    assert alice.run(commands("A first job")[0]) == f"Hello from {NODE}\n"

    job = alice.wait_for("sacct -nX --name=first.sh -oJobID", "the job's record").strip()
    alice.wait_for(f"{commands('Cost')[0].strip()} | grep '^{job} '", "the job's cost")


def test_seff_tells_what_a_job_used_on_every_host(lab, alice):
    script = f"#!/bin/bash\n{BUSY}\n"
    job = alice.run("sbatch --parsable -c2 --mem=1G --time=5", stdin=script).strip()
    assert "Efficiency is known once" in alice.wait_for(f"seff {job}", "the job's record")
    alice.wait_for(f"seff {job} | grep FAILED", "the job's end")
    alice.wait_for(f"sacct -nP -j{job} -oState | grep -c RUNNING | grep -x 0", "its steps' ends")

    said = alice.run(f"seff {job}")

    print(said)
    told = dict(line.split(": ") for line in said.splitlines())
    assert (told["State"], told["Cores"]) == ("FAILED (exit code 3)", "2")
    assert told["CPU Utilized"] in ("00:00:12", "00:00:13")
    assert 0 < float(told["CPU Efficiency"].partition("%")[0]) < 55
    assert 300 < float(told["Memory Utilized"].removesuffix(" MB")) < 340
    assert re.fullmatch(r"(29|3[0-3])\.\d\d% of 1.00 GB", told["Memory Efficiency"])
    assert told["Time Efficiency"].endswith("% of 00:05:00")
    assert alice.run(f"srun seff {job}") == lab.alice("seff", job) == said


def test_seff_takes_arrays_and_refuses_what_is_no_job(alice):
    job = alice.run("sbatch --parsable --array=1-2 --wrap true").strip()
    alice.wait_for(f"seff {job} | grep -c COMPLETED | grep -x 2", "both tasks")

    assert re.findall("Array Job ID: (.*)", alice.run(f"seff {job}_2")) == [f"{job}_2"]
    for word, code, cause in (("99999", 1, "there is no job 99999"), ("1,2", 2, "is no job id")):
        done = alice.attempt(f"seff {word}")
        assert (done.returncode, cause in done.stderr) == (code, True)


def test_an_interactive_shell_is_on_a_node(alice):
    on_a_terminal = "python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])'"
    typed = 'echo "at $(hostname) with a $(type -t module)"; exit\n'

    said = alice.run(f"{on_a_terminal} {commands('Interactive work')[0]}", stdin=typed)

    assert f"at {NODE} with a function" in said


def test_a_job_has_git_and_make_and_makes_a_venv(alice):
    script = """set -e; cd /tmp; git init -q
        echo 'int main(void) { return 0; }' >a.c; make -s a; ./a
        python3 -m venv env; env/bin/pip --version"""

    assert "from /tmp/env/" in alice.run("srun bash", stdin=script)


@pytest.fixture(scope="module")
def hello(lab):
    assert User(lab).run(commands("Modules")[0]) == "hello\n"


@pytest.mark.parametrize("shell", ["bash", "bash -eu", "tcsh", "zsh", "sh\n. /etc/profile"])
def test_a_batch_script_of_another_user_loads_the_module(lab, hello, shell):
    script = f"#!/bin/{shell}\nmodule load hello\nhello\n"
    submit = "sbatch --quiet --wait --output=out; cat out; rm out"

    assert User(lab, "bob").run(submit, stdin=script) == "hello\n"
    # With no login shell, and from a host that has no Lmod.
    assert lab.run("sh", "-c", submit, user="bob", stdin=script) == "hello\n"


def test_a_shell_without_module_says_how_to_get_it(alice):
    assert ". /etc/profile" in alice.attempt("srun sh -c 'module load hello'").stderr


def test_a_container_runs_as_its_user_and_leaves_nothing_on_the_node(lab, alice):
    alice.run("mkdir patient; cat >patient/podman; chmod +x patient/podman", stdin=PATIENT_PODMAN)
    path = "PATH=$HOME/patient:$PATH\n"
    with_image(alice).run(path + commands("Containers")[0])
    assert alice.run("cat who; stat -c %U who") == "0\nalice\n"

    # As after a sign-in, which names a folder that no node has.
    done = alice.attempt(f"{path}XDG_RUNTIME_DIR=/run/user/2001 srun -Q -n2 {PODMAN} cat /mark")
    assert (done.returncode, done.stdout, done.stderr) == (0, "in the image\n" * 2, "")
    assert alice.attempt(f"{path}srun {PODMAN} sh -c 'exit 7'").returncode == 7

    lab.cancel_all()
    places = ("/", "/tmp", "/run", "/dev/shm")
    assert lab.run("find", *places, "-xdev", "-user", "alice", host=NODE) == ""
    assert alice.run("find . -path '*/containers/*'") == ""


def test_all_of_podmans_processes_stay_in_the_jobs_cgroup_for_slurm_to_end(alice):
    script = f"""cat /proc/self/cgroup; echo; {PODMAN} sleep 60 &
        until pgrep -x sleep >/dev/null; do :; done
        ps -u alice -o comm=,cgroup:500=; pkill -x sleep"""

    own, _, listed = with_image(alice).run("srun bash", stdin=script).partition("\n\n")

    groups = [line.rsplit(maxsplit=1) for line in listed.splitlines()]
    assert {"podman", "conmon", "sleep", "bash"} <= {name for name, _ in groups}
    (group,) = {group for _, group in groups}
    assert own.splitlines()[-1] in group


def test_a_user_with_no_subuid_range_saves_an_image_and_runs_it(lab):
    for host in ("login-1", NODE):  # As for a directory's user.
        lab.run("sed", "-i", "/^bob:/d", "/etc/subuid", "/etc/subgid", host=host)
    save = (
        "podman save --format=oci-archive --output=saved.tar $(podman pull oci-archive:image.tar)"
    )
    run = "srun podman run --rm oci-archive:saved.tar cat /mark"

    assert with_image(User(lab, "bob")).run(f"{save}; {run}") == "in the image\n"


def test_podman_keeps_out_of_a_folder_that_is_another_users(lab, alice):
    User(lab, "bob").run("mkdir -m 777 /tmp/podman-2001")
    done = alice.attempt("podman images")
    User(lab, "bob").run("rmdir /tmp/podman-2001")

    assert (done.returncode, "is not your folder" in done.stderr) == (125, True)


@pytest.mark.skipif(not MICROMAMBA, reason="this machine has no micromamba")
def test_apptainer_from_conda_forge_runs_an_image(alice):
    alice.bring(conda_with("apptainer=1.4.5"), ".local")
    alice.run('echo "channel_alias: file://$HOME/.local" >.condarc')

    # A local instance has no /dev/fuse.
    recipe = commands("conda and Apptainer")[0].replace(" build ", " build --sandbox ")
    said = with_image(alice).run(recipe)

    assert said.splitlines()[-1] == "2001"


def test_jupyter_answers_through_a_tunnel_and_only_with_its_token(lab, alice, venv, tmp_path):
    start, tunnel = commands("Jupyter")
    settings = "mkdir -p .jupyter; cat >.jupyter/jupyter_lab_config.json"
    alice.run(settings, stdin=json.dumps(NO_CALLS_HOME))
    alice.run(start)
    found = alice.wait_for("grep -om1 'http://127.0.0.1:8888/lab?token=.*' jupyter.log", "Jupyter")
    printed = lab.workstation("slurmtide", "ssh", LAB / "cluster.yaml", "--print-config")
    (config := tmp_path / "config").write_text(succeeded(printed))
    ssh = tunnel.strip().replace("NODE", NODE).replace("login", f"-F {config} alice@lab")
    curl = "curl --silent --noproxy '*' --retry 60 --retry-delay 1 --retry-connrefused"
    kernels = found.strip().replace("/lab?", "/api/kernels?")
    script = f"""{ssh} & trap "kill $!" EXIT
        {curl} --request POST {shlex.quote(kernels)}; echo
        {curl} --output /dev/null --write-out '%{{http_code}}' {kernels.partition("?")[0]}"""

    kernel, without_token = succeeded(lab.workstation("bash", "-c", script)).splitlines()

    assert (json.loads(kernel)["name"], without_token) == ("python3", "403")
    assert alice.run("stat -c %a jupyter.log") == "600\n"

import re
import shlex
import subprocess

import pytest

from slurmtide.runtime import paths
from slurmtide.runtime.controller.apply.generated_files import controller_files
from support.commands import BIN
from support.simulation.cluster import settings_for

QUEUES = """
queues:
  first:
    idle_timeout: never
    pools:
      gpu: {instance_types: g5.xlarge, max: 1}
      big: {instance_types: r7i.2xlarge, min: 1, max: 3}
      small: {instance_types: c7i.large, max: 2, spare: 1}
  second: {default: true, boot_timeout: 2m, pools: {p: {instance_types: c7i.large}}}
"""


def lines(text, start):
    found = (line for line in settings_for(text)[1].splitlines() if line.startswith(start))
    return [line.partition(" Features=")[0] for line in found]


def test_nodes_and_partitions():
    def shape(cpus, memory):
        cores = f"Boards=1 SocketsPerBoard=1 CoresPerSocket={cpus} ThreadsPerCore=1"
        return f"State=CLOUD CPUs={cpus} {cores} RealMemory={memory} TmpDisk=32768"

    assert lines(QUEUES, ("NodeName", "PartitionName", "SuspendExc")) == [
        "SuspendExcStates=DRAIN",
        "SuspendExcNodes=first-st-big-1,first-dy-small-[1-2]",
        f"NodeName=first-dy-small-[1-2] {shape(2, 3635)} Weight=4",
        f"NodeName=first-st-big-1 {shape(8, 62003)} Weight=2",
        f"NodeName=first-dy-big-[1-2] {shape(8, 62003)} Weight=5",
        f"NodeName=first-dy-gpu-1 {shape(4, 15308)} Gres=gpu:a10g:1 Weight=6",
        f"NodeName=second-dy-p-[1-10] {shape(2, 3635)} Weight=2",
        "PartitionName=first Nodes=first-dy-big-[1-2],first-dy-gpu-1,first-dy-small-[1-2],"
        "first-st-big-1 Default=NO PriorityTier=1 SuspendTime=INFINITE ResumeTimeout=900 "
        "DefMemPerCPU=1817",
        "PartitionName=second Nodes=second-dy-p-[1-10] Default=YES PriorityTier=1 SuspendTime=300 "
        "ResumeTimeout=120 DefMemPerCPU=1817",
    ]


def test_users_settings_replace_ours_and_add_to_our_option_lists():
    text = (
        QUEUES
        + "slurm: {settings: {slurmdtimeout: 60, DefMemPerCPU: 100, "
        + "SchedulerParameters: 'bf_continue,sched_interval=9'}}"
    )

    assert lines(text, ("SlurmdTimeout", "slurmdtimeout", "Scheduler")) == [
        "SchedulerParameters=batch_sched_delay=0,default_queue_depth=5000,sched_interval=9,"
        "nohold_on_prolog_fail,bf_continue",
        "slurmdtimeout=60",
    ]
    assert "DefMemPerCPU" not in "".join(lines(text, "PartitionName"))


def test_users_generic_resources_come_beside_the_gpus():
    text = QUEUES.replace("max: 1}", "max: 1, slurm: {Gres: 'nic:2'}}")

    found = lines(text + "slurm: {settings: {GresTypes: nic}}", ("Gres", "NodeName=first-dy-gpu"))
    assert found[0] == "GresTypes=gpu,nic"
    assert " Gres=gpu:a10g:1,nic:2 " in found[1]


def test_with_efa_a_job_keeps_the_nodes_limit_on_locked_memory_unless_told_otherwise():
    efa = "queues: {q: {image: ami-01234567, pools: {a: {instance_types: c5n.metal, efa: true}}}}"
    own = "\nslurm: {settings: {PropagateResourceLimits: NONE}}"

    assert lines(QUEUES, "Propagate") == []
    assert lines(efa, "Propagate") == ["PropagateResourceLimitsExcept=MEMLOCK"]
    assert lines(efa + own, "Propagate") == ["PropagateResourceLimits=NONE"]


def test_an_admins_prolog_flags_add_to_ours_and_a_container_of_their_own_keeps_its_file():
    def has_our_file(text):
        return any(p.name == "job_container.conf" for p in controller_files(settings_for(text)[0]))

    x11 = QUEUES + "slurm: {settings: {PrologFlags: X11}}"

    assert (lines(x11, "PrologFlags"), has_our_file(x11)) == (["PrologFlags=Contain,X11"], True)
    assert not has_our_file(QUEUES + "slurm: {settings: {JobContainerType: job_container/none}}")
    assert not has_our_file(QUEUES + "slurm: {settings: {NamespaceType: namespace/linux}}")


def test_no_room_is_declared_in_a_folder_that_the_admin_has_chosen():
    assert "TmpDisk" not in "".join(lines(QUEUES + "slurm: {settings: {TmpFS: /tmp}}", "NodeName"))


def test_every_rendered_script_passes_shellcheck():
    scripts = [
        text for text in controller_files(settings_for(QUEUES)[0]).values() if text.startswith("#!")
    ]

    assert len(scripts) == 7
    for script in scripts:
        done = subprocess.run(
            [BIN / "shellcheck", "-"], input=script, capture_output=True, text=True
        )
        assert (done.returncode, done.stdout) == (0, "")


def test_hooks_run_beside_our_own_and_those_of_the_settings(tmp_path):
    (script := tmp_path / "a.sh").write_text("true\n")
    (rule := tmp_path / "r.lua").write_text("slurm_job_submit, slurm_job_modify = print, print\n")
    text = f"""{QUEUES}
slurm:
  settings: {{Epilog: /opt/tidy, JobSubmitPlugins: "lua,throttle", HealthCheckProgram: /nhc}}
  hooks: {{prolog: {script}, epilog: {script}, job_submit: {rule}, health_check: {script}}}
"""

    assert lines(text, ("Prolog=", "Epilog", "JobSubmit", "Health", "BatchStart")) == [
        "Prolog=/opt/slurmtide/bin/peers",
        "Prolog=slurmtide-prolog",
        "Epilog=slurmtide-epilog",
        "JobSubmitPlugins=slurmtide,lua,throttle",
        "BatchStartTimeout=55",
        "Epilog=/opt/tidy",
        "HealthCheckProgram=/nhc",
    ]


@pytest.mark.parametrize(
    ("status", "saved", "is_kept"),
    [("1", False, False), ("1", True, True), ("KILL", False, True), ("0", False, True)],
)
def test_only_a_refusal_to_start_before_the_first_full_save_makes_the_next_start_a_first(
    tmp_path, monkeypatch, status, saved, is_kept
):
    monkeypatch.delenv("SLURMTIDE_SET", raising=False)
    settings = settings_for(QUEUES + "slurm: {version: 26.05}")[0]
    monkeypatch.setattr(paths, "SLURM_STATE", tmp_path)
    files = controller_files(settings)
    (line,) = re.findall(r"ExecStopPost=-(.*)", "".join(files.values()))
    (state := tmp_path / "state").mkdir()
    for name in ["clustername", "job_state", "resv_state"] + [
        "trigger_state",
        "fed_mgr_state",
    ] * saved:
        (state / name).touch()

    subprocess.run(shlex.split(line.replace("$$", "$")), env={"EXIT_STATUS": status}, check=False)

    assert (state / "clustername").exists() == is_kept

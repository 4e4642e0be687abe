"""The node and GRES lines, held against the real slurmctld and slurmd."""

import pytest

from slurmtide.config.catalog import ec2_catalog
from support.commands import wait_for
from support.simulation.cluster import settings_for

pytestmark = pytest.mark.cloud

IMAGE = "image: ami-0a64a64a64a64a64a"  # An arm64 pool needs one for a release that is built.
EVERY_TYPE = f"""
queues:
  on: {{select: {{include: "*", group_by: type, max: 1, {IMAGE}}}}}
  off: {{select: {{include: "*", group_by: type, max: 1, smt: false, {IMAGE}}}}}
"""
MIXED = """
queues:
  q:
    pools:
      cpu: {instance_types: c7i.xlarge, max: 2}
      one: {instance_types: g5.xlarge, max: 1}
      four: {instance_types: g4dn.12xlarge, max: 1, slurm: {RealMemory: 1000, TmpDisk: 0}}
"""


def one_pool(keys):
    return f"queues: {{q: {{pools: {{a: {{max: 2, {IMAGE}, {keys}}}}}}}}}"


def node_of(slurm, job):
    return wait_for(lambda: slurm.job(job, "NodeList"), f"a node for job {job}", timeout=30)


@pytest.mark.slow
def test_slurmctld_accepts_every_type_with_smt_on_and_off(slurm):
    slurm.start_afresh(EVERY_TYPE)

    listed = slurm.run("sinfo -hN -o '%N %c %m %G %t'").splitlines()
    assert {name: rest for name, *rest in map(str.split, listed)} == {
        f"{queue}-dy-{kind.name.replace('.', '-')}-1": [
            str(kind.vcpus // (kind.threads_per_core if queue == "off" else 1)),
            str(kind.usable_memory_mib),
            f"gpu:{kind.gpu_model}:{kind.gpus}" if kind.gpu_make == "nvidia" else "(null)",
            "idle~",
        ]
        for kind in ec2_catalog.selectable_types().values()
        for queue in ("on", "off")
    }
    assert slurm.complaints() == []


@pytest.mark.slow
def test_slurmd_finds_the_gres_of_every_gpu_type_in_gres_conf(slurm):
    slurm.start_afresh(EVERY_TYPE.replace('"*"', '["g*", "p*"]'))

    for kind in filter(lambda each: each.nvidia_gpus, ec2_catalog.selectable_types().values()):
        node = f"on-dy-{kind.name.replace('.', '-')}-1"
        told = slurm.run(f"slurmd -G -N {node} 2>&1")
        assert f"Name=gpu Type={kind.gpu_model} Count={kind.gpus} " in told
        assert "HAS_FILE" in told


@pytest.mark.parametrize(
    ("keys", "topology"),
    [
        ("instance_types: c7g.xlarge", "core:4 pu:1"),
        ("instance_types: c7g.xlarge, smt: false", "core:4 pu:1"),
        ("instance_types: c5.xlarge", "core:4 pu:1"),  # As its node shows it to slurmd.
        ("instance_types: c5.xlarge, smt: false", "core:2 pu:1"),
        ("instance_types: c5.xlarge, slurm: {ThreadsPerCore: 2}", "core:2 pu:2"),
    ],
)
def test_in_a_one_type_pool_the_node_line_is_what_slurmd_prints(slurm, keys, topology):
    slurm.apply(one_pool(keys))
    printed = slurm.on_hardware(f"package:1 {topology}", "slurmd -C").split()[1:6]

    assert printed[0].startswith("CPUs=")
    assert f" {' '.join(printed)} RealMemory=" in settings_for(one_pool(keys))[1]


@pytest.mark.slow
@pytest.mark.parametrize(("keys", "nodes"), [("", 1), (", slurm: {ThreadsPerCore: 2}", 2)])
def test_threads_are_declared_only_on_request_as_a_job_then_takes_a_whole_core(slurm, keys, nodes):
    slurm.start_afresh(one_pool(f"instance_types: c5.xlarge{keys}"))

    jobs = [slurm.submit("") for _ in range(4)]

    assert len({node_of(slurm, job) for job in jobs}) == nodes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "topology"),
    [
        ("instance_types: c5.xlarge", "package:2 core:2 pu:1"),
        ("instance_types: c5.xlarge, smt: false", "package:1 core:2 pu:1"),
        ("instance_types: c7g.xlarge", "package:2 core:2 pu:1"),
    ],
)
def test_a_node_registers_and_runs_a_task_on_each_cpu_whatever_its_sockets(slurm, keys, topology):
    slurm.start_afresh(one_pool(keys + ", slurm: {RealMemory: 1000, TmpDisk: 0}"))
    cpus = slurm.node("q-dy-a-1")["CPUTot"]
    job = slurm.submit(f"-N1 -n{cpus}", "srun echo task")

    slurm.boot(node_of(slurm, job), topology)

    wait_for(lambda: slurm.job(job) == "COMPLETED", "the job to end", timeout=60)
    assert slurm.run(f"grep -cx task /srv/slurm-{job}.out") == cpus


def test_gpu_jobs_go_to_the_gpu_pools_and_others_do_not(slurm):
    slurm.start_afresh(MIXED)

    jobs = [slurm.submit(each) for each in ("", "--gres=gpu:a10g:1", "--gpus=2")]

    assert [node_of(slurm, job) for job in jobs] == ["q-dy-cpu-1", "q-dy-one-1", "q-dy-four-1"]
    assert slurm.node("q-dy-cpu-1")["Gres"] == "(null)"
    assert "not available" in slurm.attempt("sbatch -N1 --gpus=5 --wrap true").stderr
    assert slurm.complaints() == []


def test_a_one_node_job_passes_over_nodes_that_have_its_gpus_only_between_them(slurm):
    slurm.start_afresh(MIXED.replace("g5.xlarge, max: 1", "g5.xlarge, max: 3"))

    assert node_of(slurm, slurm.submit("-N1 --gpus=2")) == "q-dy-four-1"
    assert slurm.complaints() == []


@pytest.mark.slow
def test_a_node_gets_gres_conf_from_the_controller_and_accounting_counts_its_gpus(slurm):
    slurm.start_slurmdbd()
    slurm.start_afresh(MIXED, accounting=True)
    jobs = [slurm.submit("--gpus=t4:2", "echo $CUDA_VISIBLE_DEVICES; sleep 600") for _ in range(2)]

    slurm.boot(node_of(slurm, jobs[0]), "package:1 core:24 pu:2")

    slurm._wait_until(f"[ \"$(cat /srv/slurm-{{{','.join(jobs)}}}.out | xargs)\" = '0,1 2,3' ]")
    assert "Type=t4" in slurm.run("cat /var/lib/slurm/slurmd/conf-cache/gres.conf")
    wait_for(lambda: "gres/gpu=2" in slurm.run(f"sacct -nPX -j{jobs[0]} -oAllocTRES"), "sacct")


def test_slurm_takes_a_name_with_two_ranges_as_we_do(slurm, tmp_path):
    (nodes := tmp_path / "nodes.conf").write_text(
        "NodeName=r[1-2]n[01-02]-ib NodeAddr=198.51.100.[1-4] CPUs=2\nUpTime=0-00:01:02\n"
    )

    own = f"on_premises: {{nodes_file: {nodes}, cidr: 198.51.100.0/24, queue: own}}\n"
    slurm.start_afresh(own + one_pool("instance_types: c7i.large"))

    listed = slurm.run("sinfo -hN -p own -o '%N %o'").split()
    assert listed[::2] == ["r1n01-ib", "r1n02-ib", "r2n01-ib", "r2n02-ib"]
    assert listed[1::2] == [f"198.51.100.{n}" for n in (1, 2, 3, 4)]

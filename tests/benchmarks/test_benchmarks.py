import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from slurmtide.benchmarks import report
from slurmtide.benchmarks.__main__ import main
from slurmtide.benchmarks.cluster import OURS, PEER, TUNED, Cluster, Trial
from slurmtide.benchmarks.plot import plot
from slurmtide.benchmarks.running import trials_of
from slurmtide.benchmarks.shape import Pool, Shape
from slurmtide.benchmarks.tuning import DENIED
from slurmtide.config.catalog.slurm_releases import RELEASES
from support.slurm_release import TESTED


def benchmarks(*arguments):
    command = [sys.executable, "-P", "-m", "slurmtide.benchmarks", *map(str, arguments)]
    command.append(f"--slurm={TESTED.version}")
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def samples(*seconds):
    return [{"seconds": each, "load": 0.5, "scale": 1} for each in seconds]


RESULTS = {
    "cold": {"slurmtide": samples(1, 2, 6), "ParallelCluster": samples(30, 40, 20)},
    "array": {"slurmtide": samples(4), "ParallelCluster": samples(19)},
}


@pytest.mark.cloud
def test_a_tiny_run_times_a_real_job_and_counts_its_one_launch(tmp_path):
    out = tmp_path / "results.json"
    table = benchmarks("cold", "--alone", "--runs=1", "--scale=0.01", "--out", out)
    (run,) = json.loads(out.read_text())["cases"]["cold"]["slurmtide"]
    assert 0 < run["seconds"] < run["wall"] - 2
    assert run["calls"]["CreateFleet"] == 1
    assert run["cpu"]["manager"] > 0
    assert "| Cold job" in table
    assert "scaled down" in table


@pytest.mark.cloud
@pytest.mark.slow
def test_a_new_job_is_launched_for_among_replayed_running_nodes(tmp_path):
    out = tmp_path / "results.json"
    benchmarks("large", "--runs=1", "--scale=0.01", "--out", out)
    (run,) = json.loads(out.read_text())["cases"]["large"]["slurmtide"]
    assert 0 < run["plan"] < run["wall"]
    assert run["calls"]["CreateFleet"] == 1


@pytest.mark.cloud
@pytest.mark.slow
def test_real_nodes_boot_and_end_among_replayed_jobs_that_come_and_go(tmp_path):
    out = tmp_path / "results.json"
    benchmarks("turnover", "--alone", "--runs=1", "--scale=0.05", "--out", out)
    (run,) = json.loads(out.read_text())["cases"]["turnover"]["slurmtide"]
    assert run["calls"]["CreateFleet"] > run["calls"]["TerminateInstances"] > 0


def test_the_table_has_medians_and_ranges_and_marks_a_miss(tmp_path):
    (path := tmp_path / "results.json").write_text(json.dumps({"cases": RESULTS, "machine": "it"}))
    table = CliRunner().invoke(main, ["--no-run", f"--out={path}"]).output
    assert "| 2 (1 to 6) | 30 (20 to 40) | 15 | 10 |" in table
    assert "| 4 | 19 | 4.75 | 5, **missed** |" in table


def test_the_tuned_peer_has_columns_of_its_own_and_being_behind_it_is_a_miss(tmp_path):
    cases = {
        "cold": RESULTS["cold"] | {TUNED: samples(10)},
        "array": RESULTS["array"],
        "burst": {"slurmtide": samples(4), TUNED: samples(3)},
    }
    (path := tmp_path / "results.json").write_text(json.dumps({"cases": cases, "machine": "it"}))

    table = CliRunner().invoke(main, ["--no-run", f"--out={path}"]).output

    assert "| 15 | 10 | 10 | 5 | 0.5 s |" in table
    assert "| 5, **missed** | not run |  | 0.5 s |" in table
    assert "| 4 | not run |  |  | 3 | 0.75, **missed** |" in table
    assert len(ElementTree.fromstring(plot(cases)).findall("{*}circle")) == 3 + 5


def test_the_tuned_peer_has_our_scheduler_settings_and_none_that_it_denies(tmp_path):
    def conf(side):
        cluster = Cluster(Trial(side, tmp_path, (), 1, 1, 0, 0, 0), Shape((Pool("q", "a", 2),)))
        lines = cluster.side.files()["/etc/slurm/slurm.conf"].splitlines()
        return dict(line.split("=", 1) for line in lines if line[:1].isalpha())

    ours, default, tuned = map(conf, ("slurmtide", PEER, TUNED))

    assert tuned["SchedulerParameters"] == ours["SchedulerParameters"]
    assert tuned["SchedulerParameters"] != default["SchedulerParameters"]
    assert all(tuned.get(key) == default.get(key) for key in DENIED)
    assert "slurmtide" not in " ".join(tuned.values())


@pytest.mark.parametrize(("version", "is_new"), [("24.11", False), ("26.05", True)])
def test_the_peer_has_what_it_is_written_for_where_slurm_offers_it(tmp_path, version, is_new):
    def files(side):
        trial = Trial(side, tmp_path, (), 1, 1, 0, 0, 0, RELEASES[version])
        return Cluster(trial, Shape((Pool("q", "a", 2),))).side.files()

    assert ("enable_expedited_requeue" in files(PEER)["/etc/slurm/slurm.conf"]) == is_new
    assert ("requeue_delay=0" in files(TUNED)["/etc/slurm/slurm.conf"]) == is_new
    assert ("instanceid" in files(PEER)["/opt/slurm/bin/scontrol"]) != is_new


@pytest.mark.parametrize(
    ("case", "side"), [("burst", OURS), ("burst", TUNED), ("bare-burst", OURS)]
)
def test_the_sides_of_a_ratio_meet_slurms_tick_at_the_same_phases(tmp_path, case, side):
    trials = trials_of(case, side, tmp_path, (), 4, 1)

    assert [trial.tick_phase for trial in trials] == [0.125, 0.375, 0.625, 0.875]


def test_results_of_two_releases_are_not_mixed_in_a_file(tmp_path):
    document = {"cases": RESULTS, "machine": "it", "slurm": "26.05"}
    (path := tmp_path / "results.json").write_text(json.dumps(document))

    done = CliRunner().invoke(main, ["cold", "--slurm=24.11", f"--out={path}"])

    assert (done.exit_code, "Give --slurm 26.05" in done.output) == (2, True)


def test_a_release_publishes_into_its_own_blocks_alone(tmp_path, monkeypatch):
    block = "<!-- generated: comparisons-{} -->\nold\n<!-- end -->\n".format
    (page := tmp_path / "page.md").write_text(block("24.11") + block("26.05"))
    monkeypatch.setattr(report, "_PAGE", page)

    report.publish({"cases": RESULTS, "machine": "it", "slurm": "26.05"})

    assert page.read_text().startswith(block("24.11"))
    assert page.read_text().count("| Cold job") == 1
    assert not page.with_suffix(".svg").exists()


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="it needs root on Linux")
def test_a_kept_side_runs_only_new_cases_and_those_of_cpu_time(tmp_path, monkeypatch):
    cases = RESULTS | {"steady": {PEER: samples(1)}}
    (path := tmp_path / "results.json").write_text(json.dumps({"cases": cases, "machine": "it"}))

    def run_cases(chosen, runs, scale, slurm):
        yield from (({case: {side: samples(7)}}, 0) for case, side in chosen)

    monkeypatch.setattr("slurmtide.benchmarks.__main__.run_cases", run_cases)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    arguments = ["cold", "idle", "steady", "--side=default", "--side=tuned", "--keep=default"]
    CliRunner().invoke(main, [*arguments, f"--out={path}"], catch_exceptions=False)

    assert json.loads(path.read_text())["cases"] == RESULTS | {
        "cold": RESULTS["cold"] | {TUNED: samples(7)},
        "idle": {PEER: samples(7), TUNED: samples(7)},
        "steady": {PEER: samples(7), TUNED: samples(7)},
    }


def test_the_plot_puts_a_longer_time_further_right():
    _, _, _, *medians = ElementTree.fromstring(plot(RESULTS)).findall("{*}circle")
    two, thirty, four, nineteen = (float(each.get("cx")) for each in medians)
    assert two < four < nineteen < thirty


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--publish", "--scale=0.5"], "full-size"),
        (["--alone", "--side=tuned"], "one of the two"),
        (["--no-run", f"--out={__file__}"], "holds no results"),
        (["--out=/no/such/results.json"], "no folder /no/such"),
    ],
)
def test_bad_arguments_are_refused_before_any_run(arguments, words):
    done = CliRunner().invoke(main, arguments)
    assert (done.exit_code, words in done.output) == (2, True)

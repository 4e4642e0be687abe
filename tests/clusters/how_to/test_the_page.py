"""What docs/how-to.md tells an admin to do, in its order. Each test builds on the one before it."""

import json
import re
import shutil

import pytest
import yaml
from docs.pages import merged, page

from support.commands import ROOT, succeeded, wait_for
from support.local_cluster import LocalCluster

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

SECTIONS = dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", page("how-to.md").text))
NODE = "compute-dy-small-1"


def blocks(heading, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", SECTIONS[heading])


class Admin(LocalCluster):
    def edit(self, change):
        keys = yaml.safe_load(self.file.read_text())
        self.file.write_text(yaml.safe_dump(change(keys)))

    def types(self, script):
        return succeeded(self.workstation("bash", "-euc", f"cd {self.file.parent}\n{script}"))

    def follows(self, heading):
        """Returns what the section's commands have printed."""
        self.followed.append(heading)
        for block in blocks(heading, "yaml"):
            self.edit(lambda keys, block=block: merged(keys, yaml.safe_load(block)))
        print(said := self.types("".join(blocks(heading, "sh"))))
        return said


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    file = tmp_path_factory.mktemp("admin") / "cluster.yaml"
    shutil.copy(ROOT / "examples/starter.yaml", file)
    with Admin.up(file) as up:
        up.file, up.followed = file, []
        yield up


def test_add_a_user(admin):
    assert "uid=2002(bob)" in admin.follows("Add a user")


def test_set_limits(admin):
    said = admin.follows("Set limits")

    assert "The QOS short gives each job at most 60 minutes. This job asks for 120." in said


def test_add_hooks(admin):
    admin.follows("Add hooks")

    job = admin.submit("true")

    admin.wait_for_job(job, "COMPLETED")
    assert admin.job(job, "Comment") == "no project"
    noted = admin.run("journalctl", "-tprolog", host=admin.job(job, "NodeList"))
    assert f"job {job} of alice" in noted


def test_install_software(admin):
    assert re.search(r"(?m)^bc 1\.", admin.follows("Install software"))


def test_work_on_a_node(admin):
    admin.alice("srun", f"-w{NODE}", "true")  # Just after its roll, a job may have gone elsewhere.
    before = wait_for(lambda: admin.status()["nodes"].get(NODE, {}).get("instance"), "its instance")

    said = admin.follows("Work on a node")

    assert "Mounted on" in said
    assert "slurmd" in said
    assert admin.status()["nodes"][NODE]["instance"] == before


def test_work_on_the_whole_cluster(admin):
    said = admin.follows("Work on the whole cluster")

    assert "Reservation created: work" in said
    assert admin.alice("srun", "echo", "back") == "back\n"


def test_restore_a_file(admin):
    admin.run("sh", "-c", "echo old >thesis", user="bob")

    folder = re.search(r" are in (\S+)/,", admin.follows("Restore a file"))[1]

    assert admin.run("sh", "-c", f"cat {folder}/bob/thesis", user="bob") == "old\n"


def test_remove_a_user(admin):
    job = admin.run("sbatch", "--parsable", "--hold", "--wrap=true", user="bob").strip()
    admin.edit(lambda keys: keys | {"users": {"alice": keys["users"]["alice"]}})

    admin.follows("Remove a user")

    assert admin.job(job) == "CANCELLED"
    assert admin.attempt("id", "bob").returncode == 1
    assert admin.run("stat", "--format=%u", "/home/bob") == "2002\n"


def test_upgrade(admin):
    """`tests/clusters/upgrade/` has one from the last release."""
    assert "Nothing changes." in admin.follows("Upgrade")


def test_from_ci_or_terraform(admin):
    said = admin.follows(heading := "From CI or Terraform")

    assert re.search(r"(?m)^lab +us-east-1 ", said)
    assert json.loads((admin.file.parent / "changes.json").read_text())["changes"] == []
    program = json.loads(re.search(r"program = (.*)", blocks(heading, "hcl")[0])[1])
    outputs = json.loads(admin.types(f"echo {{}} | {' '.join(program)}"))
    assert {type(value) for value in outputs.values()} == {str}


def test_no_section_is_left_out(admin):
    assert admin.followed == list(SECTIONS)

"""install.sh's own logic on each system. That their packages exist and work is not shown here."""

import hashlib
import io
import re
import tarfile
import zipfile

import pytest

from slurmtide.config.catalog.operating_systems import DEBIAN, SYSTEMS
from support.commands import succeeded

pytestmark = pytest.mark.cloud

OTHERS = [each for each in SYSTEMS if each != DEBIAN]
STEPS = "resources/systems/steps"
EFA_INSTALLER = b"""#!/bin/sh
echo "efa_installer.sh $*" >>/state/calls
echo efa >>/state/modules
install -D /bin/true /opt/amazon/efa/bin/fi_info
"""


@pytest.fixture
def host(root_of):
    """The builds only record, and each download is a stand-in whose checksum is pinned instead."""

    def make(system):
        root = root_of(system)
        for each in ("build-slurm.sh", "build-pmix.sh"):
            root.put(f"{STEPS}/{each}", f'echo "{each} $*" >>/state/calls\n')
        root.put("stand-ins/gcc", "#!/bin/sh\necho x86_64-linux-gnu\n")
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
            entry = tarfile.TarInfo("aws-efa-installer/efa_installer.sh")
            entry.size, entry.mode = len(EFA_INSTALLER), 0o755
            tar.addfile(entry, io.BytesIO(EFA_INSTALLER))
        root.put("served/efa.tar.gz", archive.getvalue())
        pin = f"efa_installer=({hashlib.sha256(archive.getvalue()).hexdigest()} x/efa.tar.gz)\n"
        for each in ("amazon-ssm-agent.rpm", "cuda-keyring_1.1-1_all.deb"):
            root.put(f"served/{each}", "a package")
        digest = hashlib.sha256(b"a package").hexdigest()
        pin += f"ssm_agent_amd64={digest} ssm_agent_arm64={digest}\n"
        pin += f'for each in "${{!cuda_keyrings[@]}}"; do cuda_keyrings[$each]={digest}; done\n'
        pin += "epel_key[0]=F00D nvidia_rpm_key[0]=F00D\n"
        root.put("stand-ins/gpg", "#!/bin/sh\necho pub:; echo fpr:::::::::F00D:\n")
        root.put(f"{STEPS}/downloads.sh", root.read(f"{STEPS}/downloads.sh") + pin)
        return root

    return make


def first(calls, text):
    return next(number for number, each in enumerate(calls) if text in each)


def refusal(done):
    assert done.returncode, done.stdout
    return done.stderr.splitlines()[-1]


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_system_takes_all_that_validate_allows_it_and_a_second_run_changes_nothing(host, system):
    root = host(system)
    additions = [each for each in ("efa", "lustre", "nvidia") if getattr(SYSTEMS[system], each)]
    words = ["compute", "login", "directory", "scratch", *additions]

    succeeded(root.install(*words))

    assert sorted(root.read("state/modules").split()) == additions
    assert {"munge", "nftables", "sssd-ldap", "mdadm", "nvidia-fabricmanager"} <= {*root.installed}
    assert any("amazon-ssm-agent" in each for each in root.calls) == SYSTEMS[system].ssm_agent
    left = succeeded(root.attempt("find", "/etc/munge", "/opt/slurmtide", "/usr/sbin")).split()
    assert "/opt/slurmtide/python/bin/python3" in left
    assert not [each for each in left if re.search("munge.key|policy-rc.d|workshop", each)]

    for again in (words, ["compute"], ["login"]):
        succeeded(root.install(*again))
        assert [each for each in root.calls if not each.startswith("rpm --query")] == []


@pytest.mark.parametrize("system", OTHERS)
def test_slurm_is_built_for_debians_uid_and_the_gpu_driver_comes_before_efa(host, system):
    root = host(system)

    succeeded(root.install("efa", "nvidia", "compute"))

    assert (
        succeeded(root.attempt("stat", "-c", "%U %u", "/var/lib/slurm/slurmd")) == "slurm 64030\n"
    )
    order = [first(root.calls, each) for each in ("build-slurm", "nvidia-open", "efa_installer")]
    assert order == sorted(order)
    assert any(each.endswith(root.read("state/kernel")) for each in root.installed)
    assert not [each for each in root.installed if each.startswith("slurm")]


def test_an_rpm_system_gets_pmix_5_and_a_python_of_its_own_and_opens_up_for_sshd(host):
    root = host("rhel9")
    root.put("state/installed", "firewalld.service\n")
    root.put("state/machine", "aarch64")
    root.put("etc/dnf/dnf.conf", "[main]\nexclude=kernel-rt\n")

    succeeded(root.install("login", "nvidia"))

    calls = root.calls
    assert first(calls, "build-pmix.sh /opt/slurmtide/pmix") < first(
        calls, "slurm.sh 24.11 /usr /opt/slurmtide/pmix"
    )
    headers = calls[first(calls, "munge-devel")].split()
    assert "--enablerepo=codeready-builder-for-rhel-9-rhui-rpms" in headers
    assert "--require-hashes" in calls[first(calls, "-m pip install")]
    assert {"setenforce 0", "systemctl disable --quiet --now firewalld.service"} <= {*calls}
    assert "SELINUX=permissive" in root.read("etc/selinux/config")
    assert root.read("etc/dnf/dnf.conf") == "[main]\nexclude=kernel-rt slurm*\n"
    assert "/linux_arm64/" in calls[first(calls, "amazon-ssm-agent.rpm")]
    assert "/rhel9/sbsa/" in root.read("etc/yum.repos.d/cuda-rhel9.repo")


def test_an_older_rocky_gets_the_modules_and_headers_of_its_running_kernel(host):
    root = host("rocky9")
    repository = "baseurl=https://fsx-lustre-client-repo.s3.amazonaws.com/el/{}/$basearch\n"
    root.put("served/fsx-lustre-client.repo", repository.format("9"))
    root.put("state/unavailable", f"kernel-devel-{root.read('state/kernel')}\n")
    root.put("stand-ins/sleep", "#!/bin/sh\nexit 1\n")

    root.install("compute", "lustre")
    assert root.read("etc/yum.repos.d/aws-fsx.repo") == repository.format("9.6")

    root.install("efa")
    assert "/vault/rocky/9.6/AppStream/x86_64/os kernel-devel-" in root.calls[-1]


def test_ubuntu_loses_what_would_override_our_sshd_settings(host):
    root = host("ubuntu24.04")
    root.put("state/installed", "ec2-instance-connect\namazon-ssm-agent\n")

    succeeded(root.install("login"))

    assert [each for each in root.calls if each.endswith("purge ec2-instance-connect")]


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_host_with_no_baked_image_gets_the_tools_and_podman(host, system):
    root = host(system)

    succeeded(root.install("compute"))

    wanted = {"gcc", "make", "git", "python3-pip", "lmod", "tcsh", "zsh", "podman"}
    assert wanted <= {each.lower().removesuffix("-core") for each in root.installed}
    said = succeeded(root.attempt("bash", "-lc", "echo $MODULEPATH; type -t module podman seff"))
    assert said.split() == ["/apps/modules", "function", "file", "file"]


@pytest.mark.parametrize("system", SYSTEMS)
def test_an_image_has_podman_only_if_its_bake_asks_for_it(host, system):
    root = host(system)

    for words in (["compute", "login", "tools"], ["compute"], ["login"]):
        succeeded(root.install(*words))
    assert "podman" not in root.installed

    succeeded(root.install("containers"))
    assert "podman" in root.installed


def without_tools(root):
    """As the first release left it."""
    succeeded(root.install("compute", "login", "tools"))
    succeeded(root.attempt("rm", "/opt/slurmtide/installed-tools"))
    root.put("usr/bin/sbatch", "")
    root.put("state/installed", "".join(f"{each}\n" for each in root.installed if each != "zsh"))
    return root


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_login_node_with_no_mirror_tries_once_goes_on_and_gets_the_tools_later(host, system):
    root = without_tools(host(system))
    root.put("state/unavailable", "mirror\n")

    done = root.install("login")

    assert (done.returncode, "goes without users' tools" in done.stderr) == (0, True)
    assert not [each for each in root.calls if each.startswith("sleep")]
    assert "zsh" not in root.installed

    root.put("state/unavailable", "")
    succeeded(root.install("login"))
    assert "zsh" in root.installed


def test_a_node_whose_own_ami_has_slurm_fetches_nothing(host):
    root = without_tools(host("debian13"))

    succeeded(root.install("compute"))

    assert root.calls == []


def test_an_accounting_host_of_the_first_release_gets_mariadbs_client_only_when_it_asks(host):
    (root := host("debian13")).put("usr/sbin/slurmdbd", "")

    succeeded(root.install("accounting"))
    assert "mariadb-client" not in root.installed

    succeeded(root.install("mariadb-client"))
    assert "mariadb-client" in root.installed


def test_a_bake_fails_without_its_tools(host):
    root = host("debian13")
    root.put("state/unavailable", "lmod\n")

    assert root.install("compute", "tools").returncode == 1


@pytest.mark.parametrize(
    ("system", "installed", "unavailable"),
    [("ubuntu24.04", "environment-modules", "lmod"), ("al2023", "", "Lmod")],
)
def test_environment_modules_serves_where_lmod_cannot(host, system, installed, unavailable):
    root = host(system)
    root.put("state/installed", f"{installed}\n")
    root.put("state/unavailable", f"{unavailable}\n")

    succeeded(root.install("compute", "tools"))

    assert {"environment-modules", "zsh"} <= {*root.installed}


@pytest.mark.parametrize("system", SYSTEMS)
def test_an_images_packages_are_installed_unless_one_is_unknown(host, system):
    root = host(system)
    root.put("state/unavailable", "htpo\n")
    add = ("bash", "/resources/systems/add-packages.sh", "jq")

    assert "no package to install by the name htpo." in refusal(root.attempt(*add, "htpo"))
    assert root.installed == []

    succeeded(root.attempt(*add, "htop"))
    assert root.installed == ["jq", "htop"]


@pytest.mark.parametrize(
    ("system", "word", "cause"),
    [
        ("debian13", "efa", "debian13 cannot have efa. Give the image another os."),
        ("debian13", "lustre", "debian13 cannot have lustre."),
        ("debian13", "compote", "no role named compote"),
        ("rocky9", "controller", "controller needs Debian 13, and this is rocky9."),
        ("ubuntu22.04", "compute", "ubuntu22.04 is not supported. Use Debian 13, Ubuntu 24.04"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_installed(host, system, word, cause):
    root = host(system)

    assert cause in refusal(root.install("login", word))
    assert root.calls == []


@pytest.mark.parametrize(
    ("lacking", "word", "cause"),
    [
        ("lustre-client-modules-6.14.0-1012-aws", "lustre", "no Lustre client for kernel 6.14.0"),
        ("nvidia.ko", "nvidia", "the nvidia driver was not built for kernel 6.14.0"),
        ("x/efa.tar.gz", "efa", "x/efa.tar.gz cannot be fetched"),
    ],
)
def test_an_addition_that_did_not_come_about_fails_the_install(host, lacking, word, cause):
    root = host("ubuntu24.04")
    root.put("state/unavailable", f"{lacking}\n")

    assert cause in refusal(root.install("compute", word))


def test_dkms_is_kept_to_the_running_kernel_and_a_newer_one_that_comes_fails_the_bake(host):
    root = host("rocky9")
    succeeded(root.install("compute", "nvidia"))
    matched = f"kernel-devel-matched-{root.read('state/kernel')}"
    assert root.installed.index(matched) < root.installed.index("nvidia-open")

    root.put("stand-ins/grubby", "#!/bin/sh\necho /boot/vmlinuz-5.14.0-611.5.1.el9_7.x86_64\n")

    said = refusal(root.attempt("bash", f"/{STEPS}/check-modules.sh"))
    assert "the nvidia driver was not built for kernel 5.14.0-611.5.1.el9_7" in said
    assert "came during the bake" in said


def test_a_slurm_user_with_another_uid_is_refused(host):
    root = host("al2023")
    succeeded(root.attempt("useradd", "--uid", "401", "slurm"))

    assert "must have uid 64030, and has 401" in refusal(root.install("compute"))


def test_a_failed_build_is_tried_again_and_the_clusters_key_is_kept(host):
    root = host("al2023")
    working = root.read(f"{STEPS}/build-slurm.sh")
    root.put(f"{STEPS}/build-slurm.sh", "exit 1\n")
    assert root.install("compute").returncode == 1
    root.put(f"{STEPS}/build-slurm.sh", working)
    root.put("etc/munge/munge.key", "the cluster's")

    succeeded(root.install("compute", "directory"))

    assert "build-slurm.sh 24.11 /usr /opt/slurmtide/pmix" in root.calls
    assert root.read("etc/munge/munge.key") == "the cluster's"


def test_a_missing_aws_cli_is_installed_if_it_has_its_checksum(host):
    root = host("rocky9")
    succeeded(root.attempt("rm", "/usr/bin/aws"))
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as files:
        files.writestr("aws/install", '#!/bin/sh\ncp "${0%/*}/dist/aws" /usr/local/bin\n')
        files.writestr("aws/dist/aws", "#!/bin/sh\necho the CLI\n")
        files.writestr("aws/dist/aws_completer", "")
    step = root.read(f"{STEPS}/aws-cli.sh")
    root.put(
        f"served/awscli-exe-linux-x86_64{re.search(r'-[0-9.]+zip', step)[0]}", archive.getvalue()
    )
    assert "The AWS CLI should have the SHA-256" in refusal(root.install("compute"))
    digest = hashlib.sha256(archive.getvalue()).hexdigest()
    root.put(f"{STEPS}/aws-cli.sh", re.sub("[0-9a-f]{64}", digest, step))

    succeeded(root.install("compute"))

    assert succeeded(root.attempt("/usr/local/bin/aws")) == "the CLI\n"


@pytest.mark.parametrize("script", ["build-slurm.sh", "build-pmix.sh"])
def test_a_source_with_the_wrong_checksum_is_not_unpacked(root_of, script):
    root = root_of("rocky9")
    root.put("stand-ins/tar", "#!/bin/sh\necho tar >>/state/calls\n")

    said = refusal(root.attempt("bash", f"/{STEPS}/{script}", "24.11", "/usr", "/opt/pmix"))

    (fetch,) = root.calls
    served = hashlib.sha256(f"{fetch.split()[-1]}\n".encode()).hexdigest()
    assert f"has the SHA-256 {served}, and should have " in said


def test_a_source_that_has_left_debians_pool_is_asked_of_its_snapshots(root_of):
    root = root_of("rocky9")
    pool = re.search(r"http\S+orig.tar.gz", root.read(f"{STEPS}/downloads.sh"))[0]
    root.put("state/unavailable", f"{pool}\n")

    said = refusal(root.attempt("bash", f"/{STEPS}/build-slurm.sh", "24.11", "/usr", "/opt/pmix"))

    assert re.search(r"//snapshot.debian.org/file/\w{40} has the SHA-256", said)


@pytest.mark.parametrize(
    ("system", "changed", "words"),
    [
        ("rocky9", "served/amazon-ssm-agent.rpm", "amazon-ssm-agent.rpm has the SHA-"),
        ("rocky9", "stand-ins/gpg", "RPM-GPG-KEY-EPEL-9 has the key BAD, and should have F00D"),
        ("al2023", "stand-ins/gpg", "D42D0685.pub has the key BAD"),
        ("debian13", "served/cuda-keyring_1.1-1_all.deb", "_all.deb has the SHA-256"),
    ],
)
def test_a_download_that_is_not_the_pinned_one_is_not_installed(host, system, changed, words):
    root = host(system)
    root.put(changed, "#!/bin/sh\necho pub:; echo fpr:::::::::BAD:\n")

    assert words in refusal(root.install("compute", "nvidia"))
    assert not [each for each in root.installed if re.search("nvidia|cuda|epel", each)]

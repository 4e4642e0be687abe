"""`install.sh slurm-VERSION`, on a source whose `configure` and `make` only make empty files."""

import hashlib
import io
import re
import tarfile

import pytest

from slurmtide.config.catalog.operating_systems import DEBIAN, SYSTEMS
from slurmtide.config.catalog.slurm_releases import RELEASES
from slurmtide.resources.rendering import FOLDER as RESOURCES
from support.commands import succeeded

pytestmark = pytest.mark.cloud

PREFIX, PINS = "opt/slurm-26.05", "resources/systems/steps/downloads.sh"
CONFIGURE = b"""#!/bin/sh
echo "configure $* nice $(nice) io $(ionice)" >>/state/calls
"""
# The names are those in Debian's packages of 26.05, and for PMIx in the source.
MAKE = """#!/bin/bash
[[ ${!#} == DESTDIR=* ]] || exit 0
made=${!#} && made=${made#*=} && pam=$(echo /usr/lib/*/security)
for file in $made$pam/pam_slurm_adopt.so $made/opt/slurm-26.05/{sbin/slurm{ctld,d},lib/slurm/{\
accounting_storage_mysql,auth_{jwt,munge},cgroup_v2,job_submit_lua,jobcomp_{elasticsearch,lua},\
mpi_pmix_v5,namespace_tmpfs,openapi_slurm{ctld,dbd},rest_auth_jwt,serializer_json,\
task_{affinity,cgroup}}.so}; do
  grep -qx "${file##*/}" /state/unavailable || install -D /dev/null "$file"
done
"""


@pytest.fixture
def host(root_of):
    """It has the system's Slurm. Of the source's addresses, the first has dropped it."""

    def make(system=DEBIAN):
        root = root_of(system)
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
            entry = tarfile.TarInfo("slurm-slurm-26-05-5-1/configure")
            entry.size, entry.mode = len(CONFIGURE), 0o755
            tar.addfile(entry, io.BytesIO(CONFIGURE))
        root.put("served/source", archive.getvalue())
        digest = hashlib.sha256(archive.getvalue()).hexdigest()
        root.put(PINS, f"{root.read(PINS)}slurm_source_26_05=({digest} pool/gone kept/source)\n")
        root.put("state/unavailable", "pool/gone\n")
        root.put("stand-ins/make", MAKE)
        root.put("stand-ins/gcc", "#!/bin/sh\necho any\n")
        root.put("stand-ins/pkg-config", "#!/bin/sh\n")
        root.put("usr/lib/any/libhttp_parser.so.2.9", "")
        root.put("opt/slurmtide/installed-slurm-24.11", "")
        return root

    return make


def refusal(root, *unavailable):
    root.put("state/unavailable", "".join(f"{each}\n" for each in ("pool/gone", *unavailable)))
    done = root.install("slurm-26.05")
    assert done.returncode
    assert not [*root.disk.glob("opt/slurm-*"), *root.disk.glob("opt/slurmtide/workshop*")]
    return done.stderr.splitlines()[-1]


@pytest.mark.parametrize("system", SYSTEMS)
def test_it_is_built_once_at_the_lowest_priority_and_only_debian_gets_the_servers(host, system):
    root = host(system)

    succeeded(root.install("slurm-26.05"))

    (configure,) = (call for call in root.calls if call.startswith("configure"))
    assert f"--prefix=/{PREFIX} " in configure
    assert configure.endswith("nice 19 io idle")
    assert (root.disk / PREFIX / "lib/security/pam_slurm_adopt.so").exists()
    has_servers = (
        "--enable-slurmrestd" in configure,
        (root.disk / PREFIX / "sbin/slurmctld").exists(),
    )
    assert has_servers == (system == DEBIAN,) * 2
    assert not list(root.disk.glob("usr/**/*slurm*"))

    succeeded(root.install("slurm-26.05"))
    assert [call for call in root.calls if not call.startswith("rpm --query")] == []


@pytest.mark.parametrize(
    ("lacking", "said"),
    [
        ("mpi_pmix_v5.so", "built without mpi_pmix_v5."),
        ("jobcomp_elasticsearch.so", "built without jobcomp_elasticsearch."),
        ("pam_slurm_adopt.so", "built without PAM."),
    ],
)
def test_a_build_that_lacks_a_part_fails_and_leaves_no_folder(host, lacking, said):
    assert refusal(host(), lacking).endswith(said)


def test_with_no_way_to_the_source_it_says_so_before_it_asks_for_a_compiler(host):
    root = host()

    assert refusal(root, "kept/source").endswith("cannot be fetched from pool/gone kept/source")
    assert "gcc" not in root.installed


def test_another_file_at_the_address_is_not_built(host):
    (root := host()).put("served/source", "changed")

    assert "should have" in refusal(root)


@pytest.mark.parametrize("word", ["slurm-25.11", "slurm-", "slurm-x[$(id)]", "slurm-26_05"])
def test_a_release_with_no_pin_is_refused(host, word):
    done = host().install(word)

    assert (done.returncode, f"no source is pinned for {word}." in done.stderr) == (2, True)


@pytest.mark.parametrize("version", RELEASES)
def test_each_release_has_a_pin_whose_addresses_name_one_tag(version):
    pins = (RESOURCES / "systems/steps/downloads.sh").read_text()
    pin = re.search(rf"slurm_source_{version.replace('.', '_')}=\((.*?)\)", pins, re.DOTALL)[1]

    named = re.findall(r"slurm[a-z_-]+(\d+)[.-](\d+)[.-](\d+)", pin)
    assert {".".join(parts[:2]) for parts in named} == {version}
    assert (len(named) > 1, len({*named})) == (True, 1)

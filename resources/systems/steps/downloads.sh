# What comes from elsewhere than a system's own packages, and how it is fetched.
# shellcheck shell=bash disable=SC2034  # for the files that source this one

# Slurm's checksums are those of Debian's source packages, whose first file is GitHub's archive of
# SchedMD's tag. The pool drops what a newer revision replaces, and Debian's snapshots keep it, under
# its SHA-1 or its date. The fixes are Debian's, for security, where the tag is an old one.
slurm_source_24_11=(
  e1a5547edd212c38b5e3230a284133f777b32746551f094aaa81cc4af375e332
  http://deb.debian.org/debian/pool/main/s/slurm-wlm/slurm-wlm_24.11.5.orig.tar.gz
  https://snapshot.debian.org/file/ee73999cd33002a5275ceb56c90874abc281a327
  https://github.com/SchedMD/slurm/archive/refs/tags/slurm-24-11-5-1.tar.gz
)
slurm_fixes_24_11=(
  978126ae878e975b81d1eb147eb4dd622431e05edd1a9ae45743d1f8e1790c14
  http://deb.debian.org/debian/pool/main/s/slurm-wlm/slurm-wlm_24.11.5-4+deb13u1.debian.tar.xz
  https://snapshot.debian.org/file/eb8e11dc438e7b18260666a1ccbbc30acd3ca7ae
)
slurm_source_26_05=(
  42cc1177e14db84a0f1407ed1e01f7d0e5e12a3cb1a12da3ce00d63e17021bb3
  http://deb.debian.org/debian/pool/main/s/slurm-wlm/slurm-wlm_26.05.5.orig.tar.gz
  https://snapshot.debian.org/archive/debian/20261030T000000Z/pool/main/s/slurm-wlm/slurm-wlm_26.05.5.orig.tar.gz
  https://github.com/SchedMD/slurm/archive/refs/tags/slurm-26-05-5-1.tar.gz
)
pmix_source=(
  ea51baa0fdee688d54bc9f2c11937671381f00de966233eec6fd88807fb46f83
  https://github.com/openpmix/openpmix/releases/download/v5.0.6/pmix-5.0.6.tar.bz2
)
efa_installer=(
  fa6dff8593d866866c13cb4640d9059835cd4efa427971f100ab40c97bef2841
  https://efa-installer.amazonaws.com/aws-efa-installer-1.50.0.tar.gz
)
# The checksums are those by which AWS pins this release for Bottlerocket.
ssm_agent=https://s3.eu-north-1.amazonaws.com/amazon-ssm-eu-north-1/3.3.551.0
ssm_agent_amd64=7b1392ba99e7ee2e0a3abc45d66d5bc970bf56cf0411efbdc699a3acb60086f0648627b47adc8772e9ca159c45239e3e350aa8316c4c37da4c384a8115d40b35
ssm_agent_arm64=b233489bb47c8e7f879439855b42edfb0b612a8e5ee5ef90f76ac18848482734b42f89b844fc051e7a04d687cdd3c73ee59fc2870293c3eaa017e950751e2c9e
epel=https://dl.fedoraproject.org/pub/epel
epel_key=(FF8AD1344597106ECE813B918A3872BF3228467C "$epel/RPM-GPG-KEY-EPEL-9")
lustre_keys=https://fsx-lustre-client-repo-public-keys.s3.amazonaws.com
lustre_repository=https://fsx-lustre-client-repo.s3.amazonaws.com
nvidia_repositories=https://developer.download.nvidia.com/compute/cuda/repos
nvidia_rpm_key=(610C7B14E068A878070DA4E99CD0A493D42D0685 "$nvidia_repositories/rhel9/x86_64/D42D0685.pub")
# Of each repository's cuda-keyring_1.1-1_all.deb.
declare -A cuda_keyrings=(
  [debian13/x86_64]=d0d4ef986a44400f9db33c600ef33a985175e7cc63d805a10e1839c7a1e78f5f
  [ubuntu2404/x86_64]=d2a6b11c096396d868758b86dab1823b25e14d70333f1dfa74da5ddaf6a06dba
  [ubuntu2404/sbsa]=6ea7d2737648936820e85677177957a0f6521b840d98eb0bbae0a4f003fa7249
)

# download URL FILE
download() { curl --fail --silent --show-error --location --connect-timeout 20 --retry 5 --output "$2" "$1"; }

mismatch() {
  echo "install.sh: $1 has the $2 $3, and should have $4. Look for a proxy that changes it." >&2
  exit 1
}

# download_pinned FILE CHECKSUM URL... fetches from the first address that has it.
download_pinned() {
  local url found bits=$((${#2} * 4))
  for url in "${@:3}"; do
    download "$url" "$1" || continue
    found=$("sha${bits}sum" "$1" | cut -d " " -f 1)
    [ "$found" = "$2" ] || { rm "$1" && mismatch "$url" "SHA-$bits" "$found" "$2"; }
    return 0
  done
  echo "install.sh: $3 cannot be fetched. Give this instance a way to the internet." >&2
  exit 1
}

# download_key FILE FINGERPRINT URL fetches a file that must hold that signing key, and no other.
download_key() {
  local found
  download "$3" "$1"
  found=$(gpg --batch --show-keys --with-colons "$1" | awk -F: '$1 == "fpr" && last == "pub" {print $10} {last = $1}') || true
  [ "$found" = "$2" ] || { rm "$1" && mismatch "$3" key "${found:-of nobody}" "$2"; }
}

# unpack SHA256 URL... unpacks an archive here.
unpack() {
  download_pinned archive "$@"
  tar --extract --no-same-owner --file archive
  rm archive
}

# Goes to a new folder, which lasts as long as this shell. /tmp may be small, or mounted noexec.
enter_workshop() {
  mkdir -p /opt/slurmtide
  workshop=$(mktemp --directory /opt/slurmtide/workshop.XXXXXX)
  trap 'rm -rf "$workshop"' EXIT
  cd "$workshop" || exit
}

# Shows a command's output only if it fails. An instance's console keeps just the last 64 KB.
quietly() { "$@" >"$workshop/log" 2>&1 || { tail -n 30 "$workshop/log" >&2 && exit 1; }; }

patiently() {
  local tries=0
  until "$@"; do
    [ $((++tries)) -lt 10 ] && [ -z "${SLURMTIDE_HURRY:-}" ] || exit 1
    sleep 10
  done
}

# if_hurried SECONDS COMMAND... has a command fetch, within that time, what the next would wait for.
if_hurried() { [ -z "${SLURMTIDE_HURRY:-}" ] || timeout "$@"; }

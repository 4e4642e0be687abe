# What Amazon Linux and the RHEL family share. Both lack Slurm 24.11, PMIx 5, and a boto3 for a
# Python that is new enough.
# shellcheck shell=bash disable=SC2034,SC2154  # install.sh shares variables

dnf=(dnf -y -q --setopt=install_weak_deps=False)
built_slurm=true
packages=(munge nfs-utils nftables openssh-clients openssh-server openssl python3.11 sudo tzdata)
packages+=(xorg-x11-xauth)

add_packages() {
  case $1 in
    directory) packages+=(authselect oddjob-mkhomedir sssd-ldap) ;;
    scratch) packages+=(e2fsprogs mdadm) ;;
  esac
}

are_installed() { rpm --query --quiet "$@"; }

install_packages() {
  if_hurried 120 "${dnf[@]}" install --downloadonly "$@"
  patiently "${dnf[@]}" install "$@"
}

update_lists() { "${dnf[@]}" makecache; }

is_known() { [ -n "$("${dnf[@]}" repoquery --whatprovides "$1")" ]; }

# Its name depends on who serves it.
code_ready_builder() {
  local names='^(crb|codeready-builder-for-rhel-9-(rhui|x86_64|aarch64)-rpms)$'
  dnf -q repolist --all | cut -d " " -f 1 | grep -E "$names" | paste -sd ,
}

tools=(gcc git-core make python3-pip tcsh zsh)

build_slurm() { bash "$systems/steps/build-slurm.sh" "$@" /opt/slurmtide/pmix; }

set_up_with_dnf() {
  install_packages bzip2 dbus-devel gcc gzip hwloc-devel json-c-devel libevent-devel \
    libyaml-devel lz4-devel make munge-devel numactl-devel pam-devel patch perl \
    pkgconf-pkg-config readline-devel tar xz zlib-devel
  bash "$systems/steps/build-pmix.sh" /opt/slurmtide/pmix
  build_slurm 24.11 /usr

  python3.11 -m venv --clear "$python"
  "$python/bin/python3" -m pip install --quiet --no-cache-dir --disable-pip-version-check \
    --require-hashes --requirement "$systems/steps/python-packages.txt"

  # EPEL's older Slurm would overwrite this one.
  if grep -Eq '^exclude(pkgs)? *=' /etc/dnf/dnf.conf; then
    sed -Ei '/^exclude(pkgs)? *=/{/slurm\*/!s/$/ slurm*/}' /etc/dnf/dnf.conf
  else
    sed -i '/^\[main\]/a excludepkgs=slurm*' /etc/dnf/dnf.conf
  fi
  # Security groups are the firewall, and no upgrade may meet a running job.
  for unit in firewalld.service dnf-automatic.timer dnf-automatic-install.timer; do
    if systemctl is-enabled --quiet $unit 2>/dev/null; then systemctl disable --quiet --now $unit; fi
  done
  # The stock policy lets sshd neither ask the table for a key nor read one from a home on NFS.
  if [ -e /etc/selinux/config ]; then
    sed -i 's/^SELINUX=enforcing/SELINUX=permissive/' /etc/selinux/config
    if selinuxenabled; then setenforce 0; fi
  fi
}

# install_nvidia_from REPOSITORY
install_nvidia_from() {
  local key=/etc/pki/rpm-gpg/RPM-GPG-KEY-nvidia
  download_key $key "${nvidia_rpm_key[@]}"
  printf '[cuda-%s]\nname=CUDA\nbaseurl=%s\ngpgcheck=1\ngpgkey=file://%s\n' \
    "$1" "$nvidia_repositories/$1/$(by_processor x86_64 sbsa)/" $key >"/etc/yum.repos.d/cuda-$1.repo"
  patiently "${dnf[@]}" module enable nvidia-driver:open-dkms
  install_packages nvidia-open nvidia-fabricmanager nvidia-persistenced
}

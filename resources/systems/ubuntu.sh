# Ubuntu 24.04. Its own Slurm is 23.11, so 24.11 is built, against its PMIx 5.
# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2034,SC2154  # install.sh shares variables
# shellcheck source=steps/apt.sh
. "$systems/steps/apt.sh"
export NEEDRESTART_SUSPEND=1

built_slurm=true

add_packages() { add_apt_packages "$1"; }

build_slurm() { bash "$systems/steps/build-slurm-with-apt.sh" "$@"; }

set_up_system() {
  build_slurm 24.11 /usr
  printf 'Package: src:slurm-wlm\nPin: version *\nPin-Priority: -1\n' >/etc/apt/preferences.d/slurmtide
  # Its options on sshd's command line would override our AuthorizedKeysCommand.
  if are_installed ec2-instance-connect; then "${apt[@]}" purge ec2-instance-connect; fi
  if ! are_installed amazon-ssm-agent; then
    snap wait system seed.loaded
    if ! snap list amazon-ssm-agent >/dev/null 2>&1; then
      snap set system "proxy.https=${https_proxy:-}"
      snap install amazon-ssm-agent --classic
    fi
  fi
}

install_nvidia() {
  install_nvidia_from ubuntu2404 nvidia-open
}

install_efa() {
  install_packages "linux-headers-$(uname -r)"
  run_efa_installer
  # Libfabric's ranks on one node read each other's memory, which Ubuntu forbids by default.
  echo "kernel.yama.ptrace_scope = 0" >/etc/sysctl.d/90-slurmtide-efa.conf
}

install_lustre() {
  local key=/usr/share/keyrings/fsx-ubuntu-public-key.asc modules
  modules=lustre-client-modules-$(uname -r)
  download "$lustre_keys/fsx-ubuntu-public-key.asc" $key
  echo "deb [signed-by=$key] $lustre_repository/ubuntu noble main" >/etc/apt/sources.list.d/fsx.list
  patiently "${apt[@]}" --error-on=any update
  apt-cache show "$modules" >/dev/null 2>&1 || no_lustre_client
  install_packages "$modules" lustre-client-utils
}

# Debian 13, which packages Slurm 24.11 with PMIx 5. It has no EFA driver or Lustre client.
# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2034,SC2154  # install.sh shares variables
# shellcheck source=steps/apt.sh
. "$systems/steps/apt.sh"

built_slurm=false
slurm=(slurm-client slurm-wlm-basic-plugins)
units=(sackd slurmctld slurmd slurmdbd slurmrestd)
packages+=("${slurm[@]}")

add_packages() {
  local more=()
  case $1 in
    controller)
      # All at once: a later one might need a newer Slurm than the one that is held.
      more=(slurmctld slurmrestd slurm-wlm-elasticsearch-plugin slurm-wlm-jwt-plugin)
      packages+=(netcat-openbsd python3-cattr python3-clustershell python3-cryptography python3-jinja2)
      ;;
    compute)
      more=(slurmd)
      # Only with slurmd: the mirror's might not fit one that an image holds.
      [ -e /usr/sbin/slurmd ] || more+=(libpam-slurm-adopt)
      ;;
    login) more=(sackd) ;;
    accounting)
      more=(slurmdbd slurm-wlm-jwt-plugin slurm-wlm-mysql-plugin)
      # Only a new host takes in records, and one that is there may reach no mirror.
      [ -e /usr/sbin/slurmdbd ] || packages+=(mariadb-client)
      ;;
    database)
      add_packages accounting
      packages+=(mariadb-server) units+=(mariadb)
      ;;
    mariadb-client) packages+=(mariadb-client) ;;
    rest) packages+=(nginx) units+=(nginx) ;;
    *) add_apt_packages "$1" ;;
  esac
  slurm+=("${more[@]}") packages+=("${more[@]}")
}

build_slurm() { bash "$systems/steps/build-slurm-with-apt.sh" "$@" servers; }

set_up_system() {
  # Every host must stay on one release of Slurm.
  apt-mark hold "${slurm[@]}"
  for unit in "${units[@]}"; do
    rm -f "/etc/systemd/system/multi-user.target.wants/$unit.service"
  done
  systemd-sysusers --inline 'u slurmrestd - "Slurm REST API"'
  # The packaged plugstack.conf has a glob, which configless mode rejects.
  rm -f /etc/slurm/plugstack.conf
}

# One try, where all else has ten.
install_compiler() {
  are_installed gcc libc6-dev || _update_and_install gcc libc6-dev
}

install_nvidia() {
  install_nvidia_from debian13 nvidia-driver-cuda nvidia-kernel-open-dkms
}

#!/bin/bash
# Installs what the named roles and additions need: install.sh WORD...
# The roles are controller, compute, login and accounting. The additions are database, directory,
# mariadb-client, rest, scratch, tools, containers, nvidia, efa and lustre, and slurm-VERSION for a
# further release of Slurm.
# It serves first boots and image builds alike, starts none of the cluster's services, and is quick
# when run again.
#
# A family's file in systems/ sets `packages` and `built_slurm`, and defines add_packages WORD,
# are_installed, install_packages, set_up_system, build_slurm, install_tools, install_podman, and
# install_DRIVER for each that it can have.
# shellcheck source-path=SCRIPTDIR
set -euo pipefail
umask 022
export PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin
systems=$(cd "$(dirname "$0")/systems" && pwd)
words=" $* "
python=/opt/slurmtide/python # The runtime's units start bin/python3 in here.
finished=/opt/slurmtide/installed-slurm-24.11

refuse() { echo "install.sh: $*" >&2 && exit 2; }
wanted() { [[ $words == *" $1 "* ]]; }

# shellcheck disable=SC1091
. /etc/os-release
# shellcheck source=systems/steps/downloads.sh
. "$systems/steps/downloads.sh"
# shellcheck source=systems/steps/additions.sh
. "$systems/steps/additions.sh"
# shellcheck source=systems/steps/further-slurm.sh
. "$systems/steps/further-slurm.sh"
# shellcheck source=systems/steps/tools.sh
. "$systems/steps/tools.sh"
case "$ID ${VERSION_ID:-}" in
  "debian 13") family=debian ;;
  "ubuntu 24.04") family=ubuntu ;;
  "amzn 2023") family=amazon ;;
  "rhel 9."* | "rocky 9."* | "almalinux 9."*) family=rhel ;;
  *) refuse "$PRETTY_NAME is not supported. Use Debian 13, Ubuntu 24.04, Amazon Linux 2023, or Rocky Linux or RHEL 9." ;;
esac
# shellcheck source=systems/debian.sh
. "$systems/$family.sh"

for word in "$@"; do
  case $word in
    controller | accounting | database | mariadb-client | rest) [ "$family" = debian ] || refuse "$word needs Debian 13, and this is $PRETTY_NAME." ;;
    compute | login | directory | scratch | tools | containers | nvidia | efa | lustre) ;;
    slurm-*) is_pinned "${word#slurm-}" || refuse "no source is pinned for $word. Add it to systems/steps/downloads.sh." ;;
    *) refuse "no role named $word" ;;
  esac
  add_packages "$word"
done

# What an image has already is left as it is. EFA's installer must find the GPU driver in place.
lacking=()
for each in nvidia:nvidia-smi efa:/opt/amazon/efa/bin/fi_info lustre:mount.lustre; do
  addition=${each%:*}
  if wanted "$addition" && ! command -v "${each#*:}" >/dev/null; then
    declare -F "install_$addition" >/dev/null ||
      refuse "$PRETTY_NAME cannot have $addition. Give the image another os."
    lacking+=("$addition")
  fi
done

[ -e /usr/bin/sbatch ] && is_stock=false || is_stock=true
if ! are_installed "${packages[@]}"; then
  # munge's package makes a key of its own, which must go. A key that is there before is the cluster's.
  [ -e /etc/munge/munge.key ] && unwanted=() || unwanted=(/etc/munge/munge.key)
  install_packages "${packages[@]}"
  rm -f "${unwanted[@]}" /etc/systemd/system/multi-user.target.wants/munge.service
  $built_slurm || set_up_system
  # NFS version 4 needs no port mapper. A host that mounts version 3 unmasks it.
  systemctl mask --quiet rpcbind.service rpcbind.socket
fi

if $built_slurm && [ ! -e $finished ]; then
  mkdir -p /opt/slurmtide
  # shellcheck source=systems/steps/aws-cli.sh
  . "$systems/steps/aws-cli.sh"
  # The number is Debian's. A daemon takes orders only from the uid that it knows as SlurmUser.
  systemd-sysusers --inline 'u slurm 64030 "Slurm"'
  [ "$(id -u slurm)" = 64030 ] ||
    refuse "the user slurm must have uid 64030, and has $(id -u slurm). Start from an image without that user or number."
  install -d -o slurm -g slurm /var/lib/slurm /var/lib/slurm/slurmd /var/log/slurm
  set_up_system
  touch $finished
fi

for word in "$@"; do
  if [[ $word == slurm-* && ! -e /opt/$word ]]; then add_slurm "${word#slurm-}"; fi
done

# A host works without slurmctld's plugin, so one that cannot get the compiler for it goes on.
if wanted controller && ! install_compiler; then
  echo "install.sh: the compiler cannot be installed, so slurmctld will run without its plugin." >&2
fi

# Their packages leave them dead after a crash.
mkdir -p /etc/systemd/system/{munge,sackd,slurmd,sssd}.service.d
for folder in /etc/systemd/system/{munge,sackd,slurmd,sssd}.service.d; do
  printf '[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestart=always\nRestartSec=1\n' >"$folder/restart.conf"
done

# When a user signs out, logind would delete the shared memory of that user's jobs.
mkdir -p /etc/systemd/logind.conf.d
printf '[Login]\nRemoveIPC=no\n' >/etc/systemd/logind.conf.d/slurmtide.conf

if [ ! -e $python/bin/python3 ]; then
  mkdir -p $python/bin
  ln -sfn /usr/bin/python3 $python/bin/python3
fi

for addition in "${lacking[@]}"; do
  "install_$addition"
  bash "$systems/steps/check-modules.sh" "$addition"
done

# It runs from the release in force, so an image's never grows old.
printf '#!/bin/sh\nexec %s/bin/python3 -I /opt/slurmtide/lib/slurmtide/resources/seff.py "$@"\n' $python >/usr/local/bin/seff
chmod 755 /usr/local/bin/seff

# After the drivers, as EFA's installer brings a `module` of its own.
for addition in tools containers; do
  if wanted $addition && [ ! -e /opt/slurmtide/installed-$addition ]; then
    set_up_$addition
    touch /opt/slurmtide/installed-$addition
  fi
done

# A bake asks for these. Unasked, they come with Slurm to a host that has no baked image, and with a
# release to a login node, whose deploy must not wait long for a mirror. Either works without them.
if [ ! -e /opt/slurmtide/installed-tools ] && { wanted login || { wanted compute && $is_stock; }; }; then
  $is_stock || export SLURMTIDE_HURRY=1
  bash "$0" tools containers ||
    echo "install.sh: this host goes without users' tools. To try again, run: install.sh tools containers" >&2
fi

#!/bin/bash
# build-slurm-with-apt.sh VERSION PREFIX [servers] installs the tools and libraries that Slurm is built
# with on Debian and Ubuntu, and builds it.
# shellcheck source-path=SCRIPTDIR
set -euo pipefail
steps=$(dirname "$0")
# shellcheck source=downloads.sh
. "$steps/downloads.sh"
# shellcheck source=apt.sh
. "$steps/apt.sh"

needs=(ca-certificates curl gcc libc6-dev libdbus-1-dev libhwloc-dev libjson-c-dev liblz4-dev)
needs+=(libmunge-dev libnuma-dev libpam0g-dev libpmix-dev libreadline-dev libyaml-dev make patch)
needs+=(perl pkgconf xz-utils)
if [ "${3:-}" ]; then
  needs+=(libcurl4-openssl-dev libhttp-parser-dev libjwt-dev liblua5.1-0-dev libmariadb-dev)
fi
are_installed "${needs[@]}" || install_packages "${needs[@]}"
bash "$steps/build-slurm.sh" "$1" "$2" "/usr/lib/$(gcc -print-multiarch)/pmix2" "${@:3}"

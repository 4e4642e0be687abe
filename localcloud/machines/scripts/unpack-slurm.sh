#!/bin/bash
# Runs in the stock root: unpack-slurm.sh VERSION unpacks the Slurm of Debian 14 (testing) into
# /opt/slurm-VERSION, where a build from source would put it. It fails if that is another release, or
# needs more than Debian 13 has.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive
prefix=/opt/slurm-$1
apt-get update -qq
# Beside patchelf, the libraries that Debian 13's own Slurm brings to its hosts.
apt-get install -qq --no-install-recommends patchelf slurm-wlm-{basic-plugins,mysql-plugin}

cd "$(mktemp --directory)"
# A lagging mirror still has the release that is wanted, and its signature is checked all the same.
echo "deb [check-valid-until=no] http://deb.debian.org/debian forky main" >testing.list
apt=(apt-get -qq "-oDir::Etc::SourceList=$PWD/testing.list" -oDir::Etc::SourceParts=/dev/null -oAPT::Sandbox::User=root)
"${apt[@]}" update
"${apt[@]}" download libpam-slurm-adopt sackd slurm-client slurm{ctld,d,dbd,restd} \
  slurm-wlm-{basic-plugins,{elasticsearch,jwt,mysql}-plugin}
found=$(dpkg-deb --field slurmctld_*.deb Version)
[[ $found == "$1".* ]] || { echo "Debian testing has Slurm $found, and not $1." >&2 && exit 1; }
# Debian 13's nodes lack these libraries, or have older ones.
needs=$(for package in *.deb; do dpkg-deb --field "$package" Depends; done)
# shellcheck disable=SC2046  # a list of packages
"${apt[@]}" download $(grep -oE 'lib(http-parser|hwloc|llhttp|slurm)[0-9][^ ,]*' <<<"$needs" | sort -u)
for package in *.deb; do dpkg-deb --extract "$package" .; done

plugins=$(echo usr/lib/*/slurm-wlm)
mkdir -p "$prefix"
mv usr/bin usr/sbin "$prefix"
mv "$(dirname "$plugins")" "$prefix/lib"
mv "$prefix/lib/slurm-wlm" "$prefix/lib/slurm"
for program in "$prefix"/sbin/*-wlm; do mv "$program" "${program%-wlm}"; done

# The plugins' folder is compiled in. Further slashes keep its length.
moved=$prefix/lib/slurm
while ((${#moved} <= ${#plugins})); do moved=/$moved; done
find "$prefix" -type f | while read -r file; do
  LC_ALL=C sed -i "s#/$plugins#$moved#g" "$file"
  patchelf --set-rpath "$prefix/lib/slurm:$prefix/lib" "$file"
done

# The plugins that are left out here are for hardware that the local cloud lacks.
needs=$(find "$prefix" -type f ! -name '*_ofed.so' ! -name 'gpu_*' -exec ldd {} + 2>&1)
if grep "not found" <<<"$needs" >&2; then exit 1; fi

#!/bin/bash
# Runs in the stock root: unpacks the Slurm of Debian testing into /opt/slurm-VERSION, where a build
# from source would put it. An instance that finds it there does not spend minutes compiling.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -qq --no-install-recommends patchelf

cd "$(mktemp --directory)"
# A lagging mirror still has the release that is wanted, and its signature is checked all the same.
echo "deb [check-valid-until=no] http://deb.debian.org/debian forky main" >testing.list
apt=(apt-get -qq "-oDir::Etc::SourceList=$PWD/testing.list" -oDir::Etc::SourceParts=/dev/null -oAPT::Sandbox::User=root)
"${apt[@]}" update
"${apt[@]}" download libpam-slurm-adopt sackd slurm-client slurm{ctld,d,dbd,restd} \
  slurm-wlm-{basic-plugins,{elasticsearch,jwt,mysql}-plugin}
# Debian 13 lacks these libraries, or has older ones.
needs=$(for package in *.deb; do dpkg-deb --field "$package" Depends; done)
# shellcheck disable=SC2046  # a list of packages
"${apt[@]}" download $(grep -oE 'lib(hwloc|llhttp|slurm)[0-9][^ ,]*' <<<"$needs" | sort -u)
for package in *.deb; do dpkg-deb --extract "$package" .; done

prefix=/opt/slurm-$(dpkg-deb --field slurmctld_*.deb Version | cut -d . -f 1,2)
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

#!/bin/bash
# build-slurm.sh VERSION PREFIX PMIX_PREFIX [servers] builds a pinned release of Slurm, for compute and
# login nodes, and with `servers` for all hosts. With the prefix /usr, it goes where Debian's packages
# would. Any other prefix is a new folder, which appears whole or not at all.
# shellcheck source-path=SCRIPTDIR
set -euo pipefail
# shellcheck source=downloads.sh
. "$(dirname "$0")/downloads.sh"
version=$1 prefix=$2 pmix=$3 servers=${4:-}
declare -n source=slurm_source_${version/./_} fixes=slurm_fixes_${version/./_}

enter_workshop
unpack "${source[@]}"
[ -z "${fixes:-}" ] || unpack "${fixes[@]}"
cd slurm-*/
[ -z "${fixes:-}" ] || grep ^CVE- ../debian/patches/series | while read -r fix; do
  quietly patch --strip=1 --fuzz=0 --input="../debian/patches/$fix"
done

# A library that is named here is required. Without its name, its plugin would silently be left out.
options=(--with-munge "--with-pmix=$pmix" --with-hwloc --with-json --with-yaml --with-lz4 --enable-cgroupv2)
plugins=(auth_munge cgroup_v2 '*_tmpfs' mpi_pmix_v5 serializer_json task_affinity task_cgroup)
if [ "$servers" ]; then
  # Lua 5.1 is the one that Debian's Slurm brings to every host. Left alone, this would take the newest.
  options+=(--enable-slurmrestd --with-jwt --with-libcurl --with-mysql_config --with-lua)
  options+=("lua_CFLAGS=$(pkg-config --cflags lua5.1)" "lua_LIBS=$(pkg-config --libs lua5.1)")
  plugins+=(accounting_storage_mysql auth_jwt job_submit_lua jobcomp_{elasticsearch,lua})
  plugins+=(openapi_slurm{ctld,dbd} rest_auth_jwt)
else
  options+=(--disable-slurmrestd)
fi
if [ "$prefix" = /usr ]; then
  options+=(--with-systemdsystemunitdir=/usr/lib/systemd/system)
else
  options+=("LDFLAGS=-Wl,-rpath,$prefix/lib")
fi

echo "Building Slurm $version."
made=$workshop/made
pam=$(dirname "$(find /usr/lib64/ /usr/lib/ -name pam_unix.so -print -quit 2>/dev/null)")
# slurmctld's plugin knows its structures as they are in Debian's, which has no debugging either.
quietly ./configure --enable-option-checking=fatal --prefix="$prefix" --libdir="$prefix/lib" \
  --sysconfdir=/etc/slurm --localstatedir=/var --enable-pam --with-pam_dir="$pam" \
  --enable-multiple-slurmd --disable-debug --disable-static --disable-sview \
  --disable-dependency-tracking CFLAGS="-O2 -fstack-protector-strong" "${options[@]}"
quietly make --jobs="$(nproc)"
quietly make install DESTDIR="$made"
quietly make --directory=contribs/pam_slurm_adopt install DESTDIR="$made"

left_out() { echo "install.sh: Slurm $version was built without $1." >&2 && exit 1; }
cd "$made$prefix"
for plugin in "${plugins[@]}"; do
  compgen -G "lib/slurm/$plugin.so" >/dev/null || left_out "$plugin"
done
[ -e "$made$pam/pam_slurm_adopt.so" ] || left_out PAM
[ "$servers" ] || rm -f sbin/slurm{ctld,dbd} lib/systemd/system/slurm{ctld,dbd}.service
find . -name '*.la' -delete

if [ "$prefix" = /usr ]; then
  cp --recursive --remove-destination "$made/usr" /
  mkdir -p /etc/slurm
  ldconfig
else
  install -D "$made$pam/pam_slurm_adopt.so" lib/security/pam_slurm_adopt.so
  # Even srun loads the HTTP parser's plugin, if there is one, and only controllers have its library.
  [ -z "$servers" ] || cp --no-dereference "/usr/lib/$(gcc -print-multiarch)"/libhttp_parser.so.* lib
  sync --file-system .
  mv --no-target-directory "$made$prefix" "$prefix"
fi

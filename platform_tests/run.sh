#!/usr/bin/env bash
# Usage: platform_tests/run.sh [arm|windows|windows-numpy1|windows-numpy2|free-threaded]... [-- pytest arguments]
# Runs this checkout's tests on other platforms, from Debian on x86-64: by default on all, two at a time.
# Each platform's rig is built in the folder that LIGHTTFR_RIGS names, unless it is there already.
# Needs pip, micromamba, and Debian's qemu-user-static, mmdebstrap, wine and wine64.
set -euo pipefail
cd "$(dirname "$0")/.."

platforms=()
while [ $# -gt 0 ] && [ "$1" != -- ]; do
  case $1 in
    windows) platforms+=(windows-numpy1 windows-numpy2) ;;
    arm | windows-numpy1 | windows-numpy2 | free-threaded) platforms+=("$1") ;;
    *) sed -n '2s/^# //p' "$0" >&2 && exit 2 ;;
  esac
  shift
done
[ $# = 0 ] || shift
[ ${#platforms[@]} -gt 0 ] || platforms=(arm windows-numpy1 windows-numpy2 free-threaded)

# Emulating Arm is slow, so it gets the tests of bytes, arrays and collectors. So does the second rig of Windows.
core_tests=(tests/test_{platforms,examples,values,schema,sequences,tensor,released_files,records,paths_agree}.py)
core_tests+=(tests/test_{dataset,durability,shard_writer,interrupts,follow}.py)
core_tests+=(tests/test_{sequence_paths_agree,layouts,awkward_sources}.py)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rigs=$(realpath -m "${LIGHTTFR_RIGS:-$work/rigs}")
mkdir -p "$rigs"

# add_wheels FOLDER PLATFORM PACKAGE...: installs for a Python 3.11 that cannot run pip here.
add_wheels() {
  python3 -m pip install --quiet --no-compile --target "$1" --platform "$2" --python-version 3.11 \
    --only-binary :all: "${@:3}"
}

# Each build_ function fills $rig, and leaves there a command `python` that this machine can run.

build_arm() {
  mmdebstrap --quiet --variant=extract --arch=armhf --include=python3,python3-numpy,python3-crc32c bookworm "$rig/root"
  # Debian's protobuf is too old, and there is no compiled wheel for this platform.
  add_wheels "$rig/root/usr/lib/python3/dist-packages" any protobuf pytest
  # qemu looks for every path in the root first, where these would hide the machine's own.
  rm -rf "${rig:?}"/root/{dev,proc,tmp}
  cat >"$rig/python" <<'END'
#!/bin/sh
root=$(dirname "$0")/root
libraries=$root/usr/lib/arm-linux-gnueabihf
# -0 makes this script sys.executable, so that tests can start subprocesses.
exec qemu-arm-static -L "$root" -0 "$0" -E PYTHONHOME="$root/usr" \
  -E LD_LIBRARY_PATH="$libraries:$libraries/blas:$libraries/lapack" "$root/usr/bin/python3.11" "$@"
END
}

build_windows() {
  micromamba create --quiet --yes --prefix "$rig/root" --platform win-64 --override-channels -c conda-forge python=3.11
  add_wheels "$rig/root/Lib/site-packages" win_amd64 "$@" protobuf crc32c pytest colorama ml_dtypes tqdm pillow fsspec
  cat >"$rig/python" <<'END'
#!/usr/bin/env bash
set -o pipefail
rig=$(dirname "$0")
export WINEPREFIX=$rig/wine WINEDEBUG=-all WINEPATH=Z:$rig/root/Library/bin
export PYTHONPATH=${PYTHONPATH:+Z:$PYTHONPATH} LIGHTTFR_CORPUS=${LIGHTTFR_CORPUS:+Z:$(realpath "$LIGHTTFR_CORPUS")}
# Without its Mono and Gecko parts, Wine does not offer to download them.
# NumPy 2 needs functions that Wine's C runtime lacks, so Microsoft's is used, which comes with this Python.
export WINEDLLOVERRIDES='mscoree,mshtml=;ucrtbase=n,b'
# Python under Wine starts only if its standard streams are pipes.
# A heap at a random address now and then lies where Wine needs a page, and then that process fails to start.
: | setarch -R wine "$rig/root/python.exe" "$@" 2>&1 | cat
END
}

build_free_threaded() {
  micromamba create --quiet --yes --prefix "$rig/root" --override-channels -c conda-forge python-freethreading=3.14 pip
  "$rig/root/bin/python" -m pip install --quiet --no-compile numpy protobuf crc32c pytest
  cat >"$rig/python" <<'END'
#!/bin/sh
# Otherwise, importing an extension that asks for the GIL would turn it on.
PYTHON_GIL=0 exec "$(dirname "$0")/root/bin/python" "$@"
END
}

build() {
  rm -rf "$rig"
  mkdir "$rig"
  case $1 in
    arm) build_arm ;;
    windows-numpy1) build_windows "numpy<2" "pyarrow==18.*" ;;
    windows-numpy2) build_windows "numpy>=2" pyarrow ;;
    free-threaded) build_free_threaded ;;
  esac
  # This comes last, so that a build that was cut short is done again.
  chmod +x "$rig/python"
}

# check PLATFORM [pytest arguments]
check() {
  rig=$rigs/$1
  [ -x "$rig/python" ] || build "$1"
  export PYTHONPATH=$PWD
  # Compiling NumPy anew in each subprocess would take most of the time on Arm.
  unset PYTHONDONTWRITEBYTECODE
  local options=(-q -p no:cacheprovider)
  case $1 in
    arm) options+=(-m "not heavy" -o testpaths="${core_tests[*]}") ;;
    windows-numpy1) options+=(-m "not heavy") ;;
    windows-numpy2) options+=(-m "not more_seeds" -o testpaths="${core_tests[*]} tests/test_build.py") ;;
    free-threaded) options+=(-m "not more_seeds") ;;
  esac
  cluster_tests/isolate.sh "$rig/python" -m pytest "${options[@]}" "${@:2}"
}

# report PLATFORM [pytest arguments]: prints the output in one piece, as two platforms run at once.
report() {
  local started=$SECONDS
  check "$@" >"$work/$1.log" 2>&1 &
  if wait $!; then touch "$work/$1.passed"; fi
  printf '== %s, %d s\n%s\n' "$1" $((SECONDS - started)) "$(cat "$work/$1.log")"
}

for platform in "${platforms[@]}"; do
  [ "$(jobs -pr | wc -l)" -lt 2 ] || wait -n
  report "$platform" "$@" &
done
wait

status=0
for platform in "${platforms[@]}"; do
  [ -e "$work/$platform.passed" ] || { echo "$platform failed" >&2 && status=1; }
done
exit $status

#!/usr/bin/env bash
# Boots the guest that vm_image.sh made, and runs tests/vm in it. `./dev vm` calls it.
# usage: vm.sh IMAGE_FOLDER DEB STANDIN_FOLDER [PYTEST_ARGUMENT...]
set -euo pipefail
image=$(realpath "$1") deb=$(realpath "$2") standin=$(realpath "$3")
shift 3
cd "$(dirname "${BASH_SOURCE[0]}")/.."

work=build/vm
rm -rf "$work"
mkdir -p "$work/payload/build"
cp "$deb" "$work/payload/build/gpuwhy.deb"
cp -r "$standin" "$work/payload/build/standin"
ln -s /usr/bin/gpuwhy "$work/payload/build/gpuwhy"
printf '%s\0' tests/vm "$@" >"$work/payload/build/arguments"
tar --create --file "$work/payload.tar" --owner=0 --group=0 --mode=a+rX --exclude=__pycache__ \
  pyproject.toml examples python/gpuwhy tests/conftest.py tests/support tests/vm --directory "$work/payload" build

boot=(root=/dev/vda rw console=ttyS0 panic=-1 mitigations=off
  "systemd.run=\"/bin/sh -c 'tar xf /dev/vdb -C /opt && /opt/tests/vm/guest.sh'\""
  systemd.run_success_action=poweroff systemd.run_failure_action=poweroff systemd.default_timeout_start_sec=600)

# Software emulation, so it needs no /dev/kvm. With -nodefaults there is no network device, and with -snapshot the
# image stays as it is. The serial ports carry the console, pytest's output and its exit status.
timeout --foreground 3600 qemu-system-x86_64 -nodefaults -no-user-config -nic none -display none -no-reboot -snapshot \
  -accel tcg -smp 1 -m 2G -kernel "$image/kernel" -initrd "$image/initrd" -append "${boot[*]}" \
  -drive "file=$image/root.ext2,format=raw,if=virtio" -drive "file=$work/payload.tar,format=raw,if=virtio" \
  -device virtio-rng-pci -serial "file:$work/console.log" -serial stdio -serial "file:$work/status" </dev/null

status=$(tr -dc 0-9 <"$work/status")
[[ -n $status ]] || echo "The guest stopped before its tests had ended. Its console is in $work/console.log." >&2
exit "${status:-1}"

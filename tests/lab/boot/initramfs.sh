# shellcheck shell=sh
# QEMU's first process: mount the machine's files, then go on as User-Mode Linux does. $job is a kernel argument.
set -e
for module in /*.ko; do /busybox insmod "$module"; done
/busybox mkdir /machine
/busybox mount -t 9p -o ro,trans=virtio,msize=512000,cache=loose machine /machine
/busybox mount -t devtmpfs devtmpfs /machine/dev
exec /busybox switch_root /machine "${job:?}/init"

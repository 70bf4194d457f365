# shellcheck shell=bash
# A guest's first process. It covers the machine's files with a layer in memory, so that the guest may write anywhere,
# and only what it writes to the shared directories is kept. guest.py sets the variables, and appends the job.
set -e
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
mount -t proc proc /proc
mount -t tmpfs tmpfs /run
modprobe --dirname "${image:?}" overlay

root=/run/root
layer=/run/layer
mkdir $layer /run/writable $root
# A guest that has a disk keeps its layer there, and so across a reboot.
if [ -b /dev/ubda ]; then mount -t ext4 /dev/ubda $layer; fi
mkdir -p $layer/upper $layer/work
mount -t overlay -o lowerdir=/,upperdir=$layer/upper,workdir=$layer/work overlay $root
mount "${writable_mount[@]:?}" /run/writable
for directory in "${shared[@]:?}"; do mount --bind "/run/writable$directory" "$root$directory"; done
mount --move /proc $root/proc
mount --move /dev $root/dev
cd $root
pivot_root . mnt
umount --lazy /mnt

mkdir -p /dev/pts /dev/shm
mount -t sysfs sysfs /sys
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs -o mode=755 tmpfs /run
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr

# The kernel loads qdiscs and link kinds on demand, from where modprobe looks by default.
mkdir -p /lib/modules /etc/modprobe.d
mount --bind "$image/lib/modules" /lib/modules
mount -t tmpfs tmpfs /etc/modprobe.d
for module in ${hidden_modules-}; do echo "install $module /bin/false"; done >/etc/modprobe.d/hidden.conf
modprobe --all ipv6 tun
ip link set lo up

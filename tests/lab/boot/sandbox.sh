# shellcheck shell=bash
# The first process of fresh mount, network and process namespaces on the machine's own kernel.
# Its arguments are the command. What that writes to /run, /etc, /var/lib and /var/log is gone when it ends.
set -e
mount -t tmpfs -o mode=755 tmpfs /run
mount -t sysfs sysfs /sys
for directory in /etc /var/lib /var/log; do
    layer=/run/layers$directory
    mkdir -p "$layer/upper" "$layer/work"
    mount -t overlay -o "lowerdir=$directory,upperdir=$layer/upper,workdir=$layer/work" overlay "$directory"
done
ip link set lo up

# The shell stays, to reap the processes that detach.
"$@"
exit

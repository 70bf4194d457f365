# shellcheck shell=bash
# Prepare two logins in private mounts: root, and `tester`, who may use sudo. $key is a private key file that serves
# as the host's key and as theirs. /run is already private. The machine's own accounts and settings are only covered.
set -e
hostname localhost
config=/run/logins
mkdir -p $config /run/sshd /run/home/root /run/home/tester
cp "${key:?}" "$key.pub" $config
for directory in /tmp /var/tmp /dev/shm; do mount -t tmpfs tmpfs $directory; done
mount -t tmpfs -o mode=755 tmpfs /var/lib

chown 4242:4242 /run/home/tester
{
    echo root:x:0:0::/run/home/root:/bin/sh
    echo tester:x:4242:4242::/run/home/tester:/bin/sh
    grep -vE '^(root|tester):' /etc/passwd
} >$config/passwd
printf '%s:*:20000::::::\n' root tester >$config/shadow
printf '%s ALL=(ALL) NOPASSWD: ALL\n' root tester >$config/sudoers
chmod 440 $config/shadow $config/sudoers
for file in passwd shadow sudoers; do mount --bind $config/$file /etc/$file; done

cat >$config/sshd_config <<SSHD
HostKey $config/key
AuthorizedKeysFile $config/key.pub
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitRootLogin prohibit-password
PidFile none
StrictModes no
Subsystem sftp internal-sftp
SSHD

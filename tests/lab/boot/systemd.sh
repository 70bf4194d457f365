# shellcheck shell=bash
# After logins.sh, in a guest: hand over to systemd, with logind set to kill what a user leaves behind at logout.
# Nothing that the machine itself has enabled is started.
for directory in /lib/systemd/system/*.target.wants /lib/systemd/system-generators; do
    mount -t tmpfs -o mode=755 tmpfs "$directory"
done
# Accounts, units and state go in the guest's own layer, where useradd can replace a file and a reboot loses nothing.
for file in passwd shadow; do
    umount /etc/$file
    [ -d /kept ] || cp "${config:?}/$file" /etc/$file
done
for directory in /etc/systemd/system /var/lib; do
    mkdir -p /kept$directory
    mount --bind /kept$directory $directory
done
printf '[Login]\nKillUserProcesses=yes\n' >/etc/systemd/logind.conf
printf '%s\n' {auth,account}' required pam_permit.so' 'session required pam_'{loginuid,systemd}.so >/etc/pam.d/sshd

cat >/etc/systemd/system/logins.service <<UNIT
[Unit]
Wants=multi-user.target dbus.socket dbus.service systemd-journald.service systemd-logind.service
After=systemd-logind.service

[Service]
ExecStart=/usr/sbin/sshd -D -f /run/logins/sshd_config -o UsePAM=yes
UNIT
exec /lib/systemd/systemd --unit=logins.service

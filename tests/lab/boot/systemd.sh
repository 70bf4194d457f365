# shellcheck shell=bash
# After logins.sh, in a guest: hand over to systemd, with logind set to kill what a user leaves behind at logout.
# Nothing that the machine itself has enabled is started.
for directory in /etc/systemd/system /lib/systemd/system/*.target.wants /lib/systemd/system-generators; do
    mount -t tmpfs -o mode=755 tmpfs "$directory"
done
printf '[Login]\nKillUserProcesses=yes\n' >/etc/systemd/logind.conf
printf '%s\n' {auth,account}' required pam_permit.so' 'session required pam_'{loginuid,systemd}.so >/etc/pam.d/sshd

cat >/etc/systemd/system/logins.service <<UNIT
[Unit]
Wants=basic.target dbus.socket dbus.service systemd-journald.service systemd-logind.service
After=systemd-logind.service

[Service]
ExecStart=/usr/sbin/sshd -D -f /run/logins/sshd_config -o UsePAM=yes
UNIT
exec /lib/systemd/systemd --unit=logins.service

# shellcheck shell=bash
# After logins.sh, on a host without systemd. The shell stays, to reap the processes that detach.
/usr/sbin/sshd -D -e -f /run/logins/sshd_config
exit

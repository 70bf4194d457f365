---
- name: Start chaosd, or say why it does not start
  block:
    - name: Start chaosd, and restart it on a change
      ansible.builtin.systemd_service:
        name: chaosd.service
        enabled: true
        daemon_reload: "{{ chaos_service_files is changed }}"
        state: "{{ 'restarted' if chaos_service_files is changed else 'started' }}"
  rescue:
    - name: Read its log
      ansible.builtin.command: journalctl --identifier chaosd --lines 1 --output cat
      register: chaos_service_log
      changed_when: false
      check_mode: false

    - name: Report the cause
      ansible.builtin.fail:
        msg: "{{ chaos_service_log.stdout or ansible_failed_result.msg }}"

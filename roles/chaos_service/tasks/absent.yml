---
- name: Stop chaosd, and the runner that outlives it
  ansible.builtin.shell:
    cmd: systemctl kill chaosd.service; systemctl disable --now chaosd.service  # noqa: command-instead-of-module
    removes: /etc/systemd/system/chaosd.service

- name: Remove the files
  chaos.network.chaos_files:
    name: service
    state: absent
  register: chaos_service_files

- name: Remove what the daemon left  # noqa: no-handler
  when: chaos_service_files is changed
  block:
    - name: Clear the ports, whose deadlines no one keeps now
      chaos.network.chaos_clear:
        interface: [port1, port2]
      vars:
        chaos_impairer: chaos.network  # noqa: var-naming[no-role-prefix]
      when: "'bridge' in chaos_service_files.others"

    - name: Tell systemd
      ansible.builtin.systemd_service:
        daemon_reload: true

    - name: Remove the socket's directory
      ansible.builtin.file:
        path: /run/chaos
        state: absent

- name: Remove the user
  ansible.builtin.user:
    name: chaosd
    state: absent
  register: chaos_service_user

- name: Remove the group if nothing else needs it
  ansible.builtin.import_role:
    name: chaos.network.chaos_setcap
    tasks_from: no_group.yml
  when: chaos_service_user is changed and chaos_service_group == 'chaos' and 'setcap' not in chaos_service_files.others

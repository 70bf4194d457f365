---
- name: Disable the unit
  ansible.builtin.command:
    argv: [systemctl, disable, --now, chaos-bridge.service]
    removes: /etc/systemd/system/chaos-bridge.service

- name: Remove the bridge and give its ports back
  chaos.network.chaos_ports:
    state: absent
  register: chaos_bridge_built

- name: Remove the files
  chaos.network.chaos_files:
    name: bridge
    state: absent
  register: chaos_bridge_files

- name: Forget the files  # noqa: no-handler
  when: chaos_bridge_files is changed
  block:
    - name: Tell systemd
      ansible.builtin.systemd_service:
        daemon_reload: true

    - name: Tell the network managers
      ansible.builtin.include_tasks: managers.yml

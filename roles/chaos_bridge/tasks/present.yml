---
- name: Build the bridge and bind its ports
  chaos.network.chaos_ports:
    ports: "{{ chaos_bridge_ports }}"
    mtu: "{{ chaos_bridge_mtu }}"
  register: chaos_bridge_built

- name: Get netem
  ansible.builtin.include_tasks: netem.yml
  when: not chaos_bridge_built.netem

- name: Install what builds it at boot, and what keeps network managers off its ports
  chaos.network.chaos_files:
    name: bridge
    commands:
      /usr/local/sbin/chaos-bridge: boot
    files:
      /etc/systemd/system/chaos-bridge.service: "{{ lookup('ansible.builtin.template', 'chaos-bridge.service.j2') }}"
      /etc/systemd/network/00-chaos-bridge.network: "{{ lookup('ansible.builtin.template', 'networkd.j2') }}"
      /etc/NetworkManager/conf.d/99-chaos-bridge.conf: "{{ lookup('ansible.builtin.template', 'NetworkManager.j2') }}"
  vars:
    chaos_bridge_names: "{{ chaos_bridge_built.ports.values() | map(attribute='interface') + ['chaos-bridge'] }}"
  register: chaos_bridge_files

- name: Tell the network managers  # noqa: no-handler
  ansible.builtin.include_tasks: managers.yml
  when: chaos_bridge_files is changed

# Running the unit again repairs whatever a manager undid as it let go.
- name: Enable the unit
  ansible.builtin.systemd_service:
    name: chaos-bridge.service
    enabled: true
    daemon_reload: "{{ chaos_bridge_files is changed }}"
    state: "{{ 'restarted' if chaos_bridge_files is changed or chaos_bridge_built is changed else 'started' }}"
  when: not (ansible_check_mode and chaos_bridge_files is changed)

---
- name: Have each running network manager read its configuration again
  ansible.builtin.command: "{{ chaos_bridge_reloads[item] }}"
  vars:
    chaos_bridge_reloads:
      NetworkManager: nmcli general reload conf
      systemd-networkd: networkctl reload
  loop: "{{ chaos_bridge_built.managers }}"
  changed_when: true

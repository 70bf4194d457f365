---
- name: Ping the server from the client
  delegate_to: localhost
  ansible.builtin.raw: ip netns exec {{ lab_client }} ping -n -q -i 0.1 -c 5 -w 20 {{ lab_server_address }}
  register: pinged
  changed_when: false

- name: Check the shortest round trip
  ansible.builtin.assert:
    that: expected_ms <= pinged.stdout | regex_findall('= ([0-9.]+)/') | first | float < expected_ms + 99
    fail_msg: "{{ pinged.stdout }}"

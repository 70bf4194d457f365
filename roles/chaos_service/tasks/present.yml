---
- name: Check the group's name, which goes in a unit file
  ansible.builtin.assert:
    that: chaos_service_group is match('[A-Za-z_][A-Za-z0-9_.-]*\\Z')
    fail_msg: "chaos_service_group: {{ chaos_service_group | to_json }} is no name for systemd. Use letters, digits, _ and -."
    quiet: true

- name: Set the group up
  ansible.builtin.import_role:
    name: chaos.network.chaos_setcap
    tasks_from: group.yml
  vars:
    chaos_setcap_team: "{{ chaos_service_group }}"
    chaos_setcap_members: "{{ chaos_service_users }}"

- name: Make the daemon's user
  ansible.builtin.user:
    name: chaosd
    group: "{{ chaos_service_group }}"
    system: true
    home: /nonexistent
    create_home: false
    shell: /usr/sbin/nologin

- name: Install the programs, their unit, the rules and the tables
  chaos.network.chaos_files:
    name: service
    commands:
      /usr/local/sbin/chaosd: chaosd
      /usr/local/bin/chaos: chaos
    files:
      /etc/systemd/system/chaosd.service: "{{ lookup('ansible.builtin.template', 'chaosd.service.j2') }}"
    requirements: "{{ role_path }}/files/requirements.txt"
    wheels: "{{ chaos_service_wheels }}"
    service:
      rules: "{{ chaos_service_rules }}"
      tables: "{{ chaos_service_tables }}"
      profiles: "{{ chaos_service_profiles }}"
  register: chaos_service_files

- name: Run the daemon
  ansible.builtin.import_tasks: start.yml
  when: not (ansible_check_mode and chaos_service_files is changed)

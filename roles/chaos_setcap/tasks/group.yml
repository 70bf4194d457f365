---
# chaos_service uses this too.
- name: Make the group
  ansible.builtin.group:
    name: "{{ chaos_setcap_team }}"
    system: true

- name: Add its members
  when: chaos_setcap_users_listed | length > 0
  vars:
    chaos_setcap_users_listed: "{{ [chaos_setcap_members] | flatten | join(' ') | replace(',', ' ') | split }}"
  block:
    - name: List the members
      ansible.builtin.getent:
        database: group
        key: "{{ chaos_setcap_team }}"
        fail_key: false

    # The user module would create an account for a misspelt name. `removes` makes check mode predict the change.
    - name: Add those who are missing
      ansible.builtin.command:
        argv: [gpasswd, --add, "{{ item }}", --, "{{ chaos_setcap_team }}"]
        removes: /etc/group
      loop: "{{ chaos_setcap_users_listed }}"
      when: item not in ((ansible_facts.getent_group[chaos_setcap_team] or ['']) | last | split(','))
      register: chaos_setcap_added

- name: Log in again, since a membership starts at login
  ansible.builtin.include_tasks: login.yml
  when: chaos_setcap_added is changed and not ansible_check_mode

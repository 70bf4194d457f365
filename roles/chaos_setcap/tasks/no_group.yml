---
# chaos_service uses this too. A group of another name is the operator's, and so is a user's primary group.
- name: Remove the group
  ansible.builtin.group:
    name: chaos
    state: absent
  register: chaos_setcap_removed
  failed_when: chaos_setcap_removed is failed and 'primary group' not in chaos_setcap_removed.msg

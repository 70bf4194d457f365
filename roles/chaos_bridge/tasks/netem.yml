---
- name: Find the distribution and the kernel
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", distribution, platform, pkg_mgr]

- name: Install the package in which the RHEL family has netem
  ansible.builtin.dnf:
    name: kernel-modules-extra-{{ ansible_facts.kernel }}
    state: present
  register: chaos_bridge_package
  when: ansible_facts.os_family == 'RedHat'

# That package can also keep netem from loading on demand.
- name: Load netem
  ansible.builtin.command: modprobe sch_netem
  register: chaos_bridge_loaded
  changed_when: chaos_bridge_loaded.rc == 0
  failed_when: false

- name: Say what a kernel without netem cannot do
  ansible.builtin.debug:
    msg: Linux {{ ansible_facts.kernel }} has no sch_netem. Until it is installed, only rate and drop work.
  when: not ansible_check_mode and chaos_bridge_loaded.rc != 0

---
# Starting a module is slow in the guest, so commands run raw. Only tasks that say so have root.
- name: Impair the link by module, by API and by command, and see each through the other two
  hosts: appliance
  gather_facts: false
  vars:
    curl: curl --silent --show-error --fail-with-body --unix-socket /run/chaos/chaosd.sock
  tasks:
    - name: Check that the declared rule delays traffic through the bridge
      ansible.builtin.include_tasks: tasks/round_trip.yml
      vars:
        expected_ms: 100

    - name: Impair by module, with a rule that needs CAP_BPF and one that needs a runner
      chaos.network.chaos_impair:
        interface: port1
        rules:
          - {delay: 200ms, expire: 1h}
          - {match: {port: 9}, drop: {nth: 3}}

    - name: Impair by API
      ansible.builtin.raw: >-
        {{ curl }} --request PUT http://localhost/v1/ports/port2
        --data '{"impairment": {"latency": {"kind": "constant", "delay_ns": 300000000}}}'
      changed_when: true

    - name: Impair by command, likewise
      ansible.builtin.raw: chaos impair port2 --direction ingress --delay 400ms --drop nth=1000 --expire 1h
      changed_when: true

    - name: Kill the daemon, and restart it too
      become: true
      ansible.builtin.raw: systemctl kill --kill-who=main --signal=KILL chaosd && systemctl restart chaosd
      changed_when: true

    - name: Check that packets get all three
      ansible.builtin.include_tasks: tasks/round_trip.yml
      vars:
        expected_ms: 900

    - name: Read by module
      chaos.network.chaos_facts:

    - name: Read by API and by command, list the runners, and look at the units
      ansible.builtin.raw: "{{ item }}"
      loop:
        - "{{ curl }} http://localhost/v1/ports"
        - chaos show --json
        - ps --no-headers -C chaos-runner -o user --sort user
        - systemd-analyze verify chaosd.service chaos-bridge.service 2>&1
        - /usr/sbin/getcap /opt/chaos/setcap/bin/python3 $(realpath /usr/bin/python3)
        - find /opt/chaos /etc/chaos /run/chaos /var/lib/chaos /usr/local/*bin/chaos* -writable ! -type s 2>/dev/null; true
      register: seen
      changed_when: false

    - name: Check that all agree
      ansible.builtin.assert:
        that:
          - ansible_facts.chaos.ports.port1.interface == 'vec1'
          - by_module | map(attribute='summary') == summaries
          - by_api | map(attribute='summary') == summaries
          - by_command | map(attribute='summary') == summaries
          - by_api | map(attribute='impairment') == by_module | map(attribute='impairment')
          - outputs[2].split() == ['chaosd', 'tester']
          - outputs[3] == ''
          - outputs[4] == '/opt/chaos/setcap/bin/python3 cap_net_admin,cap_net_raw,cap_bpf=ep'
          - outputs[5] == ''
        fail_msg: "{{ outputs }}"
      vars:
        summaries: [drop nth 3, delay 200ms, delay 300ms, delay 400ms drop nth 1000]
        outputs: "{{ seen.results | map(attribute='stdout') | map('trim') }}"
        by_module: "{{ ansible_facts.chaos.interfaces.vec1.applied + ansible_facts.chaos.interfaces.vec2.applied }}"
        by_api: "{{ (outputs[0] | from_json).values() | map(attribute='applied') | flatten }}"
        by_command: "{{ (outputs[1] | from_json).values() | map(attribute='applied') | flatten }}"

    - name: Check that a user outside the group can reach neither the socket nor the interpreter
      become: true
      become_user: nobody
      ansible.builtin.raw: chaos clear; echo "status $?"; /opt/chaos/setcap/bin/python3 -V; echo "status $?"
      register: outsider
      changed_when: false
      failed_when: outsider.stdout | regex_findall('status (\\d+)') != ['4', '126'] or 'may not open' not in outsider.stdout

    - name: Clear by module, which ends its runner
      chaos.network.chaos_clear:
        interface: port1

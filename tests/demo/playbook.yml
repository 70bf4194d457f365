---
- name: Make the link between client and server a bad one
  hosts: bridge
  gather_facts: false
  tasks:
    - name: Delay both ways, and make the way to the server slow and lossy
      tags: impair
      chaos.network.chaos_impair:
        delay: "{{ round_trip_ms / 2 }}ms"
        rules:
          - interface: eth1
          - interface: eth2
            loss: "{{ loss_percent }}%"
            rate: "{{ rate_mbit }}mbit"

    - name: Repair the link
      tags: clear
      chaos.network.chaos_clear:
        interface: [eth1, eth2]

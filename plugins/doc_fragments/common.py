# Copyright: the chaos.network maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  netns:
    description:
      - A network namespace, by name, by path or, if all digits, by the id of a process in it, such as a container's.
      - It is never created. Entering it needs C(CAP_SYS_ADMIN).
    type: raw
  controller:
    description:
      - What only the controller knows. The action plugin fills this in, so leave it out.
    type: dict
    suboptions:
      ssh_port:
        description: The port that Ansible connects to, if it uses SSH.
        type: int
      is_here:
        description: Whether this host is the controller.
        type: bool
      onward:
        description:
          - The hosts that Ansible reaches from or through this one, each with a list of its SSH ports.
          - Give it yourself only for a proxy that the action plugin cannot see through.
        type: dict
      pyroute2:
        description: The C(path) and C(sha256) of a copy of pyroute2, for a target that has none.
        type: dict
attributes:
  check_mode:
    description: Predicts the changes, the refusals and the diff of a real run, and changes nothing.
    support: full
  diff_mode:
    description: Shows one line for each rule, with no clocks or counters.
    support: full
  platform:
    description: The systems that the module can manage.
    support: N/A
    platforms: [linux]
requirements:
  - Python 3.9 or later
  - pyroute2 0.7.2 or later, on the target or else on the controller
author:
  - The chaos.network maintainers (!UNKNOWN)
"""

    RULE = r"""
options:
  interface:
    description:
      - A name, an altname, a glob, or a list of those. Globs skip loopback.
      - On an appliance, V(port1) and V(port2) are the bound ports.
      - One that finds nothing is an error.
    type: raw
  direction:
    description:
      - V(egress) (the default), V(ingress) or V(both).
      - V(both) makes two rules, so a delay counts twice in a round trip. Write O(match) and O(exclude) for egress;
        source and destination swap on ingress.
    type: raw
  match:
    description:
      - The packets that the rule is for; by default all. A mapping with any of the keys C(proto) (V(tcp), V(udp),
        V(sctp), V(icmp)), C(port) (source or destination), C(src_port), C(dst_port), C(host) (source or destination),
        C(src), C(dst), C(vlan) (the outer tag) and C(dscp) (a number, or a name such as V(ef) or V(af41)).
      - Each key takes a value or a list. Numbers take ranges such as V(8000-8100), and addresses take IPv4 and
        IPv6 networks. A packet must meet every key, and any one item of a list.
      - A port with no C(proto) means TCP and UDP. An empty list matches nothing, with a warning.
    type: raw
  layer:
    description:
      - A name that keeps one playbook's rules apart from another's. The default is V(default).
    type: raw
  exclude:
    description:
      - A list of matches, each written as O(match), that the rule leaves alone. Those packets go on to the next rule.
    type: raw
  priority:
    description:
      - A packet meets one rule in each direction, and the highest priority wins. The default is V(0).
      - Ties go to a match with ports, then the longest prefix, C(proto), C(dscp), C(vlan), and the layer's name.
    type: raw
  management:
    description:
      - What to do on an interface that carries Ansible's own connections.
      - V(refuse) (the default) fails the task.
      - V(spare) impairs all but those SSH connections, new ones too, and ARP, neighbour discovery and DHCP.
      - V(impair) impairs them as well, and needs O(expire).
    type: raw
  expire:
    description:
      - The rule removes itself after this long, with no controller. A bare number is seconds, and the most is V(30d).
      - Repeating the task restarts the countdown, which alone is no change. V(never) cancels it.
    type: raw
  force:
    description:
      - Destroy a root qdisc that someone else installed. It cannot be put back. The default is V(false).
      - The bound ports of an appliance are ours, and need no O(force).
    type: bool
"""

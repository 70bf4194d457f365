# Copyright: the chaos.network maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  profile:
    description:
      - A named link. The built-in ones are V(dial-up), V(edge), V(2g), V(3g-slow), V(3g), V(3g-fast), V(4g), V(lte),
        V(5g), V(dsl), V(cable), V(fibre), V(satellite-geo), V(satellite-leo) and V(wifi-poor).
      - It implies O(direction=both), and each direction takes half the round trip. Other options override it.
    type: raw
  uplink:
    description:
      - The direction that is the upload of O(profile). V(egress) (the default) suits a client, and V(ingress) a port
        that faces one. On an appliance's C(port1) the default is V(ingress).
    type: raw
  profiles:
    description:
      - Your own profiles, by name. The default is the variable C(chaos_profiles).
      - Each is a mapping of C(rtt), the rates C(down) and C(up), and any impairment option, which each direction gets.
        C(down) and C(up) can also be mappings of impairment options.
    type: raw
  delay:
    description: A time to hold each packet, such as V(50ms) or V(1.5s). A bare number is milliseconds.
    type: raw
  jitter:
    description:
      - How much the delay varies, up to V(2.1s). A bare number is milliseconds.
      - It is the half-width of a uniform distribution, and the scale of any other.
    type: raw
  distribution:
    description:
      - V(uniform) (the default), V(normal), V(pareto), V(paretonormal), or the name of a table at
        C(/var/lib/chaos/dist/NAME.table) on the target. Needs O(jitter).
    type: raw
  keep_order:
    description:
      - Whether packets stay in order under O(jitter), as on a real link. The default is V(true).
      - Under load that lifts the mean delay towards the largest draw.
    type: raw
  delay_correlation:
    description: A percentage. netem cannot correlate delays, so this is always reported as a divergence.
    type: raw
  loss:
    description: The percentage of packets to lose, such as V(0.5%). A bare number is percent.
    type: raw
  loss_correlation:
    description: How much a loss depends on the packet before, in percent. The long-run rate stays O(loss).
    type: raw
  gemodel:
    description:
      - Gilbert-Elliott loss, instead of O(loss). A mapping of percentages.
      - C(p) enters the bad state, and C(r) (by default 100 - p) leaves it. C(bad_loss) (100) and C(good_loss) (0) are
        the losses in each.
    type: raw
  loss_states:
    description:
      - netem's four-state loss, instead of O(loss). A mapping of the percentages of each move between the states 1
        (good), 2 (good within a burst), 3 (lost in a burst) and 4 (one isolated loss).
      - C(p13) is needed. By default C(p31) is 100 - p13 or what C(p32) leaves, C(p32) is 0, C(p23) 100 and C(p14) 0.
    type: raw
  duplicate:
    description: The percentage of packets to send twice.
    type: raw
  duplicate_correlation:
    description: In percent. The long-run rate stays O(duplicate).
    type: raw
  corrupt:
    description: The percentage of packets in which one bit is flipped.
    type: raw
  corrupt_correlation:
    description: In percent. The long-run rate stays O(corrupt).
    type: raw
  reorder:
    description: The percentage of packets that skip the delay, and so overtake others. Needs O(delay).
    type: raw
  reorder_correlation:
    description: In percent. The long-run rate stays O(reorder).
    type: raw
  reorder_gap:
    description: At most one packet in this many is reordered, from V(1) (the default) to V(1000).
    type: raw
  rate:
    description:
      - A limit that counts Ethernet frames, from V(100bit) to V(10tbit).
      - It needs a unit. V(10mbit), V(10 Mbit/s), V(10Mbps) and V(1.25MB/s) are the same, and V(10mbps) is refused
        because tc reads it as bytes.
    type: raw
  burst:
    description: The bytes that may leave at once, such as V(32kB). The default is the larger of two frames and 1 ms.
    type: raw
  queue:
    description:
      - How much may wait for O(rate), in packets (V(100)) or in time (V(50ms)), which is counted in bytes.
      - The default is the largest of 50 ms, twice the delay and five frames.
    type: raw
  limit:
    description:
      - The most packets in flight, from V(1) to V(1000000).
      - By default it is sized so that the delay drops nothing at O(rate), or is 100000 where there is no rate.
    type: raw
  seed:
    description:
      - Makes random losses repeat. V(0) is a seed.
      - O(drop) takes it on any kernel. netem takes it on Linux 6.6 or later, and elsewhere that is a divergence.
    type: raw
  ecn:
    description: Mark ECN-capable packets instead of losing them. The default is V(false).
    type: raw
  slot:
    description:
      - Deliver in batches, as Wi-Fi and cable do. A mapping.
      - C(min_delay) and C(max_delay) are the time between batches, and C(packets) and C(bytes) cap each.
    type: raw
  drop:
    description:
      - Drop packets by a pattern, before any delay or rate. It needs no netem. A mapping of these modes, which are
        tried in this order.
      - C(nth) drops exactly every Nth packet.
      - C(quota) lets C(bytes) pass, and then drops C(percent) (by default 100).
      - C(window) drops C(percent) (100) for the time C(outage), from C(start) (0s) after it is set. With C(period) the
        outage recurs, and C(jitter) varies each outage and each period by up to that much.
      - C(flow) drops C(one_in) so many flows, whole. C(fields) says what makes a flow, out of C(src), C(dst),
        C(src_port), C(dst_port) and C(proto) (by default all).
      - C(filter) is a pcap expression, or a list of them of which any may match. It needs libpcap on the target.
      - The first four need Linux 5.8 and C(CAP_BPF). A GSO or GRO bundle counts as one packet.
      - A mode's counter or clock restarts only when that mode's values change. Under C(state=merged) each mode is
        overlaid by itself, and a zero clears it.
    type: raw
"""

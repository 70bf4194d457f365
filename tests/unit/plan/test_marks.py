"""A mark keeps a deadline and a consent in 29 bits."""

from hypothesis import example, given
from hypothesis import strategies as st

from ansible_collections.chaos.network.plugins.module_utils._model.impairment import NO_IMPAIRMENT
from ansible_collections.chaos.network.plugins.module_utils._model.request import MAX_EXPIRE_NS
from ansible_collections.chaos.network.plugins.module_utils._model.rule import IMPAIR, REFUSE, RuleKey, Rule
from ansible_collections.chaos.network.plugins.module_utils._plan import marks

STEP = marks.DEADLINE_STEP_NS


@given(st.integers(0, 2**60), st.integers(-MAX_EXPIRE_NS, MAX_EXPIRE_NS), st.sampled_from([REFUSE, IMPAIR]))
@example((2**28 - 2) * STEP, STEP, REFUSE)
def test_a_deadline_reads_back_at_any_uptime(now_ns, left_ns, management):
    deadline_ns = max(0, now_ns + left_ns) // STEP * STEP
    label = marks.label(Rule(RuleKey(), NO_IMPAIRMENT, management=management, deadline_ns=deadline_ns))
    assert not label & ~marks.LABEL_BITS
    mark = label | marks.TBF_BURST_GIVEN | marks.TBF_QUEUE_IN_TIME
    assert (marks.deadline_ns(mark, now_ns), marks.management(mark)) == (deadline_ns, management)


def test_the_stored_format_is_pinned():
    assert marks.label(Rule(RuleKey(), NO_IMPAIRMENT)) == 0
    assert marks.deadline_ns(0, 10**12) is None
    assert marks.label(Rule(RuleKey(), NO_IMPAIRMENT, management=IMPAIR, deadline_ns=10**9)) == 0x10000033

from tests.core.subjects import directive
from tests.support.world import MINUTE, reply


def test_a_clock_set_back_during_a_run_does_not_stretch_the_pace_of_a_loop(make):
    it = make(once=60, steerable=True)
    clock = it.world.clock

    def answer_after_a_setback(_request):
        clock.set(clock.now_ms() - 30 * MINUTE)
        return directive(next_in_sec=600)

    it.world.on_trigger = answer_after_a_setback
    it.until(60)
    it.answer(reply(400))
    it.until(660)
    assert (it.fired(), it.next()) == ([60, 660], 1260)

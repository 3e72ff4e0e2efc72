from agentcron.core.schedules.schedule import MIN_SPACING_MS
from tests.core.subjects import JobSubject, directive, new_world
from tests.support.world import MINUTE, SECOND, reply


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


def test_a_reply_that_comes_after_the_end_leaves_no_pace_below_the_least_spacing():
    world = new_world()
    options = {"steerable": True, "completion_timeout_sec": 600, "ends_at": world.at(2 * MINUTE)}
    it = JobSubject(world, once=60, **options)
    it.answer(reply(202))
    it.until(180)
    it.complete(next_at=it.at(130))
    it.answer(reply(400))
    it.edit(ends_at=None)
    assert it.next() == 180 + MIN_SPACING_MS / SECOND

import threading
from queue import SimpleQueue

from agentcron.adapters.transport.threads import ElasticThreads


def test_tasks_past_the_limit_wait_for_a_thread_and_close_ends_the_threads():
    threads, ran_on, go = ElasticThreads("test", max_threads=2), SimpleQueue(), threading.Event()
    for _ in range(10):
        threads.run(lambda: (go.wait(), ran_on.put(threading.current_thread())))
    go.set()
    used = {ran_on.get(timeout=10) for _ in range(10)}
    assert len(used) == 2
    threads.close()
    for thread in used:
        thread.join(10)
        assert thread.daemon
        assert not thread.is_alive()


def test_an_idle_thread_retires_and_frees_its_place():
    threads, ran_on = ElasticThreads("test", max_threads=1, idle_sec=0.001), SimpleQueue()
    for _ in range(2):
        threads.run(lambda: ran_on.put(threading.current_thread()))
        thread = ran_on.get(timeout=10)
        thread.join(10)
        assert not thread.is_alive()

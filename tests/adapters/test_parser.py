import os
import signal
from contextlib import closing

from agentcron.adapters.parser import ChildParser
from agentcron.core.ports.transport import Reply


def tell_process(reply):
    return reply._replace(body=b"%d" % os.getpid())


def die(reply):
    os._exit(1)


def take_all_memory(reply):
    return reply._replace(body=bytes(bytearray(2**31)[:1]))


def test_it_reads_in_another_process_and_outlives_one_that_fails():
    with closing(ChildParser()) as parser:
        bodies = []
        for read in (tell_process, tell_process, die, take_all_memory, tell_process):
            parser.submit(Reply("id", 0, 200, body=b"unread"), read)
            [reply] = parser.collect(60_000)
            bodies.append(reply.body)

    first, second, *failed, last = bodies
    assert first == second
    assert failed == [b"", b""]
    assert len({int(first), int(last), os.getpid()}) == 3


def get_stopped(reply):
    os.kill(os.getpid(), signal.SIGTERM)
    return reply


def test_a_stop_sent_to_all_of_a_services_processes_fails_no_check():
    with closing(ChildParser()) as parser:
        parser.submit(Reply("id", 0, 200, body=b"read"), get_stopped)
        assert [reply.body for reply in parser.collect(60_000)] == [b"read"]

def wait_until(rig, condition):
    """Drives the transport meanwhile, and expects no reply from it."""
    for _ in range(1000):
        if condition():
            return
        assert not rig.transport.collect(10)
    raise AssertionError("it never happened")

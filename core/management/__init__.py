"""What callers do to a job: register, edit, pause, run and read it."""

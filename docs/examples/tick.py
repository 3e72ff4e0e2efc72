from agentcron import Scheduler, Trigger

scheduler = Scheduler("sqlite:///tick.db")


@scheduler.handler("greet")
def greet(trigger: Trigger) -> None:
    print("hello", trigger["payload"]["name"], "at", trigger["scheduled_at"], flush=True)


scheduler.ensure_job("greeting", "0 9 * * *", handler="greet", payload={"name": "Ada"})
scheduler.run_now("greeting")
scheduler.run()

from tests.support.console import signed_in
from tests.support.world import reply


def test_the_console_says_what_a_job_watches_and_keeps_its_secret(world, ada):
    path = ada.job("news", watch={"url": "https://blog.example/s3cret?key=s3cret", "select": "h1"})
    world.transport.respond = lambda _: reply(body=b"<h1>News</h1>")
    world.run(1000)
    [run] = ada.listed("runs")
    tab, page = signed_in(world), path.removeprefix("/v1")

    pages = [tab.get(it) for it in (page, f"{page}/runs/{run['run_id']}", "/jobs")]

    assert [it.status for it in pages] == [200] * 3
    assert "Watches https://blog.example/*** Selects h1" in pages[0].text
    assert "News" in pages[1].html
    assert not any("s3cret" in it.html for it in pages)

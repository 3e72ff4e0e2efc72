import pytest

from tests.entrypoints.watches.rig import Site, rss
from tests.support.service import eventually

pytestmark = pytest.mark.integration


def test_add_shows_what_a_watch_sees_and_declares_what_is_private(person, tmp_path):
    adding = ("add", "news", "every 10 minutes", "--prompt", "Ours?", "--watch")
    with Site() as site:
        site.put("", 500)
        assert "answered 500" in person.run(*adding, site.url, "--", "cat", status=1)
        site.put(rss(1))
        assert "- Post 1" in person.run(*adding, site.url, "--", "cat")
        assert "takes no select" in person.run("job", "edit", "news", "--select", "a", status=1)
        assert "- Post 1" in person.run(*adding, site.url, "--", "cat")
        site.put(rss(2, 1))
        person.run(*adding, site.url, "--", "cat")
        person.run("job", "run", "news")
        eventually(lambda: "> - Post 2" in person.run("logs", "news"))

    (tmp_path / "notes.txt").write_text("a note")
    assert "a note" in person.run(*adding, "notes.txt", "--", "cat")
    person.run("job", "edit", "news", "--watch", ".", "--then", "nobody", status=1)
    assert "watch" in person.json("job", "show", "news")
    assert "none of those" in person.run(*adding, "nothing.txt", "--", "cat", status=2)
    assert [it["name"] for it in person.json("target", "list")] == ["job:news", "watch:news"]
    assert "watch" not in person.json("job", "edit", "news", "--watch", "")
    assert [it["name"] for it in person.json("target", "list")] == ["job:news"]

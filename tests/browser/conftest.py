import pytest

from tests.browser.site import DESKTOP, chromium, serving
from tests.interop.conftest import node_project  # noqa: F401
from tests.support.agents import AgentWorld

_FIND_VIOLATIONS = """async () => (await axe.run({preload: false})).violations.map(
    found => `${found.id}: ${found.nodes.map(node => node.html).join(" | ")}`)"""


@pytest.fixture(scope="package")
def browser():
    """Playwright keeps an event loop running, so it must stop before other tests begin."""
    with chromium() as running:
        yield running


@pytest.fixture
def world():
    world = AgentWorld()
    world.uses_additions = True
    return world


@pytest.fixture
def site(world):
    with serving(world) as served:
        yield served


@pytest.fixture
def page(browser):
    """The test fails if a page breaks its Content-Security-Policy."""
    messages = []
    with browser.new_context(viewport=DESKTOP) as context:
        context.set_default_timeout(20_000)
        page = context.new_page()
        page.on("console", lambda message: messages.append(message.text))
        yield page
    assert not [text for text in messages if "Content Security Policy" in text]


@pytest.fixture(scope="session")
def violations(node_project):  # noqa: F811
    """A function that lists what axe-core finds wrong with a page as it now stands."""
    source = (node_project / "node_modules/axe-core/axe.min.js").read_text()

    def find(page):
        page.evaluate(f"() => {{ {source} }}")
        return page.evaluate(_FIND_VIOLATIONS)

    return find

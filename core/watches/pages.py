"""The visible text of HTML."""

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from agentcron.core.base.errors import Refusal

_UNSEEN = "script, style, template, noscript, [hidden]"
_CELLS = "td, th, button, label"
_BLOCKS = (
    "address, article, aside, blockquote, br, dd, details, div, dt, figcaption, footer, form, h1, "
    "h2, h3, h4, h5, h6, header, hr, li, main, nav, option, p, pre, section, summary, table, tr"
)
_BREAK = "\x1e"
"""Marks the end of a line, which a line break in HTML's source is not."""


def visible_text(html: str, select: str = "") -> str:
    """A line for each block, of the whole page or of what the CSS selector matches."""
    page = LexborHTMLParser(html, scripting=True)
    try:
        # Before the page is pruned, so that a selector such as :nth-child means what it did.
        matched = page.css(select) if select else [page.body or page.root]
    except SelectolaxError:
        raise Refusal("select_invalid", "It is a page, and select is not a CSS selector.") from None
    if not matched:
        raise Refusal("target_missing", "Nothing on the page matches select.")
    chosen = {node.mem_id for node in matched if node}
    for node in reversed(page.css(_UNSEEN)):
        if node.mem_id not in chosen:
            node.remove(recursive=False)
    for selector, gap in ((_CELLS, " "), (_BLOCKS, _BREAK)):
        for node in page.css(selector):
            node.insert_before(gap)
            node.insert_after(gap)
    text = _BREAK.join(node.text() for node in matched if node)
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split(_BREAK))))

"""Arrivals over time, as an SVG whose colours read on light and dark pages alike."""

import math

WIDTH, HEIGHT = 760, 400
LEFT, RIGHT, TOP, BOTTOM = 64, 736, 48, 344
LEGEND_X, LEGEND_LINE = 468, 20
POINTS = 200
INK = "#737b84"
COLOURS = {"curl": "#2f81f7", "urllib3": "#2da160", "peer": "#d9701a"}
DASHED = ' stroke-dasharray="5 4"'


def burst_chart(bench):
    load, curves = bench.burst, []
    for transport in bench.transports:
        colour = COLOURS[transport]
        curves += [
            (f"agentcron, {transport}", bench.race(load).ours(transport), colour, ""),
            (f"bare {transport}, no store", bench.bare(load, transport), colour, DASHED),
        ]
    curves.append(("APScheduler 3", bench.race(load).peer, COLOURS["peer"], ""))
    return draw(curves, len(load))


def draw(curves, count):
    """Each curve is a label, its delays, a colour and any further attributes of its line."""
    longest_sec = max(delays.last_ms for _, delays, *_ in curves) / 1000
    step_sec = _round_step(longest_sec / 8)
    steps = math.ceil(longest_sec / step_sec)

    def x(sec):
        return round(LEFT + (RIGHT - LEFT) * sec / (steps * step_sec), 1)

    def y(arrived):
        return round(BOTTOM - (BOTTOM - TOP) * arrived / count, 1)

    title = f"Triggers arrived, of {count:,} cron jobs due at one instant"
    parts = [f"<title>{title}</title>", _text(LEFT, 24, title, "start", ' font-weight="600"')]
    heading_y = BOTTOM - (len(curves) + 1) * LEGEND_LINE + 2
    parts.append(_text(RIGHT, heading_y, "Last arrival", "end", ' font-weight="600"'))
    for arrived in (count * quarter // 4 for quarter in range(5)):
        end_x = LEGEND_X - 12 if heading_y - LEGEND_LINE < y(arrived) < BOTTOM else RIGHT
        parts.append(f'<path d="M{LEFT} {y(arrived)}H{end_x}" stroke="{INK}" opacity=".25"/>')
        parts.append(_text(LEFT - 8, y(arrived) + 4, f"{arrived:,}", "end"))
    for sec in (step * step_sec for step in range(steps + 1)):
        parts.append(_text(x(sec), BOTTOM + 20, f"{sec:g}", "middle"))
    parts.append(_text((LEFT + RIGHT) // 2, HEIGHT - 12, "Seconds after the instant", "middle"))
    for row, (label, delays, colour, more) in enumerate(curves):
        ranks = sorted({(count - 1) * point // POINTS for point in range(POINTS + 1)})
        points = " ".join(f"{x(delays.all_ms[rank] / 1000)},{y(rank + 1)}" for rank in ranks)
        stroke = f'fill="none" stroke="{colour}" stroke-width="2"{more}'
        legend_y = BOTTOM - (len(curves) - row) * LEGEND_LINE - 2
        parts += [
            f'<polyline points="{points}" {stroke}/>',
            f'<path d="M{LEGEND_X} {legend_y}h24" {stroke}/>',
            _text(LEGEND_X + 32, legend_y + 4, label, "start"),
            _text(RIGHT, legend_y + 4, f"{delays.last_ms / 1000:.2f} s", "end"),
        ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" '
        f'width="{WIDTH}" font-family="system-ui, sans-serif" font-size="13" fill="{INK}">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def _round_step(at_least):
    decade = 10 ** math.floor(math.log10(at_least))
    return next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= at_least)


def _text(x, y, text, anchor, more=""):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}"{more}>{text}</text>'

"""Tables, summaries and the chart."""

import statistics
from collections.abc import Sequence
from html import escape


def print_markdown(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    for row in (head, ["-" * width for width in widths], *rows):
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print()


def summary(ratios: dict[str, float]) -> str:
    worst = min(ratios, key=ratios.__getitem__)
    mean = statistics.geometric_mean(ratios.values())
    return f"geometric mean {mean:.2f}, worst {ratios[worst]:.2f} ({worst})"


def chart(ratios: dict[str, float], title: str) -> str:
    """An SVG of a bar for each ratio, with a line at 1."""
    left, top, step, unit = 130, 34, 22, 420 / max(1, *ratios.values())
    bottom = top + step * len(ratios)
    parts = [f'<text x="{left}" y="20" font-weight="bold">{escape(title)}</text>']
    for row, name in enumerate(sorted(ratios, key=ratios.__getitem__, reverse=True)):
        y, width = top + row * step, round(ratios[name] * unit)
        parts += [
            f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{left}" y="{y}" width="{width}" height="17" fill="#3572a5"/>',
            f'<text x="{left + width + 6}" y="{y + 13}">{ratios[name]:.2f}</text>',
        ]
    parts.append(f'<path d="M{left + unit:.0f} {top - 4}V{bottom}" stroke="#d9480f"/>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="600" height="{bottom + 8}" '
        'font-family="sans-serif" font-size="13">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )

"""A dot for each case, at how many times faster axeb is."""

from pathlib import Path

from page import Comparison

WIN, LOSS = "#1f6fb2", "#d1382b"
TICKS = [0.01, 0.03, 0.1, 0.3, 1, 2, 5, 10, 30, 100, 300, 1000]


def draw(comparisons: list[Comparison], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1 + 0.27 * len(comparisons)), layout="constrained")
    axes = figure.subplots()
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
    axes.minorticks_off()
    dots = [
        (ratio, row)
        for row, comparison in enumerate(comparisons)
        for ratio in comparison.ratios.values()
    ]
    for color, is_win in [(WIN, True), (LOSS, False)]:
        if own := [dot for dot in dots if (dot[0] >= 1) == is_win]:
            axes.plot(*zip(*own, strict=True), "o", color=color, alpha=0.6, ms=5)
    axes.axvline(1, color="black", linewidth=1)
    axes.axvline(2, color="black", linewidth=0.6, linestyle="dashed")
    axes.set_xlim(min(min(dots)[0], 1) / 1.3, max(dots)[0] * 1.3)
    axes.set_yticks(range(len(comparisons)), [each.title for each in comparisons])
    axes.set_ylim(len(comparisons) - 0.5, -0.5)
    axes.set_xlabel("The peer's cost over axeb's. Left of 1, the peer wins")
    axes.grid(color="0.9")
    # The same figures then give the same bytes.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "axeb"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})

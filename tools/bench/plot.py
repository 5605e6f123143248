"""Copy rates by size, and the training loops' step times, as one SVG."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import tables
from tables import Record

COLOURS = {
    "stock": "#7f7f7f",
    "feedshim": "#0072b2",
    "pinned": "#e69f00",
    "hand-tuned": "#e69f00",
    "data on the GPU": "#009e73",
}
LOOP_VARIANTS = ("stock", "hand-tuned", "feedshim", "data on the GPU")


def draw_rates(axes: Any, rows: dict[str, Record], family: str) -> None:
    table = {
        name.removeprefix(f"{family}/"): row
        for name, row in sorted(rows.items(), key=lambda item: item[1]["bytes"])
        if name.startswith(f"{family}/")
    }
    sizes = [row["bytes"] for row in table.values()]
    for variant in ("pinned", "feedshim", "stock"):
        rates = [tables.rate(row, variant) for row in table.values()]
        axes.plot(sizes, rates, marker="o", markersize=3, color=COLOURS[variant], label=variant)
        slow, fast = (
            [row["bytes"] / row["variants"][variant][key] / 1e9 for row in table.values()]
            for key in ("q3_s", "q1_s")
        )
        axes.fill_between(sizes, slow, fast, color=COLOURS[variant], alpha=0.2, linewidth=0)
    axes.set_xscale("log", base=2)
    axes.set_xticks(sizes, list(table), rotation=60)
    axes.set(title=f"{family.capitalize()}s", xlabel="bytes", ylabel="GB/s", ylim=(0, None))
    axes.legend(frameon=False)


def draw_loops(axes: Any, loops: dict[str, Record]) -> None:
    width = 1 / (len(LOOP_VARIANTS) + 1)
    for slot, variant in enumerate(LOOP_VARIANTS):
        places = [index + (slot - 1.5) * width for index in range(len(loops))]
        times = [row["variants"][variant]["mean_s"] * 1000 for row in loops.values()]
        bars = axes.bar(places, times, width, color=COLOURS[variant], label=variant)
        axes.bar_label(bars, fmt="%.1f", fontsize=6)
    axes.set_xticks(range(len(loops)), list(loops))
    axes.set(title="Training loops", ylabel="ms a step")
    axes.margins(y=0.25)
    axes.legend(frameon=False, loc="upper right", ncols=2)


def draw(results: Record, path: Path) -> None:
    """Raises ImportError without matplotlib; writes nothing if no row can be drawn."""
    rows = results["rows"]
    families = [way for way in ("upload", "download") if any(n.startswith(f"{way}/") for n in rows)]
    loops = {name: row for name, row in rows.items() if "hand-tuned" in row["variants"]}
    panels = len(families) + bool(loops)
    if not panels:
        return

    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"svg.fonttype": "none", "font.size": 9, "svg.hashsalt": "bench"}):
        figure = Figure(figsize=(4.4 * max(panels, 2), 3.8), layout="constrained")
        grid = figure.subplots(1, panels, squeeze=False)[0]
        for axes, family in zip(grid, families):
            draw_rates(axes, rows, family)
        if loops:
            draw_loops(grid[-1], loops)
        machine = results["machine"]
        caption = tables.describe_machine(machine)
        figure.supxlabel(tables.SIMULATED if machine.get("simulated") else caption, fontsize=7)
        figure.savefig(path, metadata={"Date": None})

"""Draw docs/scaling.png from the table beside it in docs/performance.md. It needs matplotlib."""

from pathlib import Path

import matplotlib.pyplot as plt

docs = Path(__file__).parents[1] / "docs"
lines = (docs / "performance.md").read_text().splitlines()
counts, times = (
    next(line for line in lines if line.startswith(f"| {title} |")).replace(",", "").split("|")[2:-1]
    for title in ("Bodies", "ns per body and step")
)
figure, axes = plt.subplots(figsize=(6, 3.5), layout="constrained")
for index, label in enumerate(("linear", "cubic")):
    axes.semilogx(
        list(map(int, counts)), [float(cell.split("/")[index]) for cell in times], "o-", label=label
    )
axes.set(xlabel="proteins", ylabel="ns per body and step", ylim=(0, None))
axes.legend()
figure.savefig(docs / "scaling.png", dpi=90)

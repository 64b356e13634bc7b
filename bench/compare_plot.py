"""The ratios to RabbitMQ as SVG: bars from parity, on a log scale, so a loss is as long as a win."""

import math
from statistics import median
from xml.etree import ElementTree

from compare_goals import OURS, REFERENCE, Results, Standing, standings
from compare_tables import number

WIDTH, LEFT, RIGHT, TOP, ROW, GAP = 900, 350, 830, 70, 16, 8
MET, MISSED, LOSES, INK, GRID = "#2a7ab0", "#e0a030", "#c23b22", "#222222", "#dddddd"
LEGEND = {"goal met": MET, "goal missed": MISSED, "worse than RabbitMQ": LOSES}


class Plot:
    def __init__(self, rows: list[Standing]) -> None:
        powers = [math.log2(row.advantage(ratio))
                  for row in rows for ratio in [*row.scores, row.goal.bound or 1]]
        self.least, self.most = math.floor(min(-1, *powers)), math.ceil(max(1, *powers))
        self.bottom = TOP + ROW * len(rows) + GAP * len({row.goal for row in rows})
        self.root = ElementTree.Element("svg", {
            "xmlns": "http://www.w3.org/2000/svg", "viewBox": f"0 0 {WIDTH} {self.bottom + 30}",
            "font-family": "sans-serif", "font-size": "12"})
        self.add("rect", width="100%", height="100%", fill="white")
        self.draw_frame()
        y, last = TOP, None
        for row in rows:
            if row.goal != last:
                y, last = y + GAP, row.goal
                self.add("text", row.goal.title, x=10, y=y + 4)
            self.draw_row(row, y)
            y += ROW

    def add(self, tag: str, text: str | None = None, **attributes: float | str) -> None:
        ElementTree.SubElement(self.root, tag, {
            name.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
            for name, value in attributes.items()}).text = text

    def x(self, advantage: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(advantage) - self.least) / (self.most - self.least)

    def draw_frame(self) -> None:
        self.add("text", "Times better than RabbitMQ", x=10, y=22, font_size=16)
        self.add("text", "Bar: median. Line: all rounds. Ring: goal.", x=10, y=46)
        for place, (label, colour) in enumerate(LEGEND.items()):
            self.add("rect", x=LEFT + 130 * place, y=36, width=12, height=12, fill=colour)
            self.add("text", label, x=LEFT + 130 * place + 18, y=46)
        for power in range(self.least, self.most + 1):
            x = self.x(2 ** power)
            self.add("line", x1=x, x2=x, y1=TOP - 6, y2=self.bottom, stroke=GRID if power else INK)
            self.add("text", f"1/{2 ** -power}" if power < 0 else f"{2 ** power}x",
                     x=x, y=self.bottom + 16, text_anchor="middle")

    def draw_row(self, row: Standing, y: int) -> None:
        advantage = row.advantage(median(row.scores))
        start, end = sorted([self.x(1), self.x(advantage)])
        ends = [self.x(row.advantage(score)) for score in row.scores]
        self.add("text", row.broker, x=LEFT - 10, y=y + 4, text_anchor="end")
        self.add("rect", x=start, y=y - 6, width=end - start, height=12,
                 fill=LOSES if row.loses else MISSED if row.fails else MET)
        self.add("line", x1=min(ends), x2=max(ends), y1=y, y2=y, stroke=INK)
        if row.goal.bound:
            self.add("circle", cx=self.x(row.advantage(row.goal.bound)), cy=y, r=3.5, fill="white",
                     stroke=INK)
        self.add("text", f"{number(advantage)}x", x=RIGHT + 12, y=y + 4)


def svg(results: Results) -> str | None:
    """None if nothing was compared with RabbitMQ."""
    rows = [row for row in standings(results, OURS) if row.goal.base == REFERENCE and row.scores]
    if not rows:
        return None
    root = Plot(rows).root
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"

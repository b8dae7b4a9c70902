// The page of a history.

const AGAINST_ANCHOR = { format: formatChange, minSpan: 1.06, title: "Change from the first anchor" };
const AGAINST_BASELINE = { format: (ratio) => `${threeDigits(ratio)}×`, minSpan: MIN_SPAN, title: "Ratio" };

const alertMarks = (row) => row.alerts.map(({ span, word, ratio }) => ({ span, word, ratio, sign: ratio ? "▲" : "!" }));
const withAxis = (picture) => html("div", { class: "with-axis" }, picture);

function alertsPanel(row) {
  const entries = row.alerts.map((alert) =>
    html(
      "div",
      { class: "step" },
      html("p", {}, word(alert.word), " ", html("b", {}, alert.is_open ? "Open" : "Closed"), ` · ${runs[alert.span[1]].date} · It ${alert.text}`),
      alert.ranges.length && html("p", {}, "Within ", alert.ranges.map((range, n) => [n && ", ", html("code", {}, range)])),
      alert.commands.map(copyLine),
    ),
  );
  return entries.length && widePanel("Alerts, the latest first", entries.reverse());
}

function runsPanel(row) {
  const lines = row.points.map((point, i) => [
    [runs[i].created, small(row.anchors.includes(i) ? "anchored" : row.failures[i])],
    [html("code", {}, runs[i].commit.slice(0, 12)), runs[i].dirty && small("with changes")],
    runs[i].compiler,
    runs[i].on,
    isTime(point) ? [formatChange(point), small(row.intervals[i].map(formatChange).join(" to "))] : (point ?? "left out"),
    [formatMs(row.times[i]), row.busy.includes(i) && small("machine busy")],
  ]);
  return widePanel("Runs, the latest first", plainTable(["Run", "Commit", "Compiler", "Machine", "Change", "Time"], lines.reverse(), 4));
}

showCases({
  wordOf: (row) => row.outcome,
  views: {
    "Time": [
      wordColumn("Standing", (row) => row.outcome),
      {
        ...numberColumn("Change", (row) => row.change),
        cell: (row) => row.change && [html("b", {}, formatChange(row.change)), small("from the first anchor")],
      },
      { title: "Runs, the oldest first", style: "plot course-plot", cell: (row) => trendPlot(row, alertMarks(row), false, AGAINST_ANCHOR) },
      numberColumn("Alerts", (row) => row.alerts.length, formatCount),
      numberColumn("Last timed", (row) => row.latest_ms, formatMs),
    ],
    "Other figures": [
      wordColumn("Standing", (row) => row.outcome),
      optional(numberColumn("Peak memory", (row) => row.peak_memory_bytes, formatBytes)),
      optional(numberColumn("Module", (row) => row.module_bytes, formatBytes)),
      optional(numberColumn("Compile CPU", (row) => row.compile_cpu_s, formatSeconds)),
    ],
  },
  why: (row) => row.reason || row.ratios.join("; "),
  panels(row) {
    const picture = trendPlot(row, alertMarks(row), true, AGAINST_ANCHOR);
    return [
      commandsPanel({ id: row.id, command: row.accept[1] }, "Anchor it anew"),
      reasonPanel(row.reason),
      picture && widePanel(AGAINST_ANCHOR.title, withAxis(picture)),
      alertsPanel(row),
      Object.entries(row.baselines).map(([name, series], i) =>
        widePanel(`Time over that of ${name}`, html("p", {}, `When last timed: ${row.ratios[i]}`), withAxis(trendPlot(series, [], true, AGAINST_BASELINE))),
      ),
      runsPanel(row),
    ];
  },
  legend:
    "Each dot is a run's time over the first anchor's, and its bar is the interval. A dashed line is a new anchor. " +
    "▲ marks a slowdown's alert and ! any other, and the band under one is its range. ✕ is a failure, and a gap is a run without a ratio.",
});

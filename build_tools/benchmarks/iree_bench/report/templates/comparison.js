// The page of a comparison.

const AXIS_TICKS = { "−50%": 0.5, "−10%": 0.9, "0": 1, "+10%": 1.1, "+100%": 2 };
const AXIS_END = 2.6;

// All rows share one axis. It is stretched near zero, so that 1% and 100% can both be read.
function ratioPosition(ratio) {
  const stretch = (value) => Math.asinh(Math.log(value) / 0.02);
  return 0.5 + 0.5 * Math.max(-1, Math.min(1, stretch(ratio) / stretch(AXIS_END)));
}
const ratioX = (ratio) => percent(ratioPosition(ratio));
const formatInterval = known((interval) => interval.map(formatChange).join(" to "));
const formatThreshold = known((share) => `${Number((share * 100).toPrecision(6))}%`);

function intervalPlot(row) {
  if (!row.interval) return null;
  const limit = 1 + row.threshold;
  const width = percent(ratioPosition(limit) - ratioPosition(1 / limit));
  const description = `${formatInterval(row.interval)}, against a threshold of ${formatThreshold(row.threshold)}`;
  const picture = plot(
    26,
    description,
    svg("title", {}, description),
    Object.values(AXIS_TICKS).map((ratio) => vertical("grid", ratioX(ratio))),
    svg("rect", { class: "band", x: ratioX(1 / limit), width, height: "100%", rx: 2 }),
    vertical("zero", "50%"),
    svg("line", { class: "interval", x1: ratioX(row.interval[0]), x2: ratioX(row.interval[1]), y1: 13, y2: 13 }),
    svg("circle", { class: "estimate", cx: ratioX(row.ratio), cy: 13, r: 4.5 }),
  );
  return fill(picture, { "data-word": row.verdict }, []);
}

function figureRatio(figure, row) {
  const [base, now] = [figure.of(row.base_static), figure.of(row.new_static)];
  if (base == null || now == null) return null;
  return base === now ? 1 : now / base;
}
const formatFigureChange = (ratio) => (ratio === 1 ? html("span", { class: "muted" }, "same") : formatChange(ratio));

const changeColumn = (figure) => ({
  title: figure.title,
  style: "number",
  key: (row) => figureRatio(figure, row),
  cell: (row) => [formatFigureChange(figureRatio(figure, row)), small(figure.format(figure.of(row.new_static)))],
});

function samplesPanel(row) {
  if (!row.base_samples_ms.length || !row.new_samples_ms.length) return null;
  const facts = [
    `${formatChange(row.ratio)} (${formatInterval(row.interval)})`,
    `threshold ${formatThreshold(row.threshold)}`,
    row.method === "shared core" ? "CPU times on a shared core" : row.method,
    row.seconds && `measured for ${formatSeconds(row.seconds)}`,
  ];
  const picture = samplesPlot({ Base: row.base_samples_ms, New: row.new_samples_ms });
  return panel("Samples", html("p", {}, facts.filter(Boolean).join(" · ")), picture);
}

function modulePanel(row) {
  if (!row.base_static && !row.new_static) return null;
  const lines = MODULE_FIGURES.map((figure) => [
    figure.title,
    figure.format(figure.of(row.base_static)),
    figure.format(figure.of(row.new_static)),
    formatFigureChange(figureRatio(figure, row)),
  ]);
  const caution = small("Compile times are as the builds recorded them, perhaps in a cache or on another machine.");
  return panel("Module", plainTable(["", "Base", "New", "Change"], lines), caution);
}

// A figure that was measured for a gate has an interval.
function metricsPanel(row) {
  const lines = [
    ["Peak memory", row.memory, formatBytes],
    ["Peak device memory", row.device_memory, formatBytes],
    ["Compile CPU time", row.compile_time, formatSeconds],
  ]
    .filter(([, metric]) => metric)
    .map(([title, { base, new: now, interval }, format]) => [
      title,
      format(base),
      format(now),
      [formatFigureChange(now / base), small(formatInterval(interval))],
    ]);
  return lines.length && panel("Also measured", plainTable(["", "Base", "New", "Change"], lines));
}

const remarksOf = (row) => (Object.hasOwn(data.remarks, row.id) ? data.remarks[row.id] : []);

function whyOf(row) {
  const [worst] = row.dispatches;
  if (worst) return `${Math.round(worst.share * 100)}% of it is ${worst.name}`;
  return row.reason || remarksOf(row).join(" ");
}

function dispatchesPanel(row) {
  const lines = row.dispatches.map((dispatch) => [
    html("code", {}, dispatch.name),
    formatMs(dispatch.base_ms),
    formatMs(dispatch.new_ms),
    formatShare(dispatch.share),
  ]);
  return lines.length && widePanel("Where the slowdown is", plainTable(["Dispatch", "Base", "New", "Share"], lines));
}

const verdictColumn = wordColumn(
  "Verdict",
  (row) => row.verdict,
  (row) => (row.verdict === "inconclusive" && !row.method ? "not timed here" : ""),
);

showCases({
  wordOf: (row) => row.verdict,
  views: {
    "Time": [
      verdictColumn,
      {
        title: "Change",
        style: "number",
        key: (row) => (row.method ? row.ratio : null),
        cell: (row) => row.method && [html("b", {}, formatChange(row.ratio)), small(formatInterval(row.interval))],
      },
      {
        title: "",
        style: "plot",
        cell: intervalPlot,
        axis: plot(16, "Interval", Object.entries(AXIS_TICKS).map(([text, ratio]) => label(text, ratioX(ratio), 11))),
      },
      numberColumn("Base", (row) => row.base_ms, formatMs),
      numberColumn("New", (row) => row.new_ms, formatMs),
    ],
    "Module changes": [verdictColumn, ...MODULE_FIGURES.map(changeColumn)],
    "Module figures": [verdictColumn, ...moduleColumns((row) => row.new_static ?? row.base_static)],
  },
  why: whyOf,
  panels: (row) => [
    reasonPanel(row.reason),
    remarksPanel(remarksOf(row)),
    dispatchesPanel(row),
    samplesPanel(row),
    metricsPanel(row),
    modulePanel(row),
  ],
  legend:
    "The dot is the change in time, the line its interval, and the shaded band the threshold. " +
    "An interval that crosses the band's edge is inconclusive. The axis is stretched near zero.",
});

// The page of a comparison.

const AXIS_TICKS = { "−50%": 0.5, "−10%": 0.9, "0": 1, "+10%": 1.1, "+100%": 2 };
const AXIS_END = 2.6;

// All rows share one axis. It is stretched near zero, so that 1% and 100% can both be read.
function ratioPosition(ratio) {
  const stretch = (value) => Math.asinh(Math.log(value) / 0.02);
  return 0.5 + 0.5 * Math.max(-1, Math.min(1, stretch(ratio) / stretch(AXIS_END)));
}
const ratioX = (ratio) => percent(ratioPosition(ratio));
// As in the other reports: the ends of so wide an interval say nothing.
const isVague = ([low, high]) => high > 100 * low;
const formatInterval = known(([low, high]) => {
  if (isVague([low, high])) return "too few samples";
  // Both ends get one unit.
  return `${low < 10 && high >= 10 ? `${low.toFixed(1)}×` : formatChange(low)} to ${formatChange(high)}`;
});
const formatThreshold = known((share) => `${Number((share * 100).toPrecision(6))}%`);

function intervalPlot(row) {
  if (!row.interval) return null;
  const band = (style, limit) =>
    svg("rect", { class: style, x: ratioX(1 / limit), width: percent(ratioPosition(limit) - ratioPosition(1 / limit)), height: "100%", rx: 2 });
  const description = `${formatInterval(row.interval)}, against a threshold of ${formatThreshold(row.threshold)}`;
  const picture = plot(
    26,
    description,
    svg("title", {}, description),
    Object.values(AXIS_TICKS).map((ratio) => vertical("grid", ratioX(ratio))),
    band("margin", 1 + row.threshold + data.margin),
    band("band", 1 + row.threshold),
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
  optional: true,
  key: (row) => figureRatio(figure, row),
  cell: (row) => [formatFigureChange(figureRatio(figure, row)), small(figure.format(figure.of(row.new_static)))],
});

// The row's times are not the medians of the samples, and a reader would look for them there.
const PAIRED = "The row's base time is the median of its samples. The change comes from the pairs, and the new time from those two.";
const ABOUT_SAMPLES = {
  "shared core":
    "Both sides ran at once on one core. So the samples are CPU times under that load, and give only the change. " +
    "The row's base time is from a launch by itself, and its new time is that with the change.",
  "separate runs": "The row's times are the geometric means of these samples.",
  "taking turns": PAIRED,
  "alternating": PAIRED,
};

function samplesPanel(row) {
  if (!row.base_samples_ms.length || !row.new_samples_ms.length) return null;
  const facts = [
    `${formatChange(row.ratio)} (${formatInterval(row.interval)})`,
    `threshold ${formatThreshold(row.threshold)}`,
    row.method,
    row.seconds && `measured for ${formatSeconds(row.seconds)}`,
  ];
  const picture = samplesPlot({ Base: row.base_samples_ms, New: row.new_samples_ms });
  return panel("Samples", html("p", {}, facts.filter(Boolean).join(" · ")), picture, small(ABOUT_SAMPLES[row.method]));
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

function whyOf(row) {
  const [worst] = row.dispatches;
  if (worst) return `${Math.round(worst.share * 100)}% of it is ${worst.layers[0] ?? worst.name}`;
  return row.reason || row.remarks.join(" ");
}

function dispatchesPanel(row) {
  const lines = row.dispatches.map((dispatch) => [
    [html("code", {}, dispatch.name), small(dispatch.base_name && `was ${dispatch.base_name}`), small(dispatch.layers.join(", "))],
    dispatch.base_ms ? formatMs(dispatch.base_ms) : "new",
    formatMs(dispatch.new_ms),
    formatShare(dispatch.share),
  ]);
  return lines.length && widePanel("Where the slowdown is", plainTable(["Dispatch", "Base", "New", "Share"], lines));
}

const verdictColumn = wordColumn(
  "Verdict",
  (row) => row.verdict,
  (row) => row.unjudged || (row.lost && "coverage lost"),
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
    commandsPanel(row, "Compare again", row.next),
    reasonPanel(row.reason),
    remarksPanel(row.remarks),
    dispatchesPanel(row),
    samplesPanel(row),
    metricsPanel(row),
    modulePanel(row),
  ],
  legend:
    "The dot is the change in time, the line its interval, and the darker band the threshold. " +
    "A time has regressed or improved when its whole interval is past that band. " +
    `It is unchanged when the whole interval is inside the lighter band, which is ${data.margin * 100} point wider. ` +
    "Otherwise it is inconclusive. The axis is stretched near zero.",
});

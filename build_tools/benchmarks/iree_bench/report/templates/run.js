// The page of one run.

// The plot in each row reaches this far to either side of the median.
const SPREAD_REACH = 0.25;

const perSecond = (row) => (row.throughput && row.samples_ms.length ? (row.throughput.count * 1000) / median(row.samples_ms) : null);
const formatError = known((error) => (error ? error.toExponential(1) : "0"));

// The standard deviation, as a share of the mean.
function spread(samples) {
  if (samples.length < 2) return null;
  const mean = sum(samples) / samples.length;
  return Math.sqrt(sum(samples.map((ms) => (ms - mean) ** 2)) / (samples.length - 1)) / mean;
}

function spreadPlot(row) {
  const samples = row.samples_ms;
  if (!samples.length) return null;
  const middle = median(samples);
  const x = (ms) => percent(0.5 + 0.5 * Math.max(-1, Math.min(1, (ms / middle - 1) / SPREAD_REACH)));
  return plot(
    26,
    `Samples from ${extent(samples).map(formatMs).join(" to ")}`,
    [vertical("grid", "10%"), vertical("zero", "50%"), vertical("grid", "90%")],
    samples.map((ms) => svg("circle", { class: "sample", cx: x(ms), cy: 13, r: 3.5 })),
  );
}

function errorOf({ verification: check }) {
  return check?.unchecked ? null : (check?.relative_error ?? check?.largest_error);
}

function factsPanel(row) {
  const check = row.verification;
  const lines = [
    ["Runtime", row.settings],
    ["Inputs", row.inputs.join(", ")],
    ["Outputs", check && (check.unchecked ? "unchecked" : `${check.passed ? "match" : "differ from"} ${check.origin}`)],
    ["Error", formatError(errorOf(row))],
    ["The reference's own noise", formatError(check?.noise)],
    ["Tolerance", !check?.unchecked && formatError(check?.tolerance)],
    ["Largest difference", formatError(check?.largest_error)],
    ...Object.entries(check?.scores ?? {}).map(([name, score]) => [name, score.toPrecision(5)]),
    ["Single calls", Object.entries(row.latency_ms ?? {}).map(([name, ms]) => `${name} ${formatMs(ms)}`).join(", ")],
    ["Start-up", formatMs(row.startup_ms)],
    ["Compile", formatMs(row.compile_ms)],
    ["Peak memory", formatBytes(row.peak_memory_bytes)],
    ["Peak device memory", formatBytes(row.peak_device_bytes)],
    ["Iterations in a sample", row.iterations && formatCount(row.iterations)],
    ["Cores", row.cores.join(", ")],
    ...Object.entries(row.conditions).map(([name, value]) => [name, formatCount(value)]),
  ].filter(([, value]) => value);
  return lines.length && panel("Measurement", plainTable(null, lines, 2));
}

function modulePanel(row) {
  const lines = MODULE_FIGURES.map(({ title, of, format }) => [title, format(of(row.static))]);
  return row.static && panel("Module", plainTable(null, lines));
}

function dispatchesPanel(row) {
  const total = sum(Object.values(row.dispatches_ms));
  const lines = Object.entries(row.dispatches_ms)
    .sort(([, a], [, b]) => b - a)
    .map(([name, ms]) => [html("code", {}, name), formatMs(ms), formatShare(total ? ms / total : null)]);
  return lines.length && widePanel("Dispatches", plainTable(["Dispatch", "Time", "Share"], lines));
}

// Sorted by our time over theirs, so the first click puts the worst first.
function versusColumn(title, versusOf) {
  const factor = (ratio) => `${ratio.toFixed(ratio < 1.5 ? 2 : ratio < 100 ? 1 : 0)}×`;
  const cell = (row) => {
    if (!versusOf(row)) return null;
    const { ratio, interval: [low, high], name, id } = versusOf(row);
    if (low <= 1 && 1 <= high) return [html("span", { class: "muted" }, "no clear difference"), small(`from ${name || id}`)];
    const way = ratio < 1 ? "faster" : "slower";
    const text = `${factor(Math.max(ratio, 1 / ratio))} ${way}`;
    return [html("span", { class: "word", "data-word": row.status === "ok" ? way : "failed" }, text), small(`than ${name || id}`)];
  };
  return optional({ title, key: (row) => versusOf(row)?.ratio, style: "number", cell });
}

const plainColumn = versusColumn("Against plain", (row) => row.versus_plain);

// It gives way to the ratios, where a run has any.
const spreadColumn = {
  title: "",
  style: "plot",
  cell: spreadPlot,
  axis: plot(16, "Samples", label("−20%", "10%", 11), label("median", "50%", 11), label("+20%", "90%", 11)),
};

const formatRate = (rate) => (rate >= 99.95 ? formatCount(Math.round(rate)) : threeDigits(rate));
const percentileColumn = (name) => optional(numberColumn(name, (row) => row.latency_ms?.[name], formatMs));

const statusColumn = wordColumn(
  "Status",
  (row) => row.status,
  (row) => row.samples_ms.length && (row.status === "ok" ? row.timed === "process" && "whole process timed" : "wrong answer"),
);

showCases({
  wordOf: (row) => row.status,
  views: {
    "Time": [
      statusColumn,
      numberColumn("Median", (row) => median(row.samples_ms), formatMs),
      versusColumn("Against baseline", (row) => row.fastest),
      { ...plainColumn, cell: (row) => (row.identical ? [word("identical"), small("the same module")] : plainColumn.cell(row)) },
      numberColumn("Spread", (row) => spread(row.samples_ms), formatShare),
      ...(data.cases.some((row) => row.ratios.length) ? [] : [spreadColumn]),
      numberColumn("Memory", (row) => row.peak_memory_bytes, formatBytes),
      {
        ...numberColumn("Error", errorOf, formatError),
        cell: (row) => formatError(errorOf(row)) || (row.status === "ok" && small("unchecked")),
      },
    ],
    "Latency": [
      statusColumn,
      ...["p50", "p90", "p99"].map(percentileColumn),
      optional(numberColumn("Start-up", (row) => row.startup_ms, formatMs)),
      optional(numberColumn("Compile", (row) => row.compile_ms, formatMs)),
      optional({
        ...numberColumn("Throughput", perSecond),
        cell: (row) => perSecond(row) && [formatRate(perSecond(row)), small(`${row.throughput.unit}/s`)],
      }),
    ],
    "Module figures": [statusColumn, ...moduleColumns((row) => row.static)],
  },
  tag: (row) => row.tag,
  why: (row) => row.reason || [...(row.fastest?.notes ?? []), ...Object.values(row.caveats)].join(" "),
  panels: (row) => [
    commandsPanel(row, "Run it again"),
    reasonPanel(row.reason),
    remarksPanel(Object.values(row.caveats)),
    row.ratios.length && widePanel("Ratios, with their 95% intervals", row.ratios.map((text) => html("p", {}, text))),
    row.ranking && widePanel("Runtimes", html("p", {}, row.ranking)),
    row.samples_ms.length && widePanel("Samples", samplesPlot({ "Time of a call": row.samples_ms })),
    factsPanel(row),
    modulePanel(row),
    dispatchesPanel(row),
  ],
  legend:
    "A sample is one launch, drawn as a dot. Spread is the standard deviation over the mean. " +
    "Of several baselines, the fastest is shown. " +
    "Error is the largest difference from the reference outputs. " +
    "p50, p90 and p99 are percentiles of single calls, shown where there were enough calls.",
});

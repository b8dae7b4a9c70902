// The page of one run.

// The plot in each row reaches this far to either side of the median.
const SPREAD_REACH = 0.25;

const samplesOf = (row) => row.samples_ms;
const ratiosOf = (row) => data.ratios[row.id] ?? [];
const perSecond = (row) => (row.throughput && row.samples_ms.length ? (row.throughput.count * 1000) / median(row.samples_ms) : null);
const formatError = known((error) => (error ? error.toExponential(1) : "0"));

// The standard deviation, as a share of the mean.
function spread(samples) {
  if (samples.length < 2) return null;
  const mean = sum(samples) / samples.length;
  return Math.sqrt(sum(samples.map((ms) => (ms - mean) ** 2)) / (samples.length - 1)) / mean;
}

function spreadPlot(row) {
  const samples = samplesOf(row);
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

function factsPanel(row) {
  const check = row.verification;
  const lines = [
    ["Runtime", row.settings],
    ["Inputs", row.inputs.join(", ")],
    ["Outputs", check && `${check.passed ? "match" : "differ from"} ${check.origin}`],
    ["Largest error", formatError(check?.largest_error)],
    ["Tolerance", formatError(check?.tolerance)],
    ...Object.entries(check?.scores ?? {}).map(([name, score]) => [name, score.toPrecision(5)]),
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
      numberColumn("Median", (row) => median(samplesOf(row)), formatMs),
      numberColumn("Spread", (row) => spread(samplesOf(row)), formatShare),
      {
        title: "",
        style: "plot",
        cell: spreadPlot,
        axis: plot(16, "Samples", label("−20%", "10%", 11), label("median", "50%", 11), label("+20%", "90%", 11)),
      },
      numberColumn("Memory", (row) => row.peak_memory_bytes, formatBytes),
      {
        ...numberColumn("Error", (row) => row.verification?.largest_error, formatError),
        cell: (row) => formatError(row.verification?.largest_error) || (row.status === "ok" && row.engine === "iree" && small("unchecked")),
      },
    ],
    "Deployment": [
      statusColumn,
      ...["p50", "p90", "p99"].map((name) => numberColumn(name, (row) => row.latency_ms?.[name], formatMs)),
      numberColumn("Start-up", (row) => row.startup_ms, formatMs),
      numberColumn("Memory", (row) => row.peak_memory_bytes, formatBytes),
      {
        ...numberColumn("Throughput", perSecond),
        cell: (row) => perSecond(row) && `${threeDigits(perSecond(row))} ${row.throughput.unit}/s`,
      },
    ],
    "Module figures": [statusColumn, ...moduleColumns((row) => row.static)],
  },
  why: (row) => row.reason || [ratiosOf(row).join("; "), ...Object.values(row.caveats)].filter(Boolean).join(". "),
  panels: (row) => [
    reasonPanel(row.reason),
    remarksPanel([...ratiosOf(row), ...Object.values(row.caveats)]),
    row.samples_ms.length && widePanel("Samples", samplesPlot({ Launches: row.samples_ms })),
    factsPanel(row),
    modulePanel(row),
    dispatchesPanel(row),
  ],
  legend:
    "Each dot is one launch. Spread is the standard deviation over the mean. " +
    "Error is the largest difference from the reference outputs.",
});

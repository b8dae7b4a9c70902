// The page of many runs.

const TIMES = { format: formatMs, minSpan: MIN_SPAN, title: "Time" };

const stepRatio = (step) => step.after_ms / step.before_ms;
const stepsOf = (row) => (row.recent ? [...row.steps, row.recent] : row.steps);
const stepWord = (row, step) => (step === row.recent ? "maybe " : "") + (stepRatio(step) > 1 ? "slower" : "faster");
const stepSign = (row, step) => (step === row.recent ? "?" : stepRatio(step) > 1 ? "▲" : "▼");
const stepMarks = (row) => stepsOf(row).map((step) => ({ span: step.span, word: stepWord(row, step), sign: stepSign(row, step), ratio: stepRatio(step) }));
const machineName = (machine) => html("span", { class: "machine", ...machineTone(machine) }, data.machines[machine] || "unknown");

function stepsPanel(row) {
  const entries = stepsOf(row).map((step, i) => {
    const { ranges, remarks, commands } = row.suspects[i];
    const dates = new Set(step.span.map((position) => runs[position].date).filter(Boolean));
    const facts = [
      `${formatMs(step.before_ms)} → ${formatMs(step.after_ms)}`,
      [...dates].join(" to "),
      step === row.recent && "too few runs to be sure",
    ];
    return html(
      "div",
      { class: "step" },
      html("p", {}, word(stepWord(row, step)), " ", html("b", {}, formatChange(stepRatio(step))), facts.map((fact) => fact && ` · ${fact}`)),
      html("p", {}, "Within ", ranges.map((range, n) => [n && ", ", html("code", {}, range)])),
      remarks.map((text) => html("p", { class: "muted" }, text)),
      commands.map(copyLine),
    );
  });
  return entries.length && widePanel("Steps", entries);
}

function runsPanel(row) {
  const lines = row.points.map((point, i) => [
    [runs[i].name, small(row.failures[i])],
    runs[i].created,
    [html("code", {}, runs[i].commit.slice(0, 12)), runs[i].dirty && small("with changes")],
    runs[i].compiler,
    ...(machines.length > 1 ? [machineName(runs[i].machine)] : []),
    isTime(point) ? formatMs(point) : (point ?? "missing"),
  ]);
  const headings = ["File", "Measured", "Commit", "Compiler", ...(machines.length > 1 ? ["Machine"] : []), "Median"];
  return widePanel("Runs, the latest first", plainTable(headings, lines.reverse(), headings.length - 1));
}

// For a case that has moved, where its latest step that way lies.
function whyOf(row) {
  const i = stepsOf(row).findLastIndex((step) => stepWord(row, step) === row.outcome);
  return row.reason || (i < 0 ? row.ratios.join("; ") : row.suspects[i].ranges.join(", "));
}

const CHANGE_FROM = { "slower": "from its best", "faster": "from the start" };

if (machines.length > 1) byId("cases").before(html("p", { class: "machines" }, machines.map(machineName)));
showCases({
  wordOf: (row) => row.outcome,
  views: {
    "Time": [
      wordColumn("Trend", (row) => row.outcome),
      {
        ...numberColumn("Change", (row) => row.change),
        cell: (row) => row.change && [html("b", {}, formatChange(row.change)), small(CHANGE_FROM[row.outcome] ?? "just now")],
      },
      { title: "Runs, the oldest first", style: "plot course-plot", cell: (row) => trendPlot(row, stepMarks(row), false, TIMES) },
      numberColumn("Steps", (row) => row.steps.length, formatCount),
      numberColumn("Latest", (row) => row.latest_ms, formatMs),
    ],
  },
  why: whyOf,
  panels(row) {
    const picture = trendPlot(row, stepMarks(row), true, TIMES);
    return [
      commandsPanel(row, "Run it again"),
      reasonPanel(row.reason),
      picture && widePanel("Median of each run", html("div", { class: "with-axis" }, picture)),
      stepsPanel(row),
      row.ratios.length && widePanel("In the latest run", row.ratios.map((text) => html("p", {}, text))),
      runsPanel(row),
    ];
  },
  legend:
    "Each dot is a run's median. ▲ and ▼ mark steps, and the band under one is the range in which it lies. " +
    "? marks a change in only the last run or two, and ✕ a failure. A gap is a run that did not time the case.",
});

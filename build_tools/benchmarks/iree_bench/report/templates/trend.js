// The page of many runs.

// The vertical axis spans at least this ratio, so that a quiet case looks quiet.
const MIN_SPAN = 1.3;

const { runs } = data;
const isTime = (point) => typeof point === "number";
const stepRatio = (step) => (step ? step.after_ms / step.before_ms : null);
const stepWord = (step) => (stepRatio(step) > 1 ? "slower" : "faster");
const runName = (position) => runs[position].commit.slice(0, 10) || runs[position].name;
const runDate = (position) => runs[position].created.slice(0, 10);
const runShare = (position) => (position + 0.5) / runs.length;
const lastStep = (row) => row.steps.at(-1);
const machineChanges = [...runs.keys()].filter((i) => i && runs[i].machine !== runs[i - 1].machine);

function trendPlot(row, withAxes) {
  const times = row.points.filter(isTime);
  const failures = Object.keys(row.failures).map(Number);
  if (!times.length && !failures.length) return null;
  const [least, most] = extent(times.length ? times : [1]);
  const [centre, span] = [Math.sqrt(least * most), Math.log(Math.max(MIN_SPAN, most / least)) * 1.25];
  const y = (ms) => 0.5 - Math.log(ms / centre) / span;

  let [course, dots] = ["", ""];
  row.points.forEach((point, i) => {
    if (!isTime(point)) return;
    const place = `${(runShare(i) * 100).toFixed(2)} ${(y(point) * 100).toFixed(2)}`;
    const joined = isTime(row.points[i - 1]) && runs[i].machine === runs[i - 1].machine;
    course += (joined ? "L" : "M") + place;
    dots += `M${place}h0`;
  });
  const before = (position) => percent(runShare(position - 0.5));
  const sign = (text, x, height) => fill(label(text, x, height), { class: "sign" }, []);
  const stepMark = (step) => {
    const text = (stepRatio(step) > 1 ? "▲" : "▼") + (withAxes ? ` ${formatChange(stepRatio(step))}` : "");
    const x = before(step.first_after);
    return svg("g", { "data-word": stepWord(step) }, vertical("step", x, 6), sign(text, x, withAxes ? 0 : 5));
  };
  const level = (ms) => [
    svg("line", { class: "grid", x1: 0, x2: "100%", y1: percent(y(ms)), y2: percent(y(ms)) }),
    fill(label(formatMs(ms), -8, percent(y(ms)), "end"), { dy: 4 }, []),
  ];
  const ends = [[0, "0%", "start"], [runs.length - 1, "100%", "end"]];
  return plot(
    withAxes ? 170 : 44,
    `Time over ${runs.length} runs. Steps: ${row.steps.map(stepRatio).map(formatChange).join(", ") || "none"}`,
    withAxes && times.length && [-0.4, 0, 0.4].flatMap((share) => level(centre * Math.exp(share * span))),
    withAxes && ends.map(([i, x, anchor]) => label(runDate(i) || runName(i), x, 186, anchor)),
    machineChanges.map((i) => vertical("machine-change", before(i))),
    row.steps.map(stepMark),
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("path", { class: "course", d: course }),
      svg("path", { class: "runs", d: dots }),
    ),
    svg("g", { "data-word": "failed" }, failures.map((i) => sign("✕", percent(runShare(i)), "100%"))),
  );
}

function stepsPanel(row) {
  const lines = row.steps.map((step) => [
    word(stepWord(step)),
    html("code", {}, `${runName(step.last_before)}..${runName(step.first_after)}`),
    runDate(step.first_after),
    formatMs(step.before_ms),
    formatMs(step.after_ms),
    formatChange(stepRatio(step)),
  ]);
  return lines.length && widePanel("Steps", plainTable(["", "Between", "Seen", "Before", "After", "Change"], lines, 3));
}

function runsPanel(row) {
  const lines = row.points.map((point, i) => [
    [runs[i].name, small(row.failures[i])],
    runs[i].created,
    html("code", {}, runs[i].commit.slice(0, 10)),
    data.machines[runs[i].machine],
    isTime(point) ? formatMs(point) : (point ?? "missing"),
  ]);
  return widePanel("Runs, the latest first", plainTable(["File", "Date", "Commit", "Machine", "Median"], lines.reverse(), 4));
}

showCases({
  wordOf: (row) => row.outcome,
  views: {
    "Time": [
      wordColumn("Trend", (row) => row.outcome),
      {
        title: "Last step",
        style: "number",
        key: (row) => stepRatio(lastStep(row)),
        cell: (row) =>
          lastStep(row) && [html("b", {}, formatChange(stepRatio(lastStep(row)))), small(`at ${runName(lastStep(row).first_after)}`)],
      },
      { title: "Runs, the oldest first", style: "plot course-plot", cell: (row) => trendPlot(row, false) },
      numberColumn("Steps", (row) => row.steps.length, formatCount),
      numberColumn("Latest", (row) => row.points.findLast(isTime), formatMs),
    ],
  },
  why: (row) => row.reason,
  panels(row) {
    const picture = trendPlot(row, true);
    return [
      reasonPanel(row.reason),
      picture && widePanel("Median of each run", html("div", { class: "with-axis" }, picture)),
      stepsPanel(row),
      runsPanel(row),
    ];
  },
  legend:
    "Each dot is a run's median. ▲ and ▼ mark steps, ✕ a failure, and a dotted line a change of machine. " +
    "A gap is a run that did not time the case.",
});

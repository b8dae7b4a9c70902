// A case's figure over the runs: a line for each machine, and a band for the range of each mark.

// The vertical axis spans at least this ratio, so that a quiet case looks quiet.
const MIN_SPAN = 1.3;
const MACHINE_COLOURS = 4;

const { runs } = data;
const machines = Object.keys(data.machines).map(Number);
const machineTone = (machine) => ({ "data-machine": machine % MACHINE_COLOURS });
const isTime = (point) => typeof point === "number";
const runShare = (position) => (position + 0.5) / runs.length;

// The line breaks where this machine ran without timing the case.
function machineCourse(row, machine, y) {
  let [course, dots, joined] = ["", "", false];
  row.points.forEach((point, i) => {
    if (runs[i].machine !== machine) return;
    if (isTime(point)) {
      const place = `${(runShare(i) * 100).toFixed(2)} ${(y(point) * 100).toFixed(2)}`;
      course += (joined ? "L" : "M") + place;
      dots += `M${place}h0`;
    }
    joined = isTime(point);
  });
  return dots && svg("g", machineTone(machine), svg("path", { class: "course", d: course }), svg("path", { class: "runs", d: dots }));
}

// An interval that leaves the plot is cut off there, so that one noisy run cannot flatten the rest.
function intervalBars(row, y) {
  const height = (ratio) => (Math.min(1, Math.max(0, y(ratio))) * 100).toFixed(2);
  const bars = row.intervals.map((ends, i) => (ends ? `M${(runShare(i) * 100).toFixed(2)} ${height(ends[0])}V${height(ends[1])}` : ""));
  return svg("path", { class: "bars", d: bars.join("") });
}

// A row has `points`, and may have `failures`, `intervals` and `anchors`. A mark is { span, word, sign, ratio }.
function trendPlot(row, marks, withAxes, { format, minSpan, title }) {
  const times = row.points.filter(isTime);
  const failures = Object.keys(row.failures ?? {}).map(Number);
  if (!times.length && !failures.length) return null;
  const [least, most] = extent(times.length ? times : [1]);
  const [centre, span] = [Math.sqrt(least * most), Math.log(Math.max(minSpan, most / least)) * 1.25];
  const y = (ms) => 0.5 - Math.log(ms / centre) / span;

  const sign = (text, x, height) => fill(label(text, x, height), { class: "sign" }, []);
  const stepMark = (step) => {
    const [from, to] = step.span.map(runShare);
    return svg(
      "g",
      { "data-word": step.word },
      svg("rect", { class: "range", x: percent(from), width: percent(to - from), height: "100%" }),
      sign(step.sign + (withAxes ? ` ${formatChange(step.ratio)}` : ""), percent((from + to) / 2), withAxes ? -4 : 5),
    );
  };
  const level = (ms) => [
    svg("line", { class: "grid", x1: 0, x2: "100%", y1: percent(y(ms)), y2: percent(y(ms)) }),
    fill(label(format(ms), -8, percent(y(ms)), "end"), { dy: 4 }, []),
  ];
  const ends = [[runs[0], "0%", "start"], [runs.at(-1), "100%", "end"]];
  return plot(
    withAxes ? 170 : 44,
    `${title} over ${runs.length} runs. Steps: ${marks.map((step) => formatChange(step.ratio) || step.word).join(", ") || "none"}`,
    withAxes && times.length && [-0.4, 0, 0.4].flatMap((share) => level(centre * Math.exp(share * span))),
    withAxes && ends.map(([run, x, anchor]) => label(run.date || run.name, x, 186, anchor)),
    marks.map(stepMark),
    row.anchors?.map((i) => vertical("anchor", percent(runShare(i)))),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, row.intervals && intervalBars(row, y), machines.map((machine) => machineCourse(row, machine, y))),
    svg("g", { "data-word": "failed" }, failures.map((i) => sign("✕", percent(runShare(i)), "100%"))),
  );
}

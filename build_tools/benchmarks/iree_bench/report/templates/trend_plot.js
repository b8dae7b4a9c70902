// A case's time over the runs: a line for each machine, and a band for the range of each step.

// The vertical axis spans at least this ratio, so that a quiet case looks quiet.
const MIN_SPAN = 1.3;
const MACHINE_COLOURS = 4;

const { runs } = data;
const machines = Object.keys(data.machines).map(Number);
const machineTone = (machine) => ({ "data-machine": machine % MACHINE_COLOURS });
const isTime = (point) => typeof point === "number";
const stepRatio = (step) => step.after_ms / step.before_ms;
const stepsOf = (row) => (row.recent ? [...row.steps, row.recent] : row.steps);
const stepWord = (row, step) => (step === row.recent ? "maybe " : "") + (stepRatio(step) > 1 ? "slower" : "faster");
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

function trendPlot(row, withAxes) {
  const times = row.points.filter(isTime);
  const failures = Object.keys(row.failures).map(Number);
  if (!times.length && !failures.length) return null;
  const [least, most] = extent(times.length ? times : [1]);
  const [centre, span] = [Math.sqrt(least * most), Math.log(Math.max(MIN_SPAN, most / least)) * 1.25];
  const y = (ms) => 0.5 - Math.log(ms / centre) / span;

  const sign = (text, x, height) => fill(label(text, x, height), { class: "sign" }, []);
  const stepMark = (step) => {
    const [from, to] = step.span.map(runShare);
    const arrow = step === row.recent ? "?" : stepRatio(step) > 1 ? "▲" : "▼";
    return svg(
      "g",
      { "data-word": stepWord(row, step) },
      svg("rect", { class: "range", x: percent(from), width: percent(to - from), height: "100%" }),
      sign(arrow + (withAxes ? ` ${formatChange(stepRatio(step))}` : ""), percent((from + to) / 2), withAxes ? -4 : 5),
    );
  };
  const level = (ms) => [
    svg("line", { class: "grid", x1: 0, x2: "100%", y1: percent(y(ms)), y2: percent(y(ms)) }),
    fill(label(formatMs(ms), -8, percent(y(ms)), "end"), { dy: 4 }, []),
  ];
  const ends = [[runs[0], "0%", "start"], [runs.at(-1), "100%", "end"]];
  return plot(
    withAxes ? 170 : 44,
    `Time over ${runs.length} runs. Steps: ${row.steps.map(stepRatio).map(formatChange).join(", ") || "none"}`,
    withAxes && times.length && [-0.4, 0, 0.4].flatMap((share) => level(centre * Math.exp(share * span))),
    withAxes && ends.map(([run, x, anchor]) => label(run.date || run.name, x, 186, anchor)),
    stepsOf(row).map(stepMark),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, machines.map((machine) => machineCourse(row, machine, y))),
    svg("g", { "data-word": "failed" }, failures.map((i) => sign("✕", percent(runShare(i)), "100%"))),
  );
}

// What the pages of a run and of a comparison both show: samples, and a module's figures.

const MODULE_FIGURES = [
  { title: "Size", of: (module) => module?.sizes.total, format: formatBytes },
  { title: "Host code", of: (module) => module?.sizes.host_code, format: formatBytes },
  { title: "Device code", of: (module) => module?.sizes.device_code, format: formatBytes },
  { title: "Constants", of: (module) => module?.sizes.constants, format: formatBytes },
  { title: "Dispatches", of: (module) => module?.dispatch_count, format: formatCount },
  { title: "Transient memory", of: (module) => module?.transient_bytes, format: formatBytes },
  { title: "Compile CPU time", of: (module) => module?.compile_cpu_s, format: formatSeconds },
];

const moduleColumns = (moduleOf) =>
  MODULE_FIGURES.map(({ title, of, format }) => optional(numberColumn(title, (row) => of(moduleOf(row)), format)));

// One strip of dots for each entry of `sides`, on one axis, with a bar at its median.
function samplesPlot(sides) {
  const STRIP = 54;
  const strips = Object.entries(sides);
  const [least, most] = extent(Object.values(sides).flat());
  const margin = Math.max((most - least) * 0.03, most * 0.01);
  const [low, high] = [Math.max(0, least - margin), most + margin];
  const x = (ms) => percent((ms - low) / (high - low));
  const bottom = strips.length * STRIP;
  const ticks = ["start", "middle", "end"].map((anchor, i) =>
    label(formatMs(low + ((high - low) * i) / 2), percent(i / 2), bottom + 14, anchor),
  );
  const caption = ([name, samples]) => `${name}: ${samples.length === 1 ? "1 sample" : `${samples.length} samples, and a bar at their median`}`;
  const drawn = strips.map((strip, i) => {
    const [top, samples] = [i * STRIP, strip[1]];
    // The golden ratio spreads neighbours evenly over the strip's height.
    const dot = (ms, n) => svg("circle", { class: "sample", cx: x(ms), cy: top + 24 + ((0.5 + n * 0.618) % 1) * 20, r: 3 });
    return [
      label(caption(strip), 0, top + 13, "start"),
      svg("line", { class: "grid", x1: 0, x2: "100%", y1: top + STRIP - 2, y2: top + STRIP - 2 }),
      ...samples.map(dot),
      vertical("median", x(median(samples)), top + 19, top + 49),
    ];
  });
  return plot(bottom + 18, strips.map(caption).join("; "), ...drawn, ticks);
}

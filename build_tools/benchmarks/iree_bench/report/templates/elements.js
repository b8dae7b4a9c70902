// Building blocks. A string always becomes a text node, so that names stay text.

const data = JSON.parse(document.getElementById("data").textContent);
// The words and commands that Python has for each case.
data.added?.forEach((fields, i) => Object.assign(data.cases[i], fields));

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(3)) if (child) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const small = (text) => text && html("small", {}, text);
const word = (text) => html("span", { class: "word", "data-word": text }, text);
const panel = (title, ...content) => html("section", {}, html("h2", {}, title), content);
const widePanel = (title, ...content) => fill(panel(title, content), { class: "wide" }, []);
const reasonPanel = (reason) => reason && widePanel("Reason", html("pre", {}, reason));
const remarksPanel = (remarks) => remarks.length && widePanel("Notes", remarks.map((text) => html("p", {}, text)));

// As copy_line in parts.html.j2.
function copyLine([purpose, text]) {
  const button = html("button", { type: "button", "aria-label": `Copy: ${purpose}`, "aria-live": "polite" }, "Copy");
  return html("div", { class: "copy" }, html("span", {}, purpose), html("code", {}, text), button);
}
const commandsPanel = (row, purpose, next = []) =>
  html("section", { class: "wide commands" }, [["Id", row.id], [purpose, row.command], ...next].map(copyLine));

// The first `textColumns` hold text, and the rest figures.
function plainTable(headings, rows, textColumns = 1) {
  const line = (tag, cells) =>
    html("tr", {}, cells.map((cell, i) => html(tag, i < textColumns ? {} : { class: "number" }, cell)));
  const table = html("table", { class: "plain" }, headings && line("th", headings), rows.map((row) => line("td", row)));
  return html("div", { class: "scroll" }, table);
}

// These write figures as the other reports do, and nothing for one that is not known.
const known = (format) => (value) => (value == null ? "" : format(value));
const formatCount = known((number) => number.toLocaleString("en"));
const formatSeconds = known((seconds) => `${seconds.toFixed(1)} s`);
const formatShare = known((share) => `${(share * 100).toFixed(1)}%`);
const threeDigits = (value) => (value >= 99.95 ? value.toFixed(0) : value.toPrecision(3));
const formatMs = known((ms) => {
  if (ms >= 999.5) return `${(ms / 1000).toFixed(2)} s`;
  return ms < 0.1 ? `${threeDigits(ms * 1000)} µs` : `${threeDigits(ms)} ms`;
});
const formatChange = known((ratio) => {
  if (ratio === Infinity) return "from 0";
  if (ratio >= 10) return `${formatCount(Math.round(ratio))}×`;
  return (ratio < 1 ? "−" : "+") + formatShare(Math.abs(ratio - 1));
});
const formatBytes = known((bytes) => {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return power ? `${(bytes / 1000 ** power).toFixed(1)} ${" kMGT"[power]}B` : `${bytes} B`;
});

const sum = (values) => values.reduce((total, value) => total + value, 0);
const extent = (values) => [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];

function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return sorted.length ? (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2 : null;
}

// Plots place things in percent, so that they fit any width without stretching their text.
const percent = (share) => `${(share * 100).toFixed(2)}%`;
const plot = (height, label, ...children) => svg("svg", { height, role: "img", "aria-label": label }, children);
const vertical = (style, x, y1 = 0, y2 = "100%") => svg("line", { class: style, x1: x, x2: x, y1, y2 });
const label = (text, x, y, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);

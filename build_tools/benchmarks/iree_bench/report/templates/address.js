// What the table shows is kept in the address, after the #, so that a link gives the same view.
// It is read from there alone, and so reloading, Back and Forward need nothing more.

// The state of every entry in the history that the page has seen.
const VISITED = true;

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return {
    filter: fields.get("filter") ?? "",
    only: fields.getAll("only"),
    view: fields.get("view") ?? "",
    sort: fields.get("sort") ?? "", // A column's title. With a leading "-", the largest is first.
    page: fields.get("page") ?? "",
    case: fields.getAll("case"),
  };
}

function writeAddress(changes, { replace = false } = {}) {
  const entries = Object.entries({ ...readAddress(), ...changes });
  const fields = entries.flatMap(([name, values]) => [values].flat().filter(Boolean).map((value) => [name, value]));
  const hash = new URLSearchParams(fields).toString().replaceAll("%2F", "/");
  history[replace ? "replaceState" : "pushState"](VISITED, "", `${location.href.split("#")[0]}#${hash}`);
}

const toggled = (values, value) => (values.includes(value) ? values.filter((other) => other !== value) : [...values, value]);

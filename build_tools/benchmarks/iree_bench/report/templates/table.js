// The table of cases: filtered, sorted, and drawn a page at a time, as the address says.
//
// A column is { title, cell(row), key(row), style, axis, rising, optional }. A first click sorts by
// `key`, the largest first unless `rising`; a second reverses that; a third restores the given
// order. An `optional` column is left out if no case has its key, and a view if it has no figures.

const PAGE_ROWS = 100;

const byId = (id) => document.getElementById(id);
const numberColumn = (title, key, format) => ({ title, key, cell: (row) => format(key(row)), style: "number" });
const optional = (column) => ({ ...column, optional: true });

function wordColumn(title, wordOf, remark = () => "") {
  const worstFirst = [...byId("counts").children].map((button) => button.dataset.word);
  const key = (row) => worstFirst.indexOf(wordOf(row));
  return { title, key, rising: true, cell: (row) => [word(wordOf(row)), small(remark(row))] };
}

function viewsWithFigures(views) {
  const hasFigures = (column) => !column.optional || data.cases.some((row) => column.key(row) != null);
  const all = Object.entries(views).map(([name, columns]) => [name, columns.filter(hasFigures)]);
  return new Map(all.filter(([, columns], i) => i === 0 || columns.length > 1));
}

function sorted(rows, column, sign) {
  const keyed = rows.map((row) => [column.key(row), row]);
  // A case without the figure comes last in either direction.
  keyed.sort(([a], [b]) => (a == null) - (b == null) || sign * ((a > b) - (a < b)));
  return keyed.map(([, row]) => row);
}

// `views` maps a name to its columns. `tag` and `why` give a label and a line for the row, and
// `panels` the rest.
function showCases({ wordOf, views, tag = () => "", why, panels, legend }) {
  const table = byId("cases");
  const nameColumn = { title: "Case", key: (row) => row.id, rising: true, style: "name" };
  const columnsOf = viewsWithFigures(views);
  const [firstView] = columnsOf.keys();
  const searchable = new Map(data.cases.map((row) => [row, `${row.id} ${tag(row)} ${row.reason} ${why(row)}`.toLowerCase()]));
  const ids = new Set(data.cases.map((row) => row.id));
  let columns, page, pages;

  // An address may come from another run's page, so what this one lacks is passed over.
  function draw() {
    const state = readAddress();
    const view = columnsOf.has(state.view) ? state.view : firstView;
    const only = state.only.filter((text) => [...byId("counts").children].some((button) => button.dataset.word === text));
    byId("search").value = state.filter;
    for (const button of byId("counts").children) button.ariaPressed = only.includes(button.dataset.word);
    for (const button of byId("views").children) button.ariaPressed = button.textContent === view;
    if (columns !== columnsOf.get(view)) {
      columns = columnsOf.get(view);
      table.tHead.replaceChildren(html("tr", {}, [nameColumn, ...columns].map(heading)));
    }

    const terms = state.filter.toLowerCase().split(/\s+/);
    let rows = data.cases.filter(
      (row) => (!only.length || only.includes(wordOf(row))) && terms.every((term) => searchable.get(row).includes(term)),
    );
    [nameColumn, ...columns].forEach((column, i) => {
      const sign = column.key && (state.sort === column.title) - (state.sort === `-${column.title}`);
      table.tHead.rows[0].cells[i].ariaSort = sign ? (sign > 0 ? "ascending" : "descending") : null;
      if (sign) rows = sorted(rows, column, sign);
    });
    drawPage(rows, state);
    const missing = state.case.filter((id) => !ids.has(id));
    byId("missing").hidden = !missing.length;
    byId("missing").textContent = `The link names ${missing.join(", ")}, which is not on this page.`;
  }

  function drawPage(rows, state) {
    const pageOfOpenCase = Math.floor(rows.findIndex((row) => state.case.includes(row.id)) / PAGE_ROWS) + 1;
    pages = Math.ceil(rows.length / PAGE_ROWS);
    page = Math.max(1, Math.min(pages, parseInt(state.page) || pageOfOpenCase));
    const first = (page - 1) * PAGE_ROWS;
    const shown = rows.slice(first, first + PAGE_ROWS);
    table.tBodies[0].replaceChildren(...shown.flatMap((row) => caseRows(row, state.case.includes(row.id))));
    const range = `${formatCount(first + 1)}–${formatCount(first + shown.length)} of ${formatCount(rows.length)}`;
    byId("shown").textContent = shown.length ? range : "No case matches.";
    for (const button of document.querySelectorAll("[data-turn]")) {
      const target = page + Number(button.dataset.turn);
      button.parentElement.hidden = pages <= 1;
      // Unlike `disabled`, this keeps the keyboard's place on the last page.
      button.ariaDisabled = target < 1 || target > pages;
    }
  }

  // Without a page in the address, that of the open case is shown.
  function change(changes, options) {
    const isPaged = data.cases.length > PAGE_ROWS && readAddress().case.length;
    writeAddress({ page: isPaged ? "1" : "", ...changes }, options);
    draw();
  }

  function caseRows(row, isOpen) {
    const { category, model, setting } = row.label;
    const suite = [category, model].filter(Boolean).map((part) => `${part}/`).join("");
    const name = [suite || setting, suite && html("small", { "data-tag": tag(row) }, setting)];
    const button = html("button", { type: "button", "aria-expanded": isOpen }, name);
    const reason = why(row) && html("small", { class: "why" }, why(row));
    const cells = columns.map((column) => html("td", { class: column.style ?? "", "data-label": column.title }, column.cell(row)));
    const line = html("tr", { class: "case" }, html("td", { class: "name" }, button, reason), cells);
    const details = () =>
      html("tr", { class: "details" }, html("td", { colspan: columns.length + 1 }, html("div", { class: "panels" }, panels(row))));
    line.onclick = (event) => {
      // The click that ends selecting a name is not meant to open it.
      if (event.detail && getSelection().type === "Range" && line.contains(getSelection().anchorNode)) return;
      const open = toggled(readAddress().case, row.id);
      writeAddress({ case: open, page: pages > 1 ? String(page) : "" });
      button.ariaExpanded = open.includes(row.id);
      if (open.includes(row.id)) line.after(details());
      else line.nextSibling.remove();
    };
    return isOpen ? [line, details()] : [line];
  }

  function goToLinkedCase() {
    history.replaceState(VISITED, "");
    const button = table.querySelector(".case [aria-expanded=true]");
    (byId("missing").hidden ? button : byId("missing"))?.scrollIntoView({ block: "center" });
    button?.focus({ preventScroll: true });
  }

  function heading(column) {
    const title = column.key ? html("button", { type: "button" }, column.title) : column.title;
    if (column.key) {
      const orders = column.rising ? [column.title, `-${column.title}`, ""] : [`-${column.title}`, column.title, ""];
      title.onclick = () => change({ sort: orders[(orders.indexOf(readAddress().sort) + 1) % orders.length] });
    }
    return html("th", { scope: "col", class: column.style ?? "" }, title, column.axis);
  }

  for (const button of byId("counts").children) {
    button.onclick = () => change({ only: toggled(readAddress().only, button.dataset.word) });
  }
  for (const name of columnsOf.keys()) {
    const button = byId("views").appendChild(html("button", { type: "button" }, name));
    button.onclick = () => change({ view: name === firstView ? "" : name, sort: "" });
  }
  for (const button of document.querySelectorAll("[data-turn]")) {
    button.onclick = () => {
      if (button.ariaDisabled === "true") return;
      change({ page: String(page + Number(button.dataset.turn)) });
      // The buttons above the table stay in reach, however many rows follow.
      byId("pages").querySelector(`[data-turn="${button.dataset.turn}"]`).focus();
    };
  }
  // One visit to the box is one step back, however many letters it typed.
  let isTyping = false;
  byId("search").onblur = () => (isTyping = false);
  byId("search").oninput = ({ target }) => {
    change({ filter: target.value }, { replace: isTyping });
    isTyping = true;
  };
  onpopstate = () => {
    isTyping = false;
    draw();
    // Back and Forward keep the reader's place. Only an address that was pasted or clicked is new.
    if (!history.state) goToLinkedCase();
  };
  byId("views").hidden = columnsOf.size === 1;
  byId("legend").textContent = legend;
  draw();
  goToLinkedCase();
}

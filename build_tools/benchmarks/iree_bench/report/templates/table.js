// The table of cases: filtered, sorted, and drawn a page at a time.
//
// A column is { title, cell(row), key(row), style, axis, rising }. A first click sorts by `key`,
// the largest first unless `rising`; a second reverses that; a third restores the given order.

const PAGE_ROWS = 100;

const numberColumn = (title, key, format) => ({ title, key, cell: (row) => format(key(row)), style: "number" });

function wordColumn(title, wordOf, remark = () => "") {
  const worstFirst = [...document.querySelectorAll("#counts button")].map((button) => button.dataset.word);
  const key = (row) => worstFirst.indexOf(wordOf(row));
  return { title, key, rising: true, cell: (row) => [word(wordOf(row)), small(remark(row))] };
}

// `views` maps a name to its columns. `why` gives a line for the row, and `panels` the rest.
function showCases({ wordOf, views, why, panels, legend }) {
  const byId = (id) => document.getElementById(id);
  const table = byId("cases");
  const nameColumn = { title: "Case", key: (row) => row.id, rising: true, style: "name" };
  const searchable = new Map(data.cases.map((row) => [row, `${row.id} ${row.reason} ${why(row)}`.toLowerCase()]));
  const chosenWords = new Set();
  const expanded = new Set();
  let columns, sorting, selected, first;

  function select() {
    const terms = byId("search").value.toLowerCase().split(/\s+/);
    selected = data.cases.filter(
      (row) => (!chosenWords.size || chosenWords.has(wordOf(row))) && terms.every((term) => searchable.get(row).includes(term)),
    );
    if (sorting) {
      const keyed = selected.map((row) => [sorting.column.key(row), row]);
      const sign = sorting.rising ? 1 : -1;
      // A case without the figure comes last in either direction.
      keyed.sort(([a], [b]) => (a == null) - (b == null) || sign * ((a > b) - (a < b)));
      selected = keyed.map(([, row]) => row);
    }
    showPage(0);
  }

  function showPage(start) {
    first = start;
    const rows = selected.slice(first, first + PAGE_ROWS);
    table.tBodies[0].replaceChildren(...rows.flatMap(caseRows));
    const range = `${formatCount(first + 1)}–${formatCount(first + rows.length)} of ${formatCount(selected.length)}`;
    byId("shown").textContent = rows.length ? range : "No case matches.";
    byId("pages").hidden = selected.length <= PAGE_ROWS;
    byId("previous").disabled = first === 0;
    byId("next").disabled = first + PAGE_ROWS >= selected.length;
  }

  function caseRows(row) {
    const cut = row.id.lastIndexOf("/") + 1;
    const name = [row.id.slice(0, cut) || row.id, cut && small(row.id.slice(cut))];
    const reason = why(row) && html("small", { class: "why" }, why(row));
    const button = html("button", { type: "button", "aria-expanded": expanded.has(row) }, name, reason);
    const cells = columns.map((column) => html("td", { class: column.style ?? "", "data-label": column.title }, column.cell(row)));
    const line = html("tr", { class: "case" }, html("td", { class: "name" }, button), cells);
    const details = () => {
      const content = html("div", { class: "panels" }, panels(row));
      if (!content.hasChildNodes()) content.append("Nothing more is known of this case.");
      return html("tr", { class: "details" }, html("td", { colspan: columns.length + 1 }, content));
    };
    line.onclick = (event) => {
      // The click that ends selecting a name is not meant to open it.
      if (event.detail && getSelection().type === "Range" && line.contains(getSelection().anchorNode)) return;
      if (expanded.delete(row)) {
        line.nextSibling.remove();
      } else {
        expanded.add(row);
        line.after(details());
      }
      button.setAttribute("aria-expanded", expanded.has(row));
    };
    return expanded.has(row) ? [line, details()] : [line];
  }

  function heading(column) {
    const title = column.key ? html("button", { type: "button" }, column.title) : column.title;
    const cell = html("th", { scope: "col", class: column.style ?? "" }, title, column.axis);
    if (!column.key) return cell;
    title.onclick = () => {
      const rising = Boolean(column.rising);
      if (sorting?.column !== column) sorting = { column, rising };
      else sorting = sorting.rising === rising ? { column, rising: !rising } : null;
      table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
      if (sorting) cell.setAttribute("aria-sort", sorting.rising ? "ascending" : "descending");
      select();
    };
    return cell;
  }

  function showView(name) {
    [columns, sorting] = [views[name], null];
    for (const button of byId("views").children) button.setAttribute("aria-pressed", button.textContent === name);
    table.tHead.replaceChildren(html("tr", {}, [nameColumn, ...columns].map(heading)));
    select();
  }

  function turnPage(direction) {
    showPage(first + direction * PAGE_ROWS);
    table.querySelector(".case button").focus({ preventScroll: true });
    table.parentElement.scrollIntoView();
  }

  for (const button of byId("counts").children) {
    button.onclick = () => {
      if (!chosenWords.delete(button.dataset.word)) chosenWords.add(button.dataset.word);
      button.setAttribute("aria-pressed", chosenWords.has(button.dataset.word));
      select();
    };
  }
  const names = Object.keys(views);
  for (const name of names) {
    byId("views").appendChild(html("button", { type: "button" }, name)).onclick = () => showView(name);
  }
  byId("views").hidden = names.length === 1;
  byId("search").oninput = select;
  byId("previous").onclick = () => turnPage(-1);
  byId("next").onclick = () => turnPage(1);
  byId("legend").textContent = legend;
  showView(names[0]);
}

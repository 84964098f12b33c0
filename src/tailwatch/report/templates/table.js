// Gives a table all its rows, with filters, sorting and a download. Its first rows read without this.
const ROWS_AT_ONCE = 500;
const MATCHES_AT_ONCE = 50;
const OPENED_BY_SEARCH = 5;
const PRINTED_WHOLE = 50;
const LONG = 8; // rows; a shorter table needs no filter, unless its rows have more inside
const [NO_MATCH, WORDS, EXACT] = [0, 1, 2];
const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });
const counted = (number) => number.toLocaleString("en");
const rowsOf = (number) => `${counted(number)} ${number === 1 ? "row" : "rows"}`;
const quantity = (cell) => Number(cell[1].replace("inf", "Infinity"));
const blank = ([text]) => text === "" || text === "–";

function element(name, properties, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children);
  return node;
}

// The columns that `_pack` in result_table.py wrote, by name.
async function unpacked(text) {
  const packed = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let end = bytes.indexOf(10) + 1;
  return Object.fromEntries(JSON.parse(new TextDecoder().decode(bytes.subarray(0, end))).map(([name, length, distinct]) => {
    const codes = bytes.subarray(end, (end += 3 * length));
    return [name, { length, at: (at) => distinct[codes[at] | (codes[length + at] << 8) | (codes[2 * length + at] << 16)] }];
  }));
}

// As tables/write.py writes text: never as a formula, and quoted if it holds a separator.
function csvText(text) {
  const safe = text.replace(/^[=+\-@\t\r]/, "'$&");
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

// Numbers and dates sort by their exact values, which follow the text in a cell.
function sorted(rows, { at, kind, measured }, direction = 1) {
  const order = kind === "number" ? (a, b) => (a > b) - (a < b) : collator.compare;
  const keyed = rows.map((row) => [row, blank(row[at]), measured ? quantity(row[at]) : row[at][1] ?? row[at][0]]);
  return keyed.sort((a, b) => a[1] - b[1] || direction * order(a[2], b[2])).map(([row]) => row);
}

// A table's data. A row has its cells by their column's number, and its links by name.
class Table {
  async load(node) {
    const chunks = (kind) => Promise.all([...node.querySelectorAll(`[data-${kind}]`)].map((chunk) => unpacked(chunk.dataset[kind])));
    Object.assign(this, JSON.parse(node.dataset.layout), { figure: node.querySelector("figure") });
    this.columns.forEach((column, at) => (column.at = at));
    this.inView = this.columns.filter((column) => !column.detail);
    this.details = this.columns.filter((column) => column.detail && !column.mark);
    this.named = this.columns.filter((column) => column.filters && column.mark !== "new");
    this.rows = (await chunks("rows")).flatMap((columns) => Array.from({ length: columns[0].length }, (_, at) => (
      Object.fromEntries(Object.keys(columns).map((name) => [name, columns[name].at(at)])))));
    this.histories = (await chunks("histories")).flatMap((columns) => {
      let end = 0;
      return Array.from({ length: columns.length.length }, (_, at) => ({ columns, start: end, end: (end += columns.length.at(at)) }));
    });
    const inner = node.querySelector("template")?.content.querySelector("result-table");
    this.inner = inner && (await new Table().load(inner));
    this.groups = [];
    for (const row of this.inner?.rows ?? []) (this.groups[row.outer] ??= []).push(row);
    return this;
  }

  searchable(row) {
    const cells = (measured) => this.columns.filter((column) => column.measured === measured && column.mark !== "new").map(({ at }) => row[at]);
    return (row.searchable ??= searchable(cells(false), [...cells(true), [row.remarks[0] ? "new" : ""]]));
  }

  // The columns that have this whole value. Only the first counts: Agency, and not Client agency too.
  holders(whole) {
    if (this.held?.whole === whole) return this.held.columns;
    this.rows.forEach((row) => this.searchable(row));
    this.held = { whole, columns: this.named.filter(({ at }) => whole && this.rows.some((row) => row[at].folded === whole)) };
    return this.held.columns;
  }

  labelsWith(whole) {
    const labels = this.holders(whole).filter(({ kind }) => kind !== "prose").map(({ label }) => label);
    return [...labels, ...(this.inner?.labelsWith(whole) ?? [])];
  }

  // Where the query is a whole value, "Virginia" leaves out West Virginia until it is asked for.
  isExact(search) {
    return this.named.some(({ label }) => search.exact.has(label)) || Boolean(this.inner?.isExact(search));
  }

  // How well a row matches by itself, how well its inner rows do, and the search that is left for them.
  grade(row, search) {
    const rest = { ...search, terms: search.terms.filter((term) => !term(this.searchable(row))) };
    const [first] = this.holders(search.whole);
    const own = rest.terms.length ? NO_MATCH : first && row[first.at].folded === search.whole ? EXACT : WORDS;
    const inner = (this.groups[row.key] ?? []).reduce((best, each) => Math.max(best, this.inner.grade(each, rest).best), NO_MATCH);
    return { own, best: Math.max(own, inner), rest };
  }
}

// Some of a table's rows in a figure: all of them, or those within one row of another table.
class Listing {
  filters = new Map(); // the text that a column must have
  opened = new Map();

  constructor(table, figure, rows, total, search) {
    Object.assign(this, { table, figure, rows, total, ordered: rows });
    this.opens = table.traces || table.inner || table.details.length > 0;
    [this.count, this.body, this.extent] = [".count", "tbody", ".extent"].map((name) => figure.querySelector(name));
    figure.querySelectorAll("th").forEach((header, place) => {
      header.append(element("button", { title: "Sort by this column" }, ...header.childNodes));
      header.onclick = () => this.sortBy(header, table.inView[place]);
    });
    this.more = element("button", { onclick: () => this.draw(this.room + ROWS_AT_ONCE) });
    this.link = element("a", { download: table.download, href: "#" });
    this.link.onclick = this.link.oncontextmenu = () => (this.link.href = URL.createObjectURL(this.csv()));
    figure.querySelector(".source").append(" ", this.more, " ", this.link);
    if (rows.length > (this.opens ? 1 : LONG)) this.addFilter();
    this.refine(search);
  }

  addFilter() {
    const columns = this.table.columns.filter((column) => column.filters);
    if (!columns.length) return;
    const chooser = element("select", { ariaLabel: "Filter by a column" }, new Option("Filter by…"), ...columns.map(({ label }) => new Option(label)));
    const values = element("select", { ariaLabel: "Value to keep", hidden: true });
    const chosen = () => columns[chooser.selectedIndex - 1];
    this.offer = chooser.onchange = () => {
      const column = chosen();
      values.hidden = !column;
      if (!column) return;
      const counts = new Map();
      for (const row of sorted(this.matches.filter((each) => this.passes(each, column)), column)) counts.set(row[column.at][0], (counts.get(row[column.at][0]) ?? 0) + 1);
      values.replaceChildren(new Option("Any value"));
      for (const [text, rows] of counts) values.add(new Option(`${text.slice(0, 80) || "–"} (${counted(rows)})`, text, false, text === this.filters.get(column)));
    };
    values.onchange = () => this.filter(chosen(), values.selectedIndex ? values.value : null);
    this.figure.querySelector(".heading").append(chooser, values);
  }

  filter(column, text) {
    if (text === null) this.filters.delete(column);
    else this.filters.set(column, text);
    this.refine(this.search, this.widened);
  }

  passes(row, except) {
    return [...this.filters].every(([column, text]) => column === except || row[column.at][0] === text);
  }

  sortBy(header, column) {
    const direction = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of header.parentElement.cells) other.ariaSort = null;
    header.ariaSort = direction > 0 ? "ascending" : "descending";
    this.ordered = sorted(this.rows, column, direction);
    this.refine(this.search, this.widened, this.room);
  }

  // Finds the rows that the search and the filters leave. `widened` adds those that are only similar.
  refine(search, widened = false, room = 0) {
    const least = search && !widened && this.table.isExact(search) ? EXACT : WORDS;
    const grades = search ? this.ordered.map((row) => this.table.grade(row, search)) : [];
    // A pincode's own row must not be lost among the rows whose episodes mention it.
    const by = !widened && grades.some(({ own }) => own >= least) ? "own" : "best";
    Object.assign(this, { search, widened, least, by, narrowed: Boolean(search) || this.filters.size > 0 });
    this.matches = search ? this.ordered.filter((_, at) => grades[at][by] >= least) : this.ordered;
    this.found = this.matches.filter((row) => this.passes(row));
    this.similar = grades.filter((grade, at) => grade.best && grade[by] < least && this.passes(this.ordered[at])).length;
    this.opened.clear();
    for (const row of this.found.slice(0, OPENED_BY_SEARCH)) if (this.innerSearch(row)) this.open(row);
    this.count.replaceChildren(...(this.narrowed ? this.tally() : []));
    this.offer?.();
    this.draw(room || Math.min(Math.max(this.table.first, this.narrowed ? MATCHES_AT_ONCE : 0), ROWS_AT_ONCE));
  }

  // A row that was found only for the rows within it opens to just those.
  innerSearch(row) {
    const grade = this.search && this.table.grade(row, this.search);
    return grade && grade.own < this.least ? grade.rest : null;
  }

  tally() {
    const { found, search, similar } = this;
    const [first, second] = this.least === EXACT ? this.table.holders(search.whole) : [];
    const wanted = [...(search ? [`${second ? `${first.label} ` : ""}“${search.text}”`] : []), ...[...this.filters].map(([{ label }, text]) => `${label} “${text}”`)];
    return [
      `${found.length ? counted(found.length) : "None"} of ${rowsOf(this.rows.length)} ${found.length > 1 ? "match" : "matches"} ${wanted.join(" and ")}. ${this.totals()} `,
      this.rows.length < this.total ? `The other ${rowsOf(this.total - this.rows.length)} are not in this page, and were not searched. ` : "",
      similar ? element("button", { onclick: () => this.refine(search, true) }, `Add ${counted(similar)} similar`) : "",
      ...[...this.filters.keys()].map((column) => element("button", { onclick: () => this.filter(column, null) }, `Clear ${column.label}`)),
    ];
  }

  totals() {
    const sums = this.table.columns.filter((column) => column.total).map(({ at, label, total: [before, after, factor] }) => {
      const given = this.found.filter((row) => row[at][1]);
      const sum = factor * given.reduce((total, row) => total + quantity(row[at]), 0);
      const text = sum.toLocaleString("en", Math.abs(sum) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
      return `${label} ${given.length ? before + text.replace("-", "−") + after : "–"}`;
    });
    const whole = this.search && this.table.inner ? ", counted whole" : "";
    return sums.length && this.found.length > 1 ? `Total of ${rowsOf(this.found.length)}${whole}: ${sums.join("; ")}.` : "";
  }

  csv() {
    const { columns } = this.table;
    const line = (row) => columns.flatMap(({ at }) => (row[at].length > 1 ? row[at].slice(1) : blank(row[at]) ? "" : csvText(row[at][0]))).join() || '""';
    const text = [columns.flatMap(({ headers }) => headers).map(csvText).join(), ...this.found.map(line), ""].join("\n");
    const forExcel = /[^\0-\x7f]/.test(text) ? "\ufeff" : "";
    return new Blob([forExcel, text], { type: "text/csv" });
  }

  // Paper has no button to press, so it gets every match, and the whole of a short table or a calendar.
  print(printing) {
    const whole = printing && (this.narrowed || this.table.calendar || this.rows.length <= PRINTED_WHOLE);
    if (this.found.length > this.room) this.draw(this.room, whole ? Infinity : this.room);
    for (const { listing } of this.opened.values()) listing?.print(printing);
  }

  draw(room, most = room) {
    const { found, rows, table, total } = this;
    const shown = found.slice(0, most);
    const rest = found.length - shown.length;
    const uncharted = table.traces ? rows.filter((row) => !table.histories[row.history]).length : 0;
    this.room = room;
    this.body.replaceChildren();
    for (const row of shown) this.body.append(this.rowNode(row), ...(this.opened.has(row) ? [this.opened.get(row)] : []));
    this.figure.classList.toggle("empty", !found.length);
    this.extent.textContent = [
      rest ? `The first ${counted(shown.length)} of ${rowsOf(this.narrowed ? found.length : total)}.` : "",
      this.narrowed ? "" : this.totals(),
      rows.length < total ? `To stay small, this page holds the first ${counted(rows.length)} of ${rowsOf(total)}: its search, totals and download lack the other ${counted(total - rows.length)}.` : "",
      uncharted ? `The page has no room for the history of ${rowsOf(uncharted)}.` : "",
    ].join(" ");
    if (this.opens && shown.length) this.extent.append(element("span", { className: "hint" }, ` Open a row for its ${table.traces ? "history" : "details"}.`));
    Object.assign(this.more, { hidden: !rest, textContent: rest > ROWS_AT_ONCE ? `Show ${ROWS_AT_ONCE} more` : `Show all ${counted(found.length)}` });
    Object.assign(this.link, { hidden: !found.length, textContent: `Download ${this.narrowed ? `the ${counted(found.length)} found` : "this table"} (CSV)` });
  }

  rowNode(row) {
    const { inView, longest, title } = this.table;
    const [isNew, review, dismissed] = row.remarks;
    const node = element("tr", { className: dismissed ? "dismissed" : "" });
    for (const { at, kind, label } of inView) {
      const text = row[at][0].length > longest ? `${row[at][0].slice(0, longest)}…` : row[at][0];
      const cell = element("td", { className: at === title ? `${kind} title` : kind }, text);
      cell.dataset.label = label;
      node.append(cell);
      if (at !== title) continue;
      if (this.opens) cell.replaceChildren(element("button", { ariaExpanded: String(this.opened.has(row)) }, text));
      if (isNew) cell.append(" ", element("span", { className: "badge new" }, "New"));
      if (review) cell.append(element("span", { className: "review" }, review));
    }
    if (this.opens) {
      node.classList.add("opens");
      node.onclick = ({ target }) => (target.closest("button") || getSelection().isCollapsed) && this.toggle(row, node);
    }
    return node;
  }

  toggle(row, node) {
    this.opened.get(row)?.remove();
    if (!this.opened.delete(row)) node.after(this.open(row));
    node.querySelector("button").ariaExpanded = String(this.opened.has(row));
  }

  open(row) {
    const { details, groups, histories, inner, inView, traces } = this.table;
    const note = (text) => element("p", { className: "note" }, text);
    const facts = details.filter(({ at }) => !blank(row[at])).map(({ at, label, meaning }) => (
      element("div", {}, element("dt", {}, meaning ? `${label} (${meaning.replace(/\.$/, "")})` : label), element("dd", {}, row[at][0]))));
    const box = element("div", {}, element("dl", {}, ...facts));
    const node = element("tr", { className: "opened" }, element("td", { colSpan: inView.length }, box));
    if (traces) box.prepend(histories[row.history] ? historyCharts(traces, histories[row.history], [row.from, row.to]) : note("This page has no room for this row's history."));
    if (row.holds) {
      const figure = box.appendChild(document.importNode(inner.figure, true));
      node.listing = new Listing(inner, figure, groups[row.key] ?? [], row.holds, this.innerSearch(row));
    } else if (inner) box.append(note(`${inner.figure.querySelector("figcaption").textContent}: none.`));
    this.opened.set(row, node);
    return node;
  }
}

class ResultTable extends HTMLElement {
  async connectedCallback() {
    if (this.loading) return; // JupyterLab detaches and reattaches cells as it scrolls
    const table = await (this.loading = new Table().load(this));
    this.listing = new Listing(table, table.figure, table.rows, table.total, null);
    addEventListener("beforeprint", () => this.listing.print(true));
    addEventListener("afterprint", () => this.listing.print(false));
    if (pageBox?.value) pageBox.oninput(); // typed before these rows were unpacked
    if (pageBox || !(table.total > LONG || this.listing.opens)) return;
    const box = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search the rows" });
    box.oninput = () => this.listing.refine(searchFor(box.value, [table]));
    this.querySelector(".heading").append(box);
  }
}

if (!customElements.get("result-table")) customElements.define("result-table", ResultTable);

// A print holds the reasons for the verdict, which the screen folds away.
addEventListener("beforeprint", () => {
  const folds = document.querySelectorAll("#trust > .fold:not([open])");
  for (const fold of folds) fold.open = true;
  addEventListener("afterprint", () => folds.forEach((fold) => (fold.open = false)), { once: true });
});

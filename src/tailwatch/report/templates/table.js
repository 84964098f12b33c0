// Gives a table all its rows, with search, sorting and a download. Its first rows read without this.
const ROWS_AT_ONCE = 500;
const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });
const counted = (number) => number.toLocaleString("en");

function element(name, properties, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children);
  return node;
}

async function unpacked(text) {
  if (!text) return [];
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).text()).split("\n").slice(0, -1).map((line) => JSON.parse(line));
}

// Numbers and dates sort by their exact values, which are in the row's line of CSV.
function sortKey(row, { at, kind, dated, cell }) {
  if (kind !== "number") return row.texts[at];
  const value = row.line.match(/("[^"]*"|[^,"])*(,|$)/g)[cell].replace(/[",'<>]/g, "");
  return dated ? value : parseFloat(value.replace("−", "-").replace("inf", "Infinity"));
}

class ResultTable extends HTMLElement {
  async connectedCallback() {
    if (this.layout) return; // JupyterLab detaches and reattaches cells as it scrolls
    this.layout = JSON.parse(this.dataset.layout);
    const [records, histories] = await Promise.all([this.dataset.rows, this.dataset.histories].map(unpacked));
    this.histories = histories;
    this.rows = records.map(([texts, line, remarks, link]) => ({ texts, line, remarks: remarks ?? {}, link }));
    this.ordered = this.found = this.rows;
    this.query = "";
    this.room = Math.min(this.layout.first, ROWS_AT_ONCE);
    this.inView = this.layout.columns.map((column, at) => ({ ...column, at })).filter((column) => !column.detail);
    this.opens = this.layout.traces || this.inView.length < this.layout.columns.length;
    this.addControls();
    this.draw();
  }

  addControls() {
    this.querySelectorAll("th").forEach((header, place) => {
      header.append(element("button", { title: "Sort by this column" }, ...header.childNodes));
      header.onclick = () => this.sortBy(header, this.inView[place]);
    });
    if (this.querySelector("figure").classList.contains("long") || this.opens) {
      const box = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search the rows" });
      box.oninput = () => this.search(box.value);
      this.querySelector("figcaption").after(box);
    }
    this.more = element("button", { onclick: () => this.draw(this.room + ROWS_AT_ONCE) });
    this.partial = this.download(() => this.found, "");
    this.querySelector(".source").append(" ", this.more, " ", this.download(() => this.rows, "Download this table (CSV)"), " ", this.partial);
    // Paper has no button to press, so it gets every row that matches.
    const forPaper = (printing) => this.query && this.draw(printing ? Infinity : ROWS_AT_ONCE);
    addEventListener("beforeprint", () => forPaper(true));
    addEventListener("afterprint", () => forPaper(false));
  }

  download(rows, label) {
    const link = element("a", { download: this.layout.download, href: "#" }, label);
    link.onclick = link.oncontextmenu = () => {
      const text = [this.layout.header, ...rows().map((row) => row.line), ""].join("\n");
      const forExcel = /[^\0-\x7f]/.test(text) ? "\ufeff" : "";
      link.href = URL.createObjectURL(new Blob([forExcel, text], { type: "text/csv" }));
    };
    return link;
  }

  search(query) {
    for (const row of "words" in this.rows[0] ? [] : this.rows) {
      const cells = (measured) => row.texts.filter((_, at) => this.layout.columns[at].measured === measured);
      row.words = searchable([...cells(false), row.remarks.review ?? "", row.remarks.review_note ?? ""]);
      row.quantities = searchable([...cells(true), row.remarks.new ? "new" : ""]);
    }
    this.query = query.trim();
    this.found = this.ordered.filter(matcher(query));
    this.draw(this.query ? ROWS_AT_ONCE : Math.min(this.layout.first, ROWS_AT_ONCE));
  }

  sortBy(header, column) {
    const direction = header.ariaSort === "ascending" ? -1 : 1;
    const keys = new Map(this.rows.map((row) => [row, sortKey(row, column)]));
    const missing = (row) => ["", "–"].includes(row.texts[column.at]);
    const order = column.kind === "number" ? (a, b) => (a > b) - (a < b) : collator.compare;
    const compare = (a, b) => order(keys.get(a), keys.get(b));
    for (const other of header.parentElement.cells) other.ariaSort = null;
    header.ariaSort = direction > 0 ? "ascending" : "descending";
    this.ordered = [...this.rows].sort((a, b) => missing(a) - missing(b) || direction * compare(a, b));
    this.found = this.query ? this.ordered.filter(matcher(this.query)) : this.ordered;
    this.draw();
  }

  draw(room = this.room) {
    this.room = room;
    const shown = this.found.slice(0, room);
    const rest = this.found.length - shown.length;
    const body = document.createDocumentFragment();
    for (const row of shown) body.append((row.node ??= this.rowNode(row)), ...(row.opened ? [row.opened] : []));
    this.querySelector("tbody").replaceChildren(body);
    this.querySelector(".count").textContent = this.query ? this.tally(shown.length) : "";
    this.querySelector(".extent").textContent = [
      rest && !this.query ? `The first ${counted(shown.length)} of ${counted(this.layout.total)} rows.` : "",
      this.opens && shown.length ? `Open a row for its ${this.layout.traces ? "history" : "details"}.` : "",
    ].join(" ");
    Object.assign(this.more, { hidden: !rest, textContent: rest > ROWS_AT_ONCE ? `Show ${ROWS_AT_ONCE} more` : `Show all ${counted(this.found.length)}` });
    Object.assign(this.partial, { hidden: !this.query || !shown.length, textContent: `Download the ${counted(this.found.length)} found` });
  }

  tally(shown) {
    const [found, held, { total }] = [this.found.length, this.rows.length, this.layout];
    return [
      `${found ? counted(found) : "None"} of ${counted(held)} rows ${found > 1 ? "match" : "matches"} “${this.query}”.`,
      shown < found ? `The first ${counted(shown)} are shown.` : "",
      held < total ? `The other ${counted(total - held)} rows are not in this page, and were not searched.` : "",
    ].join(" ").trim();
  }

  rowNode(row) {
    const { longest, title } = this.layout;
    const node = element("tr", { className: row.remarks.dismissed ? "dismissed" : "" });
    for (const { at, kind, label } of this.inView) {
      const text = row.texts[at].length > longest ? `${row.texts[at].slice(0, longest)}…` : row.texts[at];
      const cell = element("td", { className: at === title ? `${kind} title` : kind }, text);
      cell.dataset.label = label;
      node.append(cell);
      if (at !== title) continue;
      if (this.opens) cell.replaceChildren(element("button", { ariaExpanded: "false" }, text));
      const { new: isNew, review, review_note: note } = row.remarks;
      if (isNew) cell.append(" ", element("span", { className: "badge new" }, "New"));
      if (review) cell.append(element("span", { className: "review" }, note ? `${review}: ${note}` : review));
    }
    if (this.opens) {
      node.classList.add("opens");
      node.onclick = ({ target }) => (target.closest("button") || getSelection().isCollapsed) && this.toggle(row);
    }
    return node;
  }

  toggle(row) {
    row.opened?.remove();
    row.opened = row.opened ? null : element("tr", { className: "opened" }, element("td", { colSpan: this.inView.length }, this.details(row)));
    row.node.querySelector("button").ariaExpanded = String(Boolean(row.opened));
    if (row.opened) row.node.after(row.opened);
  }

  details(row) {
    const facts = this.layout.columns.flatMap(({ detail, label }, at) => (
      detail && !["", "–"].includes(row.texts[at]) ? [element("div", {}, element("dt", {}, label), element("dd", {}, row.texts[at]))] : []));
    const box = element("div", {}, element("dl", {}, ...facts));
    if (row.link) {
      const [place, ...shade] = row.link;
      const history = this.histories[place];
      box.prepend(history ? historyCharts(this.layout.traces, history, shade) : element("p", { className: "note" }, "This page has no room for this row's history."));
    }
    return box;
  }
}

if (!customElements.get("result-table")) customElements.define("result-table", ResultTable);

// Adds sorting and filtering to tables. The page reads the same without it.
const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });

function sortBy(header, body) {
  const direction = header.ariaSort === "ascending" ? -1 : 1;
  const cell = (row) => row.cells[header.cellIndex];
  const missing = (row) => ["", "–"].includes(cell(row).textContent);
  const compare = header.classList.contains("number")
    ? (a, b) => cell(a).dataset.order - cell(b).dataset.order
    : (a, b) => collator.compare(cell(a).textContent, cell(b).textContent);
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = direction > 0 ? "ascending" : "descending";
  body.append(...[...body.rows].sort((a, b) => missing(a) - missing(b) || direction * compare(a, b)));
}

function filterBox(body) {
  const box = document.createElement("input");
  Object.assign(box, { type: "search", placeholder: "Filter rows", ariaLabel: "Filter rows" });
  box.addEventListener("input", () => {
    const wanted = box.value.trim().toLowerCase();
    for (const row of body.rows) {
      row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
    }
  });
  return box;
}

for (const figure of document.querySelectorAll("figure.table")) {
  const body = figure.querySelector("tbody");
  for (const header of figure.querySelectorAll("th")) {
    const button = document.createElement("button");
    button.title = "Sort by this column";
    button.append(...header.childNodes);
    header.append(button);
    header.addEventListener("click", () => sortBy(header, body));
  }
  if (figure.classList.contains("long")) figure.prepend(filterBox(body));
}

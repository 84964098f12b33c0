// One search for the page: words in any order, from their start, whatever their case and accents.
const MONTHS = "January February March April May June July August September October November December".split(" ");
const UNACCENTED = { ø: "o", ł: "l", đ: "d", ð: "d", ħ: "h", ı: "i", ß: "ss", æ: "ae", œ: "oe", ς: "σ" };
const UNSPACED = /^[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
const PASSAGES = "main :is(p, li, h2, h3, figcaption, pre, tr, .tiles div), footer dd";

function folded(text) {
  return text.normalize("NFKD").toLowerCase()
    .replace(/[\p{Mn}'’]/gu, "")
    .replace(/[øłđðħıßæœς]/g, (letter) => UNACCENTED[letter])
    .replace(/(\d),(?=\d{3})/g, "$1")
    .replace(/[^\p{L}\p{M}\p{N}]+/gu, " ")
    .trim();
}

// What the terms are tested on. A bar between cells keeps a phrase from running across two of them.
function searchable(cells, quantities = []) {
  const joined = (each) => ` ${each.map((cell) => (cell.folded ??= folded(cell[0]))).join(" | ")} `;
  const isoDates = cells.map((cell) => cell[1]).join(" ");
  return { cells, words: `${joined(cells)}| ${isoDates}`, quantities: joined(quantities) };
}

const shortMonth = (word = "") => word.length >= 3 && MONTHS.find((name) => name.toLowerCase().startsWith(word))?.slice(0, 3).toLowerCase();

// `terms` are tests that a row must all pass, and `exact` the labels of the columns in which the
// whole query is a value. A quantity matches only whole, and "14 Nov" is one date: otherwise it
// would find 14,000 tonnes on the 5th.
function searchFor(query, tables) {
  const [text, whole] = [query.trim(), folded(query)];
  if (!text) return null;
  const terms = termsOf(text);
  if (!terms.length) terms.push((row) => row.cells.some((cell) => cell[0].includes(text)));
  return { text, whole, terms, exact: new Set(whole && tables.flatMap((table) => table.labelsWith(whole))) };
}

function termsOf(text) {
  const typed = text.split(/\s+/).filter(folded);
  const dayOf = (word = "") => Number(word.match(/^([0-3]?\d)(st|nd|rd|th)?$/)?.[1]);
  const terms = [];
  while (typed.length) {
    const [word, next] = typed.map(folded);
    const [day, name] = dayOf(word) ? [dayOf(word), next] : [dayOf(next), word];
    const isDate = day && shortMonth(name);
    const forms = isDate ? [` ${day} ${shortMonth(name)} `, ` ${word} ${next} `] : [UNSPACED.test(word) ? word : ` ${word}`, ` ${typed[0]}`];
    if (!isDate && shortMonth(word)) forms.push(` ${shortMonth(word)} `);
    typed.splice(0, isDate ? 2 : 1);
    terms.push((row) => forms.some((form) => row.words.includes(form)) || (!isDate && row.quantities.includes(` ${word} `)));
  }
  return terms;
}

// Unfolds whatever hides the node, and brings it to the top of the screen, under the search box.
function reveal(node) {
  for (let fold = node.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  node.style.scrollMarginTop = `${document.querySelector("nav").offsetHeight}px`;
  node.scrollIntoView();
}

// Narrows every table and marks every passage that matches. Gives the places, the most direct first.
function searchPage(query) {
  const listings = [...document.querySelectorAll("result-table")].map((each) => each.listing).filter(Boolean);
  const search = searchFor(query, listings.map((listing) => listing.table));
  const places = listings.flatMap((listing) => {
    listing.refine(search);
    const { found, similar, figure } = listing;
    const counts = [found.length && counted(found.length), similar && `${counted(similar)} similar`].filter(Boolean).join(", and ");
    if (!counts && figure.closest("details")) listing.refine(null); // the evidence stays to be read
    const remoteness = (listing.by !== "own") + !found.length + Boolean(figure.closest("details"));
    return search && counts ? [{ name: `${figure.querySelector("figcaption").textContent} (${counts})`, nodes: [figure], remoteness }] : [];
  }).sort((a, b) => a.remoteness - b.remoteness);
  const sections = new Map();
  for (const node of document.querySelectorAll(PASSAGES)) {
    if (node.closest("result-table .scroll, .count, .source, details.code")) continue;
    const passage = (node.passage ??= searchable([...(node.cells ?? [node])].map((each) => [each.textContent])));
    const matches = search && (search.exact.size ? passage.words.includes(` ${search.whole} `) : search.terms.every((term) => term(passage)));
    const heading = node.closest(".fold, section, footer").querySelector("summary, h2") ?? document.querySelector("h1");
    if (node.classList.toggle("found", Boolean(matches))) sections.set(heading, [...(sections.get(heading) ?? []), node]);
  }
  return [...places, ...[...sections].map(([heading, nodes]) => ({ name: `Text in “${heading.textContent.replace("¶", "")}” (${nodes.length})`, nodes }))];
}

const pageBox = document.querySelector("body.report #search");
if (pageBox) {
  let stops = [];
  pageBox.hidden = false;
  pageBox.oninput = () => {
    const places = searchPage(pageBox.value);
    const link = ({ name, nodes: [node] }) => element("button", { onclick: () => { reveal(node); Object.assign(node, { tabIndex: -1 }).focus(); } }, name);
    const said = places.length ? ["Found in:", ...places.map(link)] : ["Nothing in this page matches."];
    document.getElementById("places").replaceChildren(...(pageBox.value.trim() ? said : []));
    stops = places.flatMap(({ nodes }) => nodes);
  };
  pageBox.onkeydown = ({ key }) => {
    if (key !== "Enter" || !stops.length) return;
    reveal(stops[0]);
    stops.push(stops.shift());
  };
}

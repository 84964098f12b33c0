// Finds rows by words in any order, whatever their case and accents.
const MONTHS = "January February March April May June July August September October November December".split(" ");
const UNACCENTED = { ø: "o", ł: "l", đ: "d", ð: "d", ħ: "h", ı: "i", ß: "ss", æ: "ae", œ: "oe", ς: "σ" };

function folded(text) {
  return text.normalize("NFKD").toLowerCase()
    .replace(/[\p{Mn}'’]/gu, "")
    .replace(/[øłđðħıßæœς]/g, (letter) => UNACCENTED[letter])
    .replace(/(\d),(?=\d{3})/g, "$1")
    .replace(/[^\p{L}\p{M}\p{N}]+/gu, " ")
    .trim();
}

// A bar between cells keeps a phrase from running across two of them.
function searchable(texts) {
  return ` ${texts.map(folded).join(" | ")} `;
}

function shortMonth(word = "") {
  const month = word.length >= 3 && MONTHS.find((name) => name.toLowerCase().startsWith(word));
  return month && month.slice(0, 3).toLowerCase();
}

// A test of a row, given its words and its quantities. A quantity matches only whole, and "14 Nov"
// is one date: otherwise it would find 14,000 tonnes on the 5th.
function matcher(query) {
  const spelt = query.replace(/(?<!\S)(\d{4})-(0[1-9]|1[0-2])(?:-(\d\d))?(?!\S)/g, "\n$&\n").split("\n");
  const terms = spelt.flatMap((piece, at) => (at % 2 ? [isoDate(piece)] : termsOf(piece)));
  if (!terms.length && query.trim()) return (row) => row.texts.some((text) => text.includes(query.trim()));
  return (row) => terms.every((term) => term(row));
}

function isoDate(text) {
  const [year, month, day] = text.split("-");
  const written = ` ${day ? `${Number(day)} ` : ""}${MONTHS[month - 1].slice(0, 3).toLowerCase()} ${year} `;
  return (row) => row.words.includes(written) || row.words.includes(folded(text));
}

function termsOf(text) {
  const words = text.split(/\s+/).map(folded).filter(Boolean);
  const dayOf = (word = "") => Number(word.match(/^([0-3]?\d)(st|nd|rd|th)?$/)?.[1]);
  const terms = [];
  while (words.length) {
    const [word, next] = words;
    const [day, name] = dayOf(word) ? [dayOf(word), next] : [dayOf(next), word];
    const isDate = day && shortMonth(name);
    const forms = isDate
      ? [` ${day} ${shortMonth(name)} `, ` ${word} ${next} `]
      : [word, ...(shortMonth(word) ? [` ${shortMonth(word)} `] : [])];
    words.splice(0, isDate ? 2 : 1);
    terms.push((row) => forms.some((form) => row.words.includes(form)) || (!isDate && row.quantities.includes(` ${word} `)));
  }
  return terms;
}

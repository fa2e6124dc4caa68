// Sorting, filtering and fitting. Without this script the tables are whole, in the run's own order.
const FIRST_ROWS = 200; // laying out thousands of rows would make each click take a second
const narrow = matchMedia("screen and (max-width: 640px)");
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

// The page takes the paper's width and colours first, so that tables and charts can measure it.
const printing = () => document.documentElement.classList.contains("printing");
const folded = [];
addEventListener("beforeprint", () => {
  document.documentElement.classList.add("printing");
  folded.push(...document.querySelectorAll("details:not([open])"));
  for (const each of folded) each.open = true;
});
addEventListener("afterprint", () => {
  document.documentElement.classList.remove("printing");
  for (const each of folded.splice(0)) each.open = false;
});

// As a keyboard has it: "us" for µs, and "2x" for 2×.
function typed(text) {
  return text.toLowerCase().replace(/[µμ]/g, "u").replace(/(?<=\d)x(?!\p{L})/gu, "×");
}

// A word stands for itself if the table has it, and otherwise for the words that begin with it.
function pattern(word, texts) {
  const literal = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const apart = (letter) => (/^[\p{L}\p{N}]/u.test(word) ? `(?<!${letter}|\\d\\.)` : "") + literal;
  const whole = new RegExp(`${apart("[\\p{L}\\p{N}_]")}(?![\\p{L}\\p{N}_]|\\.\\d)`, "u");
  return texts.some((text) => whole.test(text)) ? whole : new RegExp(apart("[\\p{L}\\p{N}]"), "u");
}

// Words that name a rival's column choose it, and the others are then sought in no other rival's.
function matcher(query, headers, texts) {
  const names = headers.map((header) => typed(header.textContent));
  const everything = [...names, ...[...texts.values()].flat()];
  const words = (typed(query).match(/\S+/g) ?? []).map((word) => pattern(word, everything));
  const rivals = headers.filter((each) => each.matches(".rival")).map((each) => each.cellIndex);
  const naming = words.filter((word) => rivals.some((index) => word.test(names[index])));
  const sought = words.filter((word) => !naming.includes(word));
  const score = (index) => naming.filter((word) => word.test(names[index])).length;
  const chosen = rivals.filter((index) => score(index) === Math.max(...rivals.map(score)));
  const searched = (text, index) => !rivals.includes(index) || chosen.includes(index);
  return (row) => {
    const text = texts.get(row).filter(searched).join(" ");
    return sought.every((word) => word.test(text));
  };
}

// The figure behind an entry, or else the one that its text begins with. NaN if there is none.
function figureOf(cell) {
  if (cell.matches(".figure")) return Number(cell.dataset.value);
  const text = cell.textContent.replace(/(?<=\d),(?=\d{3})/g, "").replace(/^(-?)inf\b/, "$1Infinity");
  return parseFloat(text);
}

for (const block of document.querySelectorAll(".table")) {
  const table = block.querySelector("table");
  const frame = table.parentElement;
  const body = table.tBodies[0];
  const headers = [...table.tHead.rows[0].cells];
  const filter = element("input", { type: "search", placeholder: "Filter" });
  const more = element("button", { className: "more" });
  const nothing = element("p", { className: "nothing", role: "status" });
  const rows = [...body.rows];
  let limit = FIRST_ROWS;
  let texts;

  // A table that is too wide wraps its entries. If that is not enough, each row becomes a list of
  // named entries on a phone or on paper, and elsewhere the table scrolls.
  const fit = () => {
    const fits = () => table.offsetWidth <= frame.clientWidth + 1;
    frame.classList.remove("tight", "stacked", "fits");
    if (!fits()) frame.classList.add("tight");
    if (!fits() && (narrow.matches || printing())) {
      frame.classList.add("stacked");
      for (const cell of body.querySelectorAll("td:not([data-name])")) {
        cell.dataset.name = headers[cell.cellIndex].textContent;
      }
    }
    if (fits()) frame.classList.add("fits");
  };

  const wanted = () => {
    if (!filter.value.trim()) return rows;
    texts ??= new Map(rows.map((row) => [row, [...row.cells].map((c) => typed(c.textContent))]));
    return rows.filter(matcher(filter.value, headers, texts));
  };

  const show = () => {
    const matching = printing() ? rows : wanted();
    const shown = printing() ? rows : matching.slice(0, limit);
    if (table.classList.contains("grouped")) {
      const heading = (index) => shown[index]?.cells[0].textContent;
      shown.forEach((row, index) => row.classList.toggle("same", heading(index) === heading(index - 1)));
    }
    body.replaceChildren(...shown);
    more.hidden = shown.length === matching.length;
    more.textContent = `Show all ${matching.length.toLocaleString("en")} rows`;
    nothing.textContent = shown.length ? "" : `No row matches “${filter.value.trim()}”.`;
  };

  const refresh = () => {
    show();
    fit();
  };

  const sort = (header) => {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    const key = (cell) => ({ figure: figureOf(cell), text: cell.textContent });
    const keys = new Map(rows.map((row) => [row, key(row.cells[header.cellIndex])]));
    // Figures come first, then words, and empty entries last, in either direction.
    const kind = ({ figure, text }) => (!isNaN(figure) ? 0 : text ? 1 : 2);
    rows.sort((one, other) => {
      const [a, b] = [keys.get(one), keys.get(other)];
      return kind(a) - kind(b) || sign * (a.figure - b.figure || collator.compare(a.text, b.text));
    });
    for (const each of headers) each.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    refresh();
  };

  for (const header of headers) {
    header.replaceChildren(element("button", { textContent: header.textContent }));
    header.onclick = () => sort(header);
  }
  filter.ariaLabel = `Filter ${table.ariaLabel}`;
  filter.oninput = refresh;
  more.onclick = () => {
    limit = Infinity;
    refresh();
  };
  if (rows.length > 10) block.querySelector(".heading").append(filter);
  block.append(nothing, more);
  show();
  // Only once every table is cut to its first rows, as measuring one lays out the whole page.
  addEventListener("DOMContentLoaded", fit);
  // After Back, the browser puts the filter's text back, and sends no input event.
  addEventListener("pageshow", () => setTimeout(() => filter.value && refresh()));
  addEventListener("resize", fit);
  addEventListener("beforeprint", refresh);
  addEventListener("afterprint", refresh);
}

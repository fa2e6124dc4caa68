// Sorting and filtering. Without this script the tables are whole, in the run's own order.
const FIRST_ROWS = 200; // laying out thousands of rows would make each click take a second

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

for (const block of document.querySelectorAll(".table")) {
  const table = block.querySelector("table");
  const body = table.tBodies[0];
  const headers = [...table.tHead.rows[0].cells];
  const collator = new Intl.Collator("en", { numeric: true });
  const filter = element("input", { type: "search", placeholder: "Filter" });
  const more = element("button", { className: "more" });
  const rows = [...body.rows];
  let limit = FIRST_ROWS;

  const show = () => {
    const words = filter.value.toLowerCase().match(/\S+/g);
    const matches = (row) => {
      const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
      return words.every((word) => text.includes(word));
    };
    const matching = words ? rows.filter(matches) : rows;
    const shown = matching.slice(0, limit);
    if (table.classList.contains("grouped")) {
      const heading = (index) => shown[index]?.cells[0].textContent;
      shown.forEach((row, index) => row.classList.toggle("same", heading(index) === heading(index - 1)));
    }
    body.replaceChildren(...shown);
    more.hidden = shown.length === matching.length;
    more.textContent = `Show all ${matching.length.toLocaleString("en")} rows`;
  };

  const sort = (header) => {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    const numeric = header.classList.contains("figure");
    const key = (cell) => (numeric ? cell.dataset.value : cell.textContent);
    const keys = new Map(rows.map((row) => [row, key(row.cells[header.cellIndex])]));
    const order = (a, b) => sign * (numeric ? a - b : collator.compare(a, b));
    rows.sort((one, other) => {
      const [a, b] = [keys.get(one), keys.get(other)];
      // Empty entries go last, in either direction.
      return a && b ? order(a, b) : !a - !b;
    });
    for (const each of headers) each.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    show();
  };

  for (const header of headers) {
    header.replaceChildren(element("button", { textContent: header.textContent }));
    header.onclick = () => sort(header);
  }
  filter.ariaLabel = `Filter ${table.ariaLabel}`;
  filter.oninput = show;
  more.onclick = () => {
    limit = Infinity;
    show();
  };
  if (rows.length > 10) block.querySelector(".heading").append(filter);
  block.append(more);
  show();
}

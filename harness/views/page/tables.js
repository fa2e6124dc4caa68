// Sorting and filtering. Without this script the tables are whole, in the run's own order.
for (const block of document.querySelectorAll(".table")) {
  const table = block.querySelector("table");
  const body = table.tBodies[0];
  const headers = [...table.tHead.rows[0].cells];
  const collator = new Intl.Collator("en", { numeric: true });

  const regroup = () => {
    if (!table.classList.contains("grouped")) return;
    let last;
    for (const row of [...body.rows].filter((each) => !each.hidden)) {
      row.classList.toggle("same", row.cells[0].textContent === last);
      last = row.cells[0].textContent;
    }
  };

  const sort = (header) => {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    const numeric = header.classList.contains("figure");
    const keyed = [...body.rows].map((row) => {
      const cell = row.cells[header.cellIndex];
      return [numeric ? cell.dataset.value : cell.textContent, row];
    });
    // Empty entries go last, in either direction.
    keyed.sort(([a], [b]) => (a && b ? sign * (numeric ? a - b : collator.compare(a, b)) : !a - !b));
    body.replaceChildren(...keyed.map(([, row]) => row));
    for (const each of headers) each.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    regroup();
  };

  const filter = (query) => {
    const words = query.toLowerCase().split(/\s+/);
    for (const row of body.rows) {
      const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
      row.hidden = !words.every((word) => text.includes(word));
    }
    regroup();
  };

  for (const header of headers) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    header.addEventListener("click", () => sort(header));
  }

  if (body.rows.length > 10) {
    const input = document.createElement("input");
    Object.assign(input, { type: "search", placeholder: "Filter" });
    input.ariaLabel = `Filter ${table.ariaLabel}`;
    input.addEventListener("input", () => filter(input.value));
    block.querySelector(".heading").append(input);
  }
}

const names = new Intl.Collator(document.documentElement.lang, { numeric: true });
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function sort(rows, column, sign) {
  const keyed = rows.map((row) => [row.cells[column].dataset.value ?? row.cells[0].textContent, row]);
  // A zone without a figure comes last in either direction.
  const byFigure = ([a], [b]) => (a === "" || b === "" ? (a === "") - (b === "") : sign * (a - b));
  keyed.sort(column ? byFigure : ([a], [b]) => sign * names.compare(a, b));
  return keyed.map(([, row]) => row);
}

for (const table of document.querySelectorAll(".crop table")) {
  const headings = [...table.tHead.rows[0].cells];
  const search = table.parentElement.querySelector("[type=search]");
  let rows = [...table.tBodies[0].rows];
  const show = () => {
    const wanted = plain(search?.value.trim() ?? "");
    const body = document.createElement("tbody");
    table.tBodies[0].remove();
    body.append(...rows.filter((row) => !wanted || plain(row.cells[0].textContent).includes(wanted)));
    table.tHead.after(body);
  };
  search?.addEventListener("input", show);
  headings.forEach((heading, column) =>
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      rows = sort(rows, column, sign);
      show();
      if (table.getBoundingClientRect().top < 0) table.scrollIntoView();
    }),
  );
}

// The commands name this file as it is called now, if every shell reads that name as it is.
const file = decodeURIComponent(location.pathname.split("/").pop());
if (/^[\p{L}\p{N}_][\p{L}\p{M}\p{N} _.()-]*\.html?$/u.test(file)) {
  for (const blank of document.querySelectorAll(".file")) {
    blank.replaceWith(/[ ()]/.test(file) ? `"${file}"` : file);
  }
}

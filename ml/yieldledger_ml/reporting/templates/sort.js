const body = document.querySelector("#table tbody");
const headings = [...document.querySelectorAll("#table thead th")];
const names = new Intl.Collator(document.documentElement.lang, { numeric: true });

function compare(first, second, sign) {
  const [a, b] = [first.dataset.value, second.dataset.value];
  if (a === undefined) return sign * names.compare(first.textContent, second.textContent);
  // A zone without a figure comes last in either direction.
  return a === "" || b === "" ? (a === "") - (b === "") : sign * (a - b);
}

headings.forEach((heading, column) => {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column], sign)));
  });
});

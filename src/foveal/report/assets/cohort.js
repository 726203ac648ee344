const PAGE = 300;
const table = document.getElementById("cohort");
const filter = document.getElementById("filter");
const more = document.getElementById("more");
const headings = [...table.tHead.rows[0].cells];
const rows = [...table.tBodies[0].rows];
const collator = new Intl.Collator(undefined, { numeric: true });
let limit = PAGE;

// Only the rows in view are in the document, which keeps large cohorts quick.
function show() {
  const wanted = filter.value.toLowerCase();
  const matching = rows.filter((row) => row.textContent.toLowerCase().includes(wanted));
  const shown = matching.slice(0, limit);
  for (const row of shown) row.hidden = false;
  table.tBodies[0].replaceChildren(...shown);
  more.hidden = matching.length <= limit;
}

function sortBy(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of headings) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const numeric = heading.classList.contains("num");
  const keys = new Map(rows.map((row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return [row, numeric ? parseFloat(text) : text];
  }));
  rows.sort((first, second) => {
    const [a, b] = [keys.get(first), keys.get(second)];
    return numeric ? isNaN(a) - isNaN(b) || sign * (a - b) || 0 : sign * collator.compare(a, b);
  });
  show();
}

for (const heading of headings) heading.onclick = () => sortBy(heading);
filter.oninput = show;
more.onclick = () => { limit += PAGE; show(); };
show();

const PAGE = 300;
const table = document.getElementById("cohort");
const filter = document.getElementById("filter");
const more = document.getElementById("more");
const headings = [...table.tHead.rows[0].cells];
const rows = JSON.parse(document.getElementById("data").textContent)
  .map(([hasReport, ...cells]) => ({ hasReport, cells, text: cells.join(" ").toLowerCase() }));
const collator = new Intl.Collator(undefined, { numeric: true });
let limit = PAGE;

function addRow({ hasReport, cells }) {
  const row = table.tBodies[0].insertRow();
  cells.forEach((text, i) => Object.assign(row.insertCell(), { textContent: text, className: headings[i].className }));
  const wrap = (i, tag, properties) =>
    row.cells[i].replaceChildren(Object.assign(document.createElement(tag), { textContent: cells[i], ...properties }));
  if (hasReport) wrap(0, "a", { href: `${cells[0]}/report.html` });
  wrap(1, "span", { className: `status ${cells[1]}` });
  row.cells[2].className = "reason";
}

// Only the rows in view are in the document, which keeps large cohorts quick.
function show() {
  const wanted = filter.value.toLowerCase();
  const matching = rows.filter((row) => row.text.includes(wanted));
  table.tBodies[0].replaceChildren();
  matching.slice(0, limit).forEach(addRow);
  more.hidden = matching.length <= limit;
}

function sortBy(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of headings) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const numeric = heading.classList.contains("num");
  const keys = new Map(rows.map((row) => {
    const text = row.cells[heading.cellIndex];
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

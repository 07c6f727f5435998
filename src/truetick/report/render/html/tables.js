// Sorts and searches a table, of which only the first rows need be in the page.

const MORE_ROWS = 200;
const FEWEST_TO_SEARCH = 5;
const SIZES = { ns: 1, us: 1e3, ms: 1e6, s: 1e9, kB: 1e3, MB: 1e6, GB: 1e9 };

// The number that a cell stands for, as in "1,200", "3.1 ms" or "+4%". NaN for any other.
function valueOf(cell) {
  const [, digits, unit] = /^(?:mean )?([-+]?[\d,]*\.?\d+) ?([a-zA-Z%]*)/.exec(cell) ?? [];
  const number = Number(digits?.replaceAll(",", ""));
  return number * (SIZES[unit] ?? 1);
}

function startTable(figure, rowCount, allRows) {
  const body = figure.querySelector("tbody");
  const headings = [...figure.querySelectorAll("th")];
  const [search, count, more] = ["input", "output", "p button"].map((name) => figure.querySelector(name));
  const elements = [...body.rows];
  let limit = elements.length;
  let rows, bars, order, texts;

  const withRows = (change) => async () => {
    ({ rows, bars } = await allRows());
    order ??= [...rows.keys()];
    change?.();
    draw();
  };

  function elementOf(number) {
    if (!elements[number]) {
      const element = (elements[number] = elements[0].cloneNode(true));
      element.querySelectorAll("span").forEach((span, column) => (span.textContent = rows[number][column]));
      element.querySelector(".bar")?.style.setProperty("width", `${100 * bars[number]}%`);
    }
    return elements[number];
  }

  function draw() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) texts ??= rows.map((row) => row.join("\n").toLowerCase());
    const found = order.filter((number) => words.every((word) => texts[number].includes(word)));
    const shown = found.slice(0, limit);
    body.replaceChildren(...shown.map(elementOf));
    const [some, matching, all] = [shown, found, rows].map(({ length }) => length.toLocaleString("en"));
    count.value = words.length ? `${matching} of ${all} rows match.` : some === all ? "" : `${some} of ${all} rows.`;
    more.hidden = shown.length === found.length;
  }

  function sortBy(heading, column) {
    const values = rows.map((row) => (heading.matches(".r") ? valueOf(row[column]) : NaN));
    const numeric = values.some((value) => !Number.isNaN(value));
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
    const sign = descending ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";
    const byValue = (a, b) => Number.isNaN(values[a]) - Number.isNaN(values[b]) || sign * (values[a] - values[b]);
    const collator = new Intl.Collator("en", { numeric: true });
    const byText = (a, b) => sign * collator.compare(rows[a][column], rows[b][column]);
    // Rows come largest first, so that order settles what rounding made equal.
    order = [...rows.keys()].sort((a, b) => (numeric ? byValue(a, b) || sign * (b - a) : byText(a, b)));
  }

  headings.forEach((heading, column) => {
    if (!heading.textContent) return;
    const button = Object.assign(document.createElement("button"), { type: "button" });
    button.append(...heading.childNodes);
    button.onclick = withRows(() => sortBy(heading, column));
    heading.append(button);
  });
  search.hidden = rowCount < FEWEST_TO_SEARCH;
  search.oninput = withRows();
  more.hidden = limit === rowCount;
  more.onclick = withRows(() => (limit += MORE_ROWS));
}

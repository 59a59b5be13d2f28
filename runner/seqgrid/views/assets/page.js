// Filters, the leaderboard and polling. The charts are defined in figures.py.
const find = (selector) => document.querySelector(selector);
const distinct = (values) => [...new Set(values)];
const natural = new Intl.Collator("en", { numeric: true }).compare;
const MOST_ROWS = 500;

let content = JSON.parse(find("#data").textContent);
// What the user has picked lives in the address, so that it survives updates, reloads and bookmarks.
const wanted = new URLSearchParams(location.hash.slice(1));
let sorting = null;

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Keeps one <select> for each name and touches it only on a change, which would close an open list.
function picker(parent, name, label, options) {
  let select = parent.querySelector(`select[name="${name}"]`);
  if (!select) {
    select = element("select", { name });
    select.onchange = () => {
      wanted.set(name, select.value);
      history.replaceState(null, "", `#${wanted}`);
      draw();
    };
    parent.append(element("label", {}, label, select));
  }
  const value = options.includes(wanted.get(name)) ? wanted.get(name) : (options[0] ?? "");
  const listed = [...options].sort(natural);
  if (JSON.stringify(listed) !== JSON.stringify([...select.options].map((option) => option.value))) {
    select.replaceChildren(...listed.map((option) => new Option(option, option)));
  }
  if (select.value !== value) select.value = value;
  select.parentNode.hidden = !options.length;
  return value;
}

// Each filter offers what the ones before it leave. The result is the best row that matches them all.
function choose() {
  let rows = content.tables.accuracy ?? [];
  find("#filters").hidden = find("#leaderboard").hidden = !rows.length;
  for (const { name, label } of content.filters) {
    const value = picker(find("#filters"), name, label, distinct(rows.map((row) => row[name])));
    rows = rows.filter((row) => row[name] === value);
  }
  return rows[0] ?? {};
}

const matching = (rows, chosen, names) => rows.filter((row) => names.every((name) => row[name] === chosen[name]));

function columnsOf(rows) {
  const text = (name, title, read = (row) => row[name]) => ({ name, title, read, numeric: false });
  const number = (name, title, read = (row) => row.printed[name]) => ({ name, title, read, numeric: true });
  const interval = ({ printed }) => printed.ci_low && `${printed.ci_low} to ${printed.ci_high}`;
  const ranks = [2, 3, 5, 10].filter((rank) => rank <= rows[0].curve.length);
  const varies = (name) => rows.some((row) => row[name] !== rows[0][name]);
  return [
    text("model", "Model"),
    ...[text("fragments", "Rows"), text("train", "Training")].filter(({ name }) => varies(name)),
    number("top1", "Top-1"),
    number("interval", "95% interval", interval),
    number("sd", "SD"),
    ...ranks.map((rank) => number(`top${rank}`, `Top-${rank}`)),
    number("balanced_accuracy", "Balanced"),
    number("seconds", "Seconds", (row) => row.seconds.toFixed(1)),
    number("missing", "Fits missing", (row) => (row.missing ? String(row.missing) : "")),
    text("cell", "Chosen cell"),
  ].filter((column) => rows.some(column.read));
}

function drawLeaderboard(chosen) {
  const rows = matching(content.tables.accuracy, chosen, ["split", "subset", "level"]);
  const columns = columnsOf(rows);
  const sorted = columns.find((column) => column.name === sorting?.name);
  if (sorted) {
    const compare = sorted.numeric ? (a, b) => (parseFloat(a) || 0) - (parseFloat(b) || 0) : natural;
    rows.sort((a, b) => sorting.sign * compare(sorted.read(a), sorted.read(b)));
  }
  const cell = (tag, column, child) => {
    const node = element(tag, { className: column.numeric ? "number" : "" }, child);
    node.dataset.column = column.name;
    return node;
  };
  const headings = columns.map((column) => {
    const onclick = () => {
      sorting = { name: column.name, sign: column === sorted ? -sorting.sign : column.numeric ? -1 : 1 };
      drawLeaderboard(chosen);
      find(`th[data-column="${column.name}"] button`).focus();
    };
    const heading = cell("th", column, element("button", { onclick }, column.title));
    if (column === sorted) heading.ariaSort = sorting.sign > 0 ? "ascending" : "descending";
    return heading;
  });
  const lines = rows.filter((row, place) => place < MOST_ROWS || row.prior).map((row) => {
    const className = row === chosen ? "chosen" : row.prior ? "prior" : "";
    return element("tr", { className }, ...columns.map((column) => cell("td", column, column.read(row))));
  });
  find("#leaderboard thead").replaceChildren(element("tr", {}, ...headings));
  find("#leaderboard tbody").replaceChildren(...lines);
}

function rowsOf({ table, follows }, chosen) {
  const rows = matching(content.tables[table] ?? [], chosen, follows.filter((name) => name !== "model"));
  if (!follows.includes("model")) return rows;
  const own = matching(rows, chosen, ["model"]);
  return own.length ? own : rows.slice(0, 1);
}

function offers(rows, field) {
  const first = rows[0][field];
  return Array.isArray(first) ? first.length > 0 : rows.some((row) => row[field] !== first);
}

function subtitle(figure, rows) {
  const parts = content.filters
    .filter(({ name }) => rows[0][name] && rows.every((row) => row[name] === rows[0][name]))
    .map(({ name, caption }) => caption.replace("{}", () => rows[0][name]));
  if (["confusion", "classes"].includes(figure.name) && rows[0].note) parts.push(rows[0].note);
  return parts.join(", ").match(/\S.{0,83}(?=\s|$)|\S+/g) ?? [];
}

async function drawFigure(figure, chosen) {
  const id = `figure-${figure.name}`;
  const card = find(`#${id}`) ?? find("#figures").appendChild(element("figure", { id }, element("div")));
  const rows = rowsOf(figure, chosen);
  card.hidden = !rows.length || (figure.needs !== null && !offers(rows, figure.needs));
  if (card.hidden) return;
  const values = { model: chosen.model ?? "" };
  if (rows[0].axes) {
    values.across = picker(card, "across", "Across", rows[0].axes);
    values.up = picker(card, "up", "Up", rows[0].axes.filter((axis) => axis !== values.across));
  }
  const spec = JSON.stringify({
    ...figure.spec,
    title: { text: figure.spec.title, subtitle: subtitle(figure, rows) },
    params: Object.entries(values).map(([name, value]) => ({ name, value })),
    datasets: { rows },
  });
  if (spec === card.spec) return;
  card.spec = spec;
  card.chart?.finalize();
  // Holding the height keeps the page from jumping while the chart is replaced.
  card.style.minHeight = `${card.offsetHeight}px`;
  card.chart = await vegaEmbed(card.firstChild, JSON.parse(spec), {
    renderer: "svg",
    actions: { export: true, source: false, compiled: false, editor: false },
    downloadFileName: figure.name,
    scaleFactor: { png: 4 },
  });
  card.style.minHeight = "";
}

let drawing = Promise.resolve();

function draw() {
  const chosen = choose();
  const shown = content;
  if (chosen.model !== undefined) drawLeaderboard(chosen);
  find("#figures").ariaBusy = "true";
  const turn = (drawing = drawing.then(async () => {
    for (const figure of shown.figures) {
      await new Promise((resume) => setTimeout(resume));
      if (turn !== drawing) return;
      await drawFigure(figure, chosen).catch(console.error);
    }
    if (turn === drawing) find("#figures").ariaBusy = "false";
  }));
}

function replace(id, html) {
  const node = find(`#${id}`);
  if (node.shown !== html) node.innerHTML = node.shown = html;
}

async function poll() {
  const state = await fetch(`state.json?${content.stamp}`).then((reply) => reply.json()).catch(() => null);
  find("#offline").hidden = state !== null;
  if (state) replace("progress", state.progress);
  if (state?.content) {
    if (state.content.figures.length !== content.figures.length) find("#figures").replaceChildren();
    content = state.content;
    for (const id of ["answer", "comparison", "method"]) replace(id, content.sections[id] ?? "");
    draw();
  }
  setTimeout(poll, state ? 1000 : 5000);
}

draw();
if (content.live) setTimeout(poll, 1000);

// A RiskCurve: one axis runs across the chart, and each of the others has a slider.

const { axes, views, labels } = content;
const LOOKS = {
  test: [INK, "solid", 3],
  median: [GREEN, "solid", 2],
  train: [PURPLE, "dash", 2],
  bias: [ORANGE, "dash", 2],
  variance: [BLUE, "solid", 1.5],
  noise: [GREY, "dot", 2],
};
const BORDERS = { solid: "solid", dash: "dashed", dot: "dotted" };
const SCALES = { linear: "linear", log: "logarithmic" };
const MOST_MARKED_POINTS = 25;
const positions = axes.map(() => 0);

const look = (field) => LOOKS[field] ?? LOOKS.test;
const across = () => Number(element("across").value);
const view = () => views[element("view").value];
const valuesOf = (field) => arrays[field].line(...positions.map((at, k) => (k === across() ? null : at)));
const size = (value) => (Number.isInteger(value) && value < 1e15 ? String(value) : number(Number(value), 4));

function fill(id, entries) {
  element(id).replaceChildren(...entries.map(([value, text]) => new Option(text, value)));
  element(id).parentElement.hidden = entries.length < 2;
}

// The legend is a row of check boxes, so that a line can be hidden from the keyboard too.
function chooseView() {
  fill("scale", Object.keys(view().limits).map((kind) => [kind, SCALES[kind]]));
  element("legend").replaceChildren(...view().fields.map((field) => {
    const key = element("key").content.cloneNode(true);
    const [color, dash] = look(field);
    key.querySelector("input").id = `show-${field}`;
    Object.assign(key.querySelector(".swatch").style, { color, borderTopStyle: BORDERS[dash] });
    key.querySelector("label").append(labels[field]);
    return key;
  }));
}

function makeSliders() {
  for (const slider of document.querySelectorAll("input[type=range]")) slider.parentElement.remove();
  axes.forEach(({ label, values }, k) => {
    if (k === across()) return;
    const control = element("slider").content.cloneNode(true);
    Object.assign(control.querySelector("label"), { textContent: label, htmlFor: `axis-${k}` });
    const slider = control.querySelector("input");
    Object.assign(slider, { id: `axis-${k}`, max: values.length - 1, value: positions[k] });
    slider.addEventListener("input", () => (positions[k] = slider.valueAsNumber));
    element("slider").before(control);
  });
}

// Plotly would leave a gap at an infinite value, where the line should leave by the edge.
function drawable(values, [low, high]) {
  const far = 1e3 * (high - low || 1);
  return values.map((value) => Math.min(Math.max(value, low - far), high + far));
}

function traces(x, main, limits) {
  const band = view().band.map((field, k) => ({
    ...trace(x, drawable(valuesOf(field), limits), GREEN, "solid", 0),
    hoverinfo: "skip",
    fill: k === 1 ? "tonexty" : "none", fillcolor: "rgba(0, 158, 115, 0.15)",
  }));
  const lines = view().fields.map((field) => ({
    ...trace(x, drawable(valuesOf(field), limits), ...look(field)),
    name: plain(labels[field]), meta: field, visible: element(`show-${field}`).checked,
    mode: x.length > MOST_MARKED_POINTS ? "lines" : "lines+markers", marker: { size: 5 },
    text: valuesOf(field).map((value) => number(value, 4)), hovertemplate: "%{text}",
  }));
  const infinite = x.filter((_, k) => main[k] === Infinity);
  const marks = {
    name: "infinite", x: infinite, y: infinite.map(() => limits[1]), mode: "markers", hoverinfo: "skip",
    cliponaxis: false, marker: { symbol: "triangle-up", size: 10, color: INK },
  };
  return [...band, ...lines, marks];
}

// The threshold along n depends on d, and that along d on n.
function threshold() {
  const other = axes.findIndex(({ name }, k) => k !== across() && ["n", "d"].includes(name));
  return axes[across()].thresholds[positions[other] ?? 0] ?? null;
}

// Plotly would label a short logarithmic axis with bare digits, as in 8, 9, 10, 2, 3.
function logTicks(values) {
  const decades = Math.log10(values.at(-1) / values[0]);
  if (decades > 3) return {};
  return { tickformat: "~g", ...(decades > 0.7 && { dtick: "D2" }) };
}

function drawChart() {
  const { label, values, scale } = axes[across()];
  const kind = element("scale").value;
  const limits = view().limits[kind];
  const [low, high] = kind === "log" ? limits.map(Math.log10) : limits;
  const margin = 0.03 * (high - low || 1);
  const isListed = scale === "category" || values.length === 1;
  const type = isListed ? "category" : scale;
  const at = isListed ? null : threshold();
  const main = valuesOf(view().fields[0]);
  element("marks").textContent = [
    view().band.length && valuesOf("low").some(Number.isFinite) && content.bandMeaning,
    at !== null && `The upright line is the interpolation threshold, at ${at}.`,
    main.includes(Infinity) && "At a triangle the mean is infinite.",
  ].filter(Boolean).join(" ");
  Plotly.react("chart", traces(isListed ? values.map(size) : values, main, limits), layout({
    xaxis: axis(label, { type, showgrid: false, nticks: 9, ...(type === "log" && logTicks(values)) }),
    yaxis: axis(view().title, { type: kind, range: [low - margin, high + margin], tickformat: "~g", nticks: 8 }),
    shapes: at === null ? [] : [verticalRule(at)],
    hovermode: "x unified",
  }), { displayModeBar: false, responsive: true });
}

function drawTable() {
  const { label, values } = axes[across()];
  const fields = [...view().fields, ...view().band];
  const columns = fields.map(valuesOf);
  const row = (tag, texts) => {
    const cells = texts.map((text) => Object.assign(document.createElement(tag), { textContent: text }));
    const line = document.createElement("tr");
    line.append(...cells);
    return line;
  };
  const table = document.querySelector("table");
  table.replaceChildren(row("th", [label, ...fields.map((field) => labels[field])]));
  values.forEach((value, k) =>
    table.append(row("td", [size(value), ...columns.map((column) => number(column[k], 6))])));
}

function draw() {
  axes.forEach(({ values }, k) => {
    if (k !== across()) showValue(element(`axis-${k}`), size(values[positions[k]]));
  });
  drawChart();
  if (element("numbers").open) drawTable();
}

fill("across", axes.map(({ label }, k) => [k, label]));
fill("view", views.map(({ title }, k) => [k, title]));
element("across").value = content.across;
chooseView();
makeSliders();
const redraw = start(draw);

element("across").addEventListener("input", makeSliders);
element("view").addEventListener("input", chooseView);
document.querySelector(".board").addEventListener("input", redraw);
element("numbers").addEventListener("toggle", redraw);

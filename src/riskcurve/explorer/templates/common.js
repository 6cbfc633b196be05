// What both pages share: reading the numbers, sliders, and the look of a chart.

const element = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const [BLUE, ORANGE, GREEN, PURPLE, INK, GREY, RULE] =
  ["blue", "orange", "green", "purple", "ink", "grey", "rule"].map(colour);

// The inverse of `packed` in packing.py.
async function unpack({ shape, type, resolution, bytes }) {
  const text = atob(bytes);
  const compressed = new Uint8Array(text.length).map((_, k) => text.charCodeAt(k));
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const Values = { int16: Int16Array, float32: Float32Array, float64: Float64Array }[type];
  const values = new Values(await new Response(stream).arrayBuffer());
  if (resolution) for (let k = 1; k < values.length; k++) values[k] += values[k - 1];

  const at = (...place) =>
    values[shape.reduce((flat, size, axis) => flat * size + place[axis], 0)] * (resolution ?? 1);
  // The values along the one axis whose place is given as null.
  const line = (...place) =>
    Array.from({ length: shape[place.indexOf(null)] }, (_, k) => at(...place.map((p) => p ?? k)));
  return { at, line };
}

const content = JSON.parse(element("content").textContent);
const arrays = {};
for (const [name, array] of Object.entries(content.arrays)) arrays[name] = await unpack(array);

function number(value, digits = 3) {
  if (Number.isNaN(value)) return "unknown";
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "-∞";
  const rounded = Number(value.toPrecision(digits));
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e5);
  return isPlain ? String(rounded) : rounded.toExponential().replace("+", "");
}

// A slider's own value is only a position, so both the eye and a screen reader need the text.
function showValue(slider, text) {
  slider.setAttribute("aria-valuetext", text);
  slider.parentElement.querySelector(".value").textContent = text;
}

// Plotly reads some tags in its text, so text that may be a user's is escaped.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const axis = (title, options) => ({
  title: { text: plain(title), standoff: 6 },
  fixedrange: true,
  zeroline: false,
  showline: true,
  linecolor: GREY,
  gridcolor: RULE,
  ticks: "outside",
  exponentformat: "power",
  ...options,
});

const layout = (options) => ({
  margin: { l: 68, r: 12, t: 14, b: 44 },
  font: { family: "system-ui, sans-serif", size: 12, color: INK },
  showlegend: false,
  ...options,
});

const trace = (x, y, color, dash = "solid", width = 2) => ({
  x, y, mode: "lines", line: { color, dash, width, simplify: false },
});

const verticalRule = (x) => ({
  type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1,
  line: { color: GREY, width: 1, dash: "dot" },
});

// Draw now, and return a function that draws again. Moves within one frame share one drawing.
function start(draw) {
  const page = document.querySelector("main");
  const drawNow = () => {
    draw();
    page.setAttribute("aria-busy", "false");
  };
  drawNow();
  return () => {
    if (page.getAttribute("aria-busy") === "false") requestAnimationFrame(drawNow);
    page.setAttribute("aria-busy", "true");
  };
}

// The lesson. Each view looks up its numbers by the sliders' positions; lesson.py computed them.

const { features, rows, noises, penalties, times } = content;
const choices = { features, rows, noise: noises, penalty: penalties, time: [...times, Infinity] };
const STILL = { staticPlot: true, responsive: true };
const ERROR_RANGE = [2e-3, 100];
let dataSet = 0;

const position = (name) => element(name).valueAsNumber;
const chosen = (name) => choices[name][position(name)];
function choose(values) {
  for (const [name, value] of Object.entries(values)) element(name).value = choices[name].indexOf(value);
}

// The learners are listed as each penalty, from none, and then each time.
const learner = () =>
  Number.isFinite(chosen("time")) ? penalties.length + position("time") : position("penalty");

function stop(name) {
  const n = chosen("rows");
  const changes = {
    few: { features: 2 },
    enough: { features: 6 },
    threshold: {},
    beyond: { features: features.at(-1) },
    penalty: { penalty: 0.01 },
    stopped: { time: 1000 },
  };
  return { features: n, penalty: 0, time: Infinity, ...changes[name] };
}

function story() {
  const [d, n] = [chosen("features"), chosen("rows")];
  if (chosen("penalty") > 0)
    return "A penalty damps the modes with small singular values, and the peak sinks below the pale curve of the plain fit. Too much damps the signal too, and the bias rises.";
  if (Number.isFinite(chosen("time")))
    return "Training fits the large modes first. Stopped early, it never reaches the small ones, so it acts as a penalty does. Train for longer, and the peak grows back.";
  if (chosen("noise") === 0)
    return "Without noise there is no variance. All that a small singular value can amplify is the part of the function that the features miss.";
  if (d === n)
    return "With as many features as rows, just one fit passes through every point. The smallest singular value is tiny, so the fit amplifies the noise along that mode.";
  if (d > n)
    return "Many fits now pass through every point, and the one with the smallest coefficients is taken. As d grows the small singular values rise, the fit calms down, and the error falls again.";
  const [bias, variance] = [biasAt(position("features")), varianceAt(position("features"))];
  if (bias > variance)
    return "The model is too stiff to follow the function, so there is more bias than variance. Add features.";
  return variance < content.noiseVariances[position("noise")]
    ? "The model follows the function, and still averages the noise away. This is the classical optimum. Add features, and watch the variance."
    : "The spare features follow the noise. The variance climbs as d nears n: the model overfits.";
}

const design = (d) => [dataSet, position("rows"), d];
const biasAt = (d) => arrays.bias.at(...design(d), learner());
const varianceAt = (d) => arrays.variance.at(...design(d), position("noise"), learner());

function drawFit() {
  const points = content.points[dataSet][position("rows")];
  const fit = arrays.fit.line(...design(position("features")), position("noise"), learner(), null);
  const traces = [
    { name: "truth", ...trace(content.inputs, content.truth, GREY, "dash", 1.5) },
    { name: "fit", ...trace(content.inputs, fit, BLUE, "solid", 2.5) },
    { name: "points", x: points.x, y: points.y[position("noise")], mode: "markers", marker: { color: INK, size: 7 } },
  ];
  const axes = {
    xaxis: axis("Input, x", { range: [-1.03, 1.03], showgrid: false }),
    yaxis: axis("Target, y", { range: [-2.6, 2.6] }),
  };
  Plotly.react("fit-chart", traces, layout(axes), STILL);
}

function drawError() {
  const [d, noise] = [position("features"), position("noise")];
  const test = arrays.test.line(...design(null), noise, learner());
  const noiseVariance = content.noiseVariances[noise];
  const [low, high] = ERROR_RANGE;
  const symbol = test[d] > high ? "triangle-up" : test[d] < low ? "triangle-down" : "circle";
  const traces = [
    { name: "plain", ...trace(features, arrays.test.line(...design(null), noise, 0), "#c9c9c9") },
    { name: "noise", ...trace(features, features.map(() => noiseVariance), GREY, "dot") },
    { name: "bias", ...trace(features, features.map((_, k) => biasAt(k)), ORANGE, "dash") },
    { name: "variance", ...trace(features, features.map((_, k) => varianceAt(k)), BLUE) },
    { name: "test", ...trace(features, test, INK, "solid", 3) },
    {
      name: "here", x: [features[d]], y: [Math.min(Math.max(test[d], low), high)], mode: "markers",
      cliponaxis: false, marker: { symbol, size: 14, color: "#f0e442", line: { color: INK, width: 2 } },
    },
  ];
  const n = chosen("rows");
  Plotly.react("error-chart", traces, layout({
    xaxis: axis("Features, d", {
      type: "log", range: [0.93, 1.07 * features.at(-1)].map(Math.log10), showgrid: false,
      tickvals: [1, 2, 5, 10, 20, 50, 100, 200],
    }),
    yaxis: axis("Mean squared error", { type: "log", range: ERROR_RANGE.map(Math.log10), dtick: 1, tickformat: "~g" }),
    shapes: [verticalRule(n)],
    annotations: [{
      text: "d = n", x: Math.log10(n), xanchor: "left", y: 0, yref: "paper", yanchor: "bottom",
      showarrow: false, bgcolor: "rgba(255, 255, 255, 0.8)",
    }],
  }), STILL);
  const parts = { test: test[d], bias: biasAt(d), variance: varianceAt(d), "noise-variance": noiseVariance };
  for (const [id, value] of Object.entries(parts)) element(id).textContent = number(value);
}

function drawModes() {
  const place = design(position("features"));
  const singular = arrays.singular.line(...place, null).filter((value) => value > 0);
  const gains = arrays.gain.line(...place, learner(), null).slice(0, singular.length);
  const shares = arrays.share.line(...place, position("noise"), learner(), null).slice(0, singular.length);
  const modes = singular.map((_, k) => k + 1);
  const marker = {
    size: 8, color: gains, cmin: 0, cmax: 1, colorscale: [[0, "#ffffff"], [1, INK]],
    line: { color: INK, width: 1 },
  };
  const traces = [
    { name: "singular", x: modes, y: singular, mode: "markers", marker, yaxis: "y2" },
    { name: "share", x: modes, y: shares, type: "bar", marker: { color: BLUE } },
  ];
  const lowest = Math.min(-6, Math.floor(Math.log10(singular.at(-1)) - 0.3));
  Plotly.react("mode-chart", traces, layout({
    xaxis: axis("Mode, from largest to smallest", { range: [0.3, chosen("rows") + 0.7], showgrid: false }),
    yaxis: axis("Share of error", { domain: [0, 0.4], range: [0, 1.02], tickformat: ".0%", dtick: 0.5 }),
    yaxis2: axis("Singular value", { domain: [0.5, 1], type: "log", range: [lowest, 1.3], dtick: 2 }),
  }), STILL);
  const largest = Math.max(...shares);
  const lead = largest > 0
    ? `The variance of mode ${shares.indexOf(largest) + 1} is ${number(100 * largest, 2)}% of the error.`
    : "No mode adds variance to speak of.";
  element("modes").textContent = `${lead} A hollow dot is a mode that the fit leaves out.`;
}

function draw() {
  const words = { penalty: { 0: "none" }, time: { Infinity: "∞" } };
  for (const name of Object.keys(choices))
    showValue(element(name), words[name]?.[chosen(name)] ?? number(chosen(name)));
  element("draw-value").textContent = `(${dataSet + 1} of ${content.points.length})`;
  for (const button of element("tour").children) {
    const isHere = Object.entries(stop(button.dataset.stop)).every(([name, value]) => chosen(name) === value);
    button.setAttribute("aria-pressed", isHere);
  }
  // A screen reader announces every change of this text, so it changes only when it must.
  if (element("story").textContent !== story()) element("story").textContent = story();
  drawFit();
  drawError();
  drawModes();
}

for (const [name, values] of Object.entries(choices)) element(name).max = values.length - 1;
choose({ rows: 20, noise: 0.25 });
choose(stop("few"));
const redraw = start(draw);

document.querySelector("form").addEventListener("input", ({ target }) => {
  if (target.id === "penalty") choose({ time: Infinity });
  if (target.id === "time") choose({ penalty: 0 });
  redraw();
});
element("draw").addEventListener("click", () => {
  dataSet = (dataSet + 1) % content.points.length;
  redraw();
});
for (const button of element("tour").children)
  button.addEventListener("click", () => {
    choose(stop(button.dataset.stop));
    redraw();
  });

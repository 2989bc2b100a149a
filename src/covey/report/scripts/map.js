// Puts a map to explore in place of the static one.
// Users' text enters the page only as text nodes. Plotly, which reads markup, gets it escaped.
"use strict";
(() => {
  const MOST_SVG_POINTS = 3000, MOST_KEYS = 40, MOST_TAGS = 24, MOST_CELLS = 12;
  const SYMBOLS = ["circle", "square", "triangle-up"], SIGNS = ["●", "■", "▲"];
  const ARRAYS = { i1: Int8Array, i2: Int16Array, f4: Float32Array, f8: Float64Array };
  const CONFIG = {
    responsive: true,
    displaylogo: false,
    displayModeBar: true,
    showTips: false,
    modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d"]],
    plotGlPixelRatio: devicePixelRatio,
  };

  const part = (name) => document.getElementById(`explore-${name}`);
  const element = (tag, ...children) => {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
  };
  const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const unpacked = ({ type, bytes }) => {
    const text = atob(bytes), raw = new Uint8Array(text.length);
    for (let at = 0; at < raw.length; at++) raw[at] = text.charCodeAt(at);
    return new ARRAYS[type](raw.buffer);
  };
  const written = (value) =>
    value.toLocaleString("en", Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });
  const sorted = (values) => Float64Array.from(values).filter(Number.isFinite).sort();
  const quantile = (ordered, share) => ordered[Math.round(share * (ordered.length - 1))];
  const picked = (values, rows) => rows.map((row) => values[row]);

  const data = JSON.parse(part("data").textContent, (_, value) => (value?.bytes === undefined ? value : unpacked(value)));
  const everyRow = [...data.numbers.keys()];
  const needsWebGL = everyRow.length > MOST_SVG_POINTS;
  if (needsWebGL && !document.createElement("canvas").getContext("webgl")) return;

  const plot = part("plot"), tip = part("tip"), figure = document.getElementById("map");
  const labels = () => data.answers[part("answer").selectedIndex].labels;
  const givenNames = JSON.parse(part("figure").dataset.names);
  const clusterName = (label) => {
    const given = part("answer").selectedIndex === 0 && givenNames[label];
    return label < 0 ? "Noise" : given ? `${label} · ${given}` : `Cluster ${label}`;
  };
  const size = Math.min(9, Math.max(3, 260 / Math.sqrt(everyRow.length)));

  function trace(rows, marker) {
    return {
      type: needsWebGL ? "scattergl" : "scatter",
      mode: "markers",
      x: picked(data.x.values, rows),
      y: picked(data.y.values, rows),
      customdata: rows,
      hoverinfo: "none",
      marker: { size, opacity: 0.75, line: { width: 0 }, ...marker },
    };
  }

  // Colours come round again, each time with another shape, as on the static map.
  function style(code) {
    if (code < 0) return { color: data.noiseColour, symbol: SYMBOLS[0] };
    const hues = data.colours.length;
    return { color: data.colours[code % hues], symbol: SYMBOLS[Math.floor(code / hues) % SYMBOLS.length] };
  }

  function key(code, name, count) {
    const { color, symbol } = style(code), sign = element("span", SIGNS[SYMBOLS.indexOf(symbol)]);
    sign.style.color = color;
    return element("span", sign, ` ${name} (${written(count)})`);
  }

  const groups = (rows, codeOf) => [...Map.groupBy(rows, codeOf)].sort(([a], [b]) => a - b);

  function byCode(rows, codes, nameOf) {
    const styles = data.colours.length * SYMBOLS.length;
    return {
      traces: groups(rows, (row) => codes[row] % styles).map(([code, own]) => trace(own, style(code))),
      keys: groups(rows, (row) => codes[row]).slice(0, MOST_KEYS).map(([code, own]) => key(code, nameOf(code), own.length)),
    };
  }

  function byNumber(rows, values) {
    const missing = rows.filter((row) => Number.isNaN(values[row]));
    const known = rows.filter((row) => !Number.isNaN(values[row]));
    // A few far values must not take the whole scale.
    const ordered = sorted(values), [cmin, cmax] = [0.02, 0.98].map((share) => quantile(ordered, share));
    const scale = { colorscale: "Viridis", colorbar: { thickness: 10, outlinewidth: 0 }, ...(cmin < cmax && { cmin, cmax }) };
    return {
      traces: [trace(missing, style(-1)), trace(known, { color: picked(values, known), ...scale })],
      keys: missing.length ? [key(-1, "no value", missing.length)] : [],
    };
  }

  function coloured(rows) {
    const column = data.columns[part("colour").selectedIndex - 1];
    if (!column) return byCode(rows, labels(), clusterName);
    return column.levels ? byCode(rows, column.values, (code) => column.levels[code] ?? "no value") : byNumber(rows, column.values);
  }

  const isLog = (name) => data[name].name !== "" && name in plot.dataset && data[name].values.every((value) => value > 0);

  function axis(name) {
    const title = data[name].name;
    const shape = { type: isLog(name) ? "log" : "linear", zeroline: false, automargin: true, gridcolor: "#e9edf0" };
    return { ...shape, visible: title !== "", title: { text: escaped(title.slice(0, 80)) } };
  }

  // Each cluster's number, on the member nearest to its middle.
  function tag([label, rows]) {
    const [xs, ys] = ["x", "y"].map((name) => picked(data[name].values, rows).map((value) => (isLog(name) ? Math.log10(value) : value)));
    const [x, y] = [xs, ys].map((values) => quantile(sorted(values), 0.5));
    const distances = xs.map((_, at) => Math.hypot(xs[at] - x, ys[at] - y));
    const at = distances.indexOf(sorted(distances)[0]);
    return { x: xs[at], y: ys[at], text: `<b>${label}</b>`, showarrow: false, bgcolor: "#fffd", bordercolor: "#39424b", borderpad: 2 };
  }

  function draw() {
    const current = labels(), only = part("cluster").value;
    const isShown = (row) => only === "" || current[row] === Number(only);
    const rows = everyRow.filter(isShown), { traces, keys } = coloured(rows);
    const others = { ...trace(everyRow.filter((row) => !isShown(row)), { color: "#e1e5e9" }), hoverinfo: "skip" };
    const layout = {
      xaxis: axis("x"),
      yaxis: axis("y"),
      annotations: groups(rows, (row) => current[row]).filter(([label]) => label >= 0 && label < MOST_TAGS).map(tag),
      margin: { l: 8, r: 8, t: 30, b: 8 },
      font: { family: "system-ui, sans-serif", color: "#39424b" },
      showlegend: false,
      hovermode: "closest",
      dragmode: "zoom",
      uirevision: "keep the zoom",
    };
    part("keys").replaceChildren(...keys);
    Plotly.react(plot, [others, ...traces], layout, CONFIG);
  }

  function listClusters() {
    const found = [...new Set(labels())].sort((a, b) => a - b);
    part("cluster").replaceChildren(new Option("All clusters", ""), ...found.map((label) => new Option(clusterName(label), label)));
  }

  function thumbnail(row) {
    const { across, width, height, gap } = data.thumbnails, canvas = element("canvas");
    Object.assign(canvas, { width, height });
    const left = (row % across) * (width + gap), top = Math.floor(row / across) * (height + gap);
    canvas.getContext("2d").drawImage(sheet, -left - gap / 2, -top - gap / 2);
    return canvas;
  }

  // `one` is how the column writes 1, such as "$1" or "1%".
  const amount = (value, one) => (value < 0 ? "-" : "") + one.replace("1", written(Math.abs(value)));

  function cell({ name, one, levels, values }, row) {
    const text = levels ? levels[values[row]] : Number.isNaN(values[row]) ? null : amount(values[row], one);
    return element("div", `${name}: ${text ?? "no value"}`);
  }

  function describe({ points: [{ customdata: row, bbox }] }) {
    const colouring = data.columns[part("colour").selectedIndex - 1];
    const columns = data.columns.filter((column, at) => at < MOST_CELLS || column === colouring);
    tip.replaceChildren(element("strong", `${clusterName(labels()[row])}, ${data.noun} ${written(data.numbers[row])}`));
    tip.append(...columns.map((column) => cell(column, row)));
    if (data.texts) tip.append(Object.assign(element("div", data.texts[row]), { dir: "auto" }));
    if (data.thumbnails) tip.append(thumbnail(row));
    tip.hidden = false;
    const beside = bbox.x1 + 12 + tip.offsetWidth < plot.offsetWidth ? bbox.x1 + 12 : bbox.x0 - 12 - tip.offsetWidth;
    tip.style.left = `${Math.max(0, beside)}px`;
    tip.style.top = `${Math.max(0, Math.min(bbox.y1 + 12, plot.offsetHeight - tip.offsetHeight))}px`;
  }

  const sheet = new Image();
  if (data.thumbnails) sheet.src = data.thumbnails.address;
  part("answer").append(...data.answers.map(({ name }) => new Option(name)));
  part("colour").append(new Option("Cluster"), ...data.columns.map(({ name }) => new Option(name)));
  for (const select of [part("answer"), part("colour")]) select.parentElement.hidden = select.length < 2;
  part("answer").onchange = () => {
    listClusters();
    draw();
  };
  part("colour").onchange = part("cluster").onchange = draw;
  figure.after(part("figure"));
  part("figure").hidden = false;
  listClusters();
  draw();
  figure.hidden = true;
  plot.on("plotly_hover", describe);
  plot.on("plotly_click", describe);
  plot.on("plotly_unhover", () => (tip.hidden = true));
})();

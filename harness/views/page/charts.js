// A gallery draws one set of charts at a time, and only once it is near the window. On paper it
// draws them all.
const dark = matchMedia("(prefers-color-scheme: dark)");
const SYMBOLS = JSON.parse(document.getElementById("outlines").textContent);
const HINT = "Drag to zoom in, and double-click to zoom out. Click a name to hide it.";

function themed(layout) {
  const colour = (name) => getComputedStyle(document.body).getPropertyValue(name);
  const axis = {
    automargin: true,
    ticks: "outside",
    ticklen: 4,
    tickcolor: colour("--page"),
    zeroline: false,
    gridcolor: colour("--rule"),
    linecolor: colour("--rule"),
  };
  return {
    height: printing() ? 220 : 300,
    margin: { l: 8, r: 12, t: 8, b: 8 },
    paper_bgcolor: colour("--page"),
    plot_bgcolor: colour("--page"),
    font: { family: "system-ui, sans-serif", size: printing() ? 10 : 12, color: colour("--faint") },
    showlegend: false,
    hovermode: "closest",
    // On a touch screen, a drag should scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
}

// Round values between two ends, which are the logarithms of a range.
function roundValues(low, high) {
  const [least, most] = [10 ** low, 10 ** high];
  const series = (from, to, at) => Array.from({ length: to - from + 1 }, (_, n) => at(from + n));
  if (high - low > 1) {
    const decade = (power) => [1, 2, 5].map((step) => step * 10 ** power);
    const values = series(Math.floor(low), Math.ceil(high), decade).flat();
    const every = high - low > 2.4 ? 3 : 1;
    return values.filter((value, n) => n % every === 0 && value >= least && value <= most);
  }
  const unit = 10 ** Math.floor(Math.log10((most - least) / 2));
  const step = unit * [5, 2, 1].find((each) => each * unit <= (most - least) / 2);
  return series(Math.ceil(least / step), Math.floor(most / step), (n) => n * step);
}

// The ticks of a range. A logarithmic axis gets new ones where too few of its own are left, in the
// unit of the nearest of those. An axis of names widens to whole places, so that one is in view.
function ticks(axis, range, mostNames) {
  const [low, high] = [Math.min(...range), Math.max(...range)];
  if (axis.names) {
    const within = (place) => Math.max(0, Math.min(place, axis.names.length - 1));
    const first = within(Math.floor(low + 0.5));
    const last = Math.max(first, within(Math.ceil(high - 0.5)));
    const every = Math.ceil((last - first + 1) / mostNames);
    const tickvals = [...axis.names.keys()].slice(first, last + 1).filter((_, n) => n % every === 0);
    const ends = [first - 0.5, last + 0.5];
    if (axis.range[0] > axis.range[1]) ends.reverse();
    return { tickvals, ticktext: tickvals.map((place) => axis.names[place]), range: ends };
  }
  if (axis.type !== "log" || !axis.tickvals) return {};
  const { tickvals, ticktext } = axis;
  const seen = tickvals.filter((value) => value >= 10 ** low && value <= 10 ** high);
  if (seen.length >= 3 || String(range) === String(axis.range)) return { tickvals, ticktext };
  const nearest = Math.max(0, tickvals.findLastIndex((value) => value <= 10 ** ((low + high) / 2)));
  const [, figure, unit] = ticktext[nearest].replaceAll(",", "").match(/^([\d.]*(?:e[-+]\d+)?)(.*)/);
  const scale = unit ? Number((tickvals[nearest] / figure).toPrecision(3)) : 1;
  const values = roundValues(low - Math.log10(scale), high - Math.log10(scale));
  return {
    tickvals: values.map((value) => value * scale),
    ticktext: values.map((value) => Number(value.toPrecision(10)) + unit),
  };
}

// Rows get the height that their names need. Names that would crowd out the plot go above them.
function withRows(layout, width) {
  const { names } = layout.yaxis;
  if (!names) return layout;
  const longest = Math.max(...names.map((name) => name.length));
  if (longest * layout.font.size * 0.55 < 0.45 * width) {
    return { ...layout, height: Math.max(layout.height, 60 + 20 * names.length) };
  }
  const font = { color: getComputedStyle(document.body).color };
  const above = { xref: "paper", x: 0, xanchor: "left", yanchor: "bottom", yshift: 7, font };
  return {
    ...layout,
    height: 50 + 52 * names.length,
    yaxis: { ...layout.yaxis, showticklabels: false },
    annotations: names.map((text, y) => ({ ...above, text, y, showarrow: false })),
  };
}

function plot(place, { data, layout }) {
  const scales = (range) => ({
    xaxis: ticks(layout.xaxis, range("xaxis"), Math.max(place.clientWidth / 22, 1)),
    yaxis: ticks(layout.yaxis, range("yaxis"), layout.yaxis.names?.length),
  });
  const drawn = withRows(themed(structuredClone(layout)), place.clientWidth);
  for (const [axis, scale] of Object.entries(scales((axis) => layout[axis].range ?? []))) {
    Object.assign(drawn[axis], scale);
  }
  const config = { displayModeBar: false, doubleClick: "reset", showTips: false };
  const fixed = printing();
  Plotly.newPlot(place, structuredClone(data), drawn, { ...config, staticPlot: fixed, responsive: !fixed });
  place.on("plotly_relayout", (change) => {
    const keys = Object.keys(change);
    if (!keys.some((key) => key.includes("range")) || keys.some((key) => key.includes("tick"))) return;
    const updates = Object.entries(scales((axis) => place.layout[axis].range)).flatMap(([axis, scale]) =>
      Object.entries(scale).map(([key, value]) => [`${axis}.${key}`, value]),
    );
    if (updates.length) Plotly.relayout(place, Object.fromEntries(updates));
  });
}

// One legend serves a set's charts; a click hides or shows that series in all of them. `hidden`
// holds the names of the hidden series, which stay hidden in the gallery's other sets.
function legendEntry({ name, mode, marker, line }, stage, hidden) {
  const button = element("button", { ariaPressed: !hidden.has(name) });
  const dashes = line.dash === "solid" ? "none" : line.dash;
  const stroke = mode.includes("lines") ? marker.color : "none";
  const symbol = [marker.symbol].flat()[0].replace("-open", "");
  // Names arrive escaped for Plotly, which is the same as for HTML.
  button.innerHTML = `<svg width="30" height="14">
    <path d="M0 7H30" stroke="${stroke}" stroke-width="1.75" stroke-dasharray="${dashes}"/>
    <path d="${SYMBOLS[symbol]}" transform="translate(15 7)" fill="${marker.color}"/>
    </svg>${name}`;
  button.onclick = () => {
    const visible = button.ariaPressed === "false";
    button.ariaPressed = visible;
    if (visible) hidden.delete(name);
    else hidden.add(name);
    for (const plot of stage.querySelectorAll(".js-plotly-plot")) {
      const index = plot.data.findIndex((trace) => trace.name === name);
      if (index >= 0) Plotly.restyle(plot, { visible }, [index]);
    }
  };
  return button;
}

function clear(sheet) {
  sheet.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
  sheet.replaceChildren();
}

function drawSet(sheet, [name, charts], captioned, hidden = new Set()) {
  const stage = element("div", { className: "charts" });
  const legend = element("div", { className: "legend" });
  for (const { title } of charts) {
    const caption = element("figcaption", { textContent: captioned && name ? `${title}, ${name}` : title });
    stage.appendChild(element("figure")).append(caption, element("div"));
  }
  const named = charts.flatMap(({ data }) => data).filter((trace) => trace.name);
  const series = new Map(named.map((trace) => [trace.name, trace]));
  legend.append(...[...series.values()].map((trace) => legendEntry(trace, stage, hidden)));
  // All take their places first, as each chart measures the width that is left for it.
  clear(sheet);
  sheet.append(legend, stage);
  charts.forEach(({ data, layout }, index) => {
    const traces = data.map((trace) => ({ ...trace, visible: !hidden.has(trace.name) }));
    plot(stage.children[index].lastChild, { data: traces, layout });
  });
}

for (const gallery of document.querySelectorAll(".gallery")) {
  const sets = JSON.parse(gallery.querySelector("script").textContent);
  const picker = element("div", { className: "picker", hidden: sets.length < 2 });
  const shown = element("div", { className: "shown" });
  const paper = element("div");
  const hint = element("p", { className: "note hint", textContent: HINT });
  const hidden = new Set();
  let chosen = 0;

  const draw = () => {
    if (printing()) return;
    [...picker.children].forEach((button, index) => (button.ariaPressed = index === chosen));
    drawSet(shown, sets[chosen], sets.length < 2, hidden);
  };

  sets.forEach(([name], index) => {
    const onclick = () => {
      chosen = index;
      draw();
    };
    picker.append(element("button", { textContent: name, onclick }));
  });
  gallery.append(picker, shown, hint, paper);
  gallery.hidden = false;

  const watcher = new IntersectionObserver(
    (seen) => {
      if (printing() || !seen.some((entry) => entry.isIntersecting)) return;
      watcher.disconnect();
      draw();
      for (const query of [dark, narrow]) query.addEventListener("change", draw);
    },
    { rootMargin: "1200px" },
  );
  watcher.observe(gallery);
  addEventListener("beforeprint", () => {
    clear(paper);
    for (const set of sets) drawSet(paper.appendChild(element("div", { className: "sheet" })), set, true);
  });
  addEventListener("afterprint", () => clear(paper));
}

// A gallery draws one set of charts at a time, and only once it is near the window.
const dark = matchMedia("(prefers-color-scheme: dark)");
const SYMBOLS = {
  circle: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  square: "M-4-4H4V4H-4Z",
  diamond: "M0-5 5 0 0 5-5 0Z",
  "triangle-up": "M0-5 5 3H-5Z",
  "triangle-down": "M0 5 5-3H-5Z",
  "triangle-right": "M5 0-3 5V-5Z",
  "triangle-left": "M-5 0 3 5V-5Z",
};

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
    height: 300,
    margin: { l: 8, r: 12, t: 8, b: 8 },
    paper_bgcolor: colour("--page"),
    plot_bgcolor: colour("--page"),
    font: { family: "system-ui, sans-serif", size: 12, color: colour("--faint") },
    showlegend: false,
    hovermode: "closest",
    // On a touch screen, a drag should scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
}

// One legend serves a set's charts; a click hides or shows that series in all of them.
function legendEntry({ name, mode, marker, line }, stage) {
  const button = element("button", { ariaPressed: true });
  const dashes = line.dash === "solid" ? "none" : line.dash;
  const stroke = mode.includes("lines") ? marker.color : "none";
  // Names arrive escaped for Plotly, which is the same as for HTML.
  button.innerHTML = `<svg width="30" height="14">
    <path d="M0 7H30" stroke="${stroke}" stroke-width="1.75" stroke-dasharray="${dashes}"/>
    <path d="${SYMBOLS[marker.symbol]}" transform="translate(15 7)" fill="${marker.color}"/>
    </svg>${name}`;
  button.onclick = () => {
    const visible = button.ariaPressed === "false";
    button.ariaPressed = visible;
    for (const plot of stage.querySelectorAll(".js-plotly-plot")) {
      const index = plot.data.findIndex((trace) => trace.name === name);
      if (index >= 0) Plotly.restyle(plot, { visible }, [index]);
    }
  };
  return button;
}

for (const gallery of document.querySelectorAll(".gallery")) {
  const sets = JSON.parse(gallery.querySelector("script").textContent);
  const picker = element("div", { className: "picker", hidden: sets.length < 2 });
  const stage = element("div", { className: "charts" });
  const legend = element("div", { className: "legend" });
  let chosen = 0;

  const draw = () => {
    [...picker.children].forEach((button, index) => (button.ariaPressed = index === chosen));
    stage.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
    const [name, charts] = structuredClone(sets[chosen]);
    const figures = charts.map(({ title }) => {
      const figure = element("figure");
      const caption = sets.length < 2 ? `${title}, ${name}` : title;
      figure.append(element("figcaption", { textContent: caption }), element("div"));
      return figure;
    });
    const named = charts.flatMap(({ data }) => data).filter((trace) => trace.name);
    const series = new Map(named.map((trace) => [trace.name, trace]));
    legend.replaceChildren(...[...series.values()].map((trace) => legendEntry(trace, stage)));
    // All take their places first, as each chart measures the width that is left for it.
    stage.replaceChildren(...figures);
    charts.forEach(({ data, layout }, index) => {
      const config = { displayModeBar: false, responsive: true };
      Plotly.newPlot(figures[index].lastChild, data, themed(layout), config);
    });
  };

  sets.forEach(([name], index) => {
    const onclick = () => {
      chosen = index;
      draw();
    };
    picker.append(element("button", { textContent: name, onclick }));
  });
  gallery.append(picker, legend, stage);
  gallery.hidden = false;

  const watcher = new IntersectionObserver(
    (seen) => {
      if (!seen.some((entry) => entry.isIntersecting)) return;
      watcher.disconnect();
      draw();
      dark.addEventListener("change", draw);
    },
    { rootMargin: "1200px" },
  );
  watcher.observe(gallery);
  addEventListener("beforeprint", () => stage.hasChildNodes() || draw());
}
